"""The numbers that union models know their tasks by."""

from ..errors import ReinsError
from .settings import check_choice

SDXL_TASKS = {
    "openpose": 0,
    "depth": 1,
    "soft_edge": 2,
    "scribble": 2,
    "canny": 3,
    "lineart": 3,
    "mlsd": 3,
    "normal": 4,
    "segment": 5,
    "tile": 6,
    "inpaint": 7,
}
FLUX_TASKS = {"canny": 0, "tile": 1, "depth": 2, "blur": 3, "openpose": 4, "gray": 5, "low_quality": 6}
CONTROL_TYPES = ("auto", *(SDXL_TASKS | FLUX_TASKS))


def first_tasks(table: dict[str, int], count: int) -> dict[str, int]:
    return {name: number for name, number in table.items() if number < count}


def task_number(control_type: str, known: dict[str, int]) -> int | None:
    check_choice("control_type", control_type, CONTROL_TYPES)
    if control_type == "auto":
        return None
    if not known:
        raise ReinsError(f"`control_type` is {control_type}, but this control has no tasks to choose. Set it to auto.")
    if control_type not in known:
        promax = " Tile and inpaint need the ProMax model." if "segment" in known else ""
        raise ReinsError(f"This union model has no {control_type} task. Choose one of: {', '.join(known)}.{promax}")
    return known[control_type]
