"""Everything that a user sets for one control, apart from its pictures."""

from dataclasses import dataclass

from ..errors import ReinsError
from .typed import MAX_FACTOR

MODES = ("balanced", "favor_prompt", "favor_control")
FITS = ("crop", "stretch", "pad")
SPEEDS = ("exact", "fast", "fastest")


def check_choice(name: str, value: str, options: tuple[str, ...]) -> None:
    """The host checks a combo's value only when it is typed, not when it arrives by a link."""
    if value not in options:
        raise ReinsError(f"`{name}` is {str(value)[:40]!r}. Choose one of: {', '.join(options)}.")


@dataclass(frozen=True)
class Settings:
    strength: float = 1.0
    start_percent: float = 0.0
    end_percent: float = 1.0
    mode: str = "balanced"
    weights: tuple[float, ...] = ()
    schedule: tuple[tuple[float, float], ...] = ()
    batch_strengths: tuple[float, ...] = ()
    fit: str = "crop"
    speed: str = "exact"

    def __post_init__(self) -> None:
        check_choice("mode", self.mode, MODES)
        check_choice("fit", self.fit, FITS)
        check_choice("speed", self.speed, SPEEDS)
        if not abs(self.strength) <= MAX_FACTOR + 1e-6:
            raise ReinsError(f"`strength` is {self.strength}. Use a number from 0 to {MAX_FACTOR:g}.")
        for name in ("start_percent", "end_percent"):
            if not 0 <= round(getattr(self, name), 6) <= 1:
                raise ReinsError(f"`{name}` is {getattr(self, name)}. Use a number from 0 to 1: 0.5 is half-way.")
        if self.start_percent > self.end_percent:
            raise ReinsError(
                f"`start_percent` ({self.start_percent:g}) is above `end_percent` ({self.end_percent:g}), "
                "so the control would never act. Swap them."
            )
