"""Which rows are the positive side, where a negative has been made from Apply's positive output."""

from dataclasses import replace

from .batch import Batch, Row

NEGATIVE_SLOT = 1  # none of ComfyUI's guiders has its positive there


class Sides:
    """ConditioningZeroOut copies Apply's mark to its negative, so only the blank text tells the two apart."""

    def __init__(self) -> None:
        self.prompted: set[int] = set()  # the slots in which a positive with some text has been met

    def _zeroed_negative(self, row: Row) -> bool:
        # A blank text with no other positive beside it is the positive of a run with no prompt.
        return not row.prints.text and (row.slot == NEGATIVE_SLOT or bool(self.prompted - {row.slot}))

    def __call__(self, batch: Batch) -> Batch:
        self.prompted |= {row.slot for row in batch.rows if row.positive and row.prints.text}
        rows = [row._replace(positive=False) if self._zeroed_negative(row) else row for row in batch.rows]
        return replace(batch, rows=rows)
