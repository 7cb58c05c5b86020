"""Turn a noise level into the percent that `start_percent` and `schedule` speak of."""

from collections.abc import Callable


class Clock:
    def __init__(self, percent_to_sigma: Callable[[float], float]) -> None:
        self.percent_to_sigma = percent_to_sigma
        self.known: dict[float, float] = {}

    def percent(self, sigma: float) -> float:
        """By bisection, since each kind of model has its own curve and gives it in one direction only."""
        if sigma not in self.known:
            low, high = 0.0, 1.0
            for _ in range(20):
                middle = (low + high) / 2
                low, high = (middle, high) if self.percent_to_sigma(middle) > sigma else (low, middle)
            self.known[sigma] = round((low + high) / 2, 5)
        return self.known[sigma]
