"""Where each residual enters the UNet."""

from collections.abc import Sequence

from torch import Tensor

# For each of the UNet's three lists, the number of the residual at each place. The UNet takes them from the end.
Ports = dict[str, Sequence[int | None]]
Routed = dict[str, list[Tensor | None]]


def route(residuals: Sequence[Tensor | None], ports: Ports) -> Routed:
    return {name: [None if i is None else residuals[i] for i in places] for name, places in ports.items()}


def add(first: Routed | None, second: Routed | None) -> Routed | None:
    """Sum two controls' residuals, using up their lists and changing no tensor."""
    if first is None or second is None:
        return first or second
    for name in ("input", "middle", "output"):
        ours, theirs = first.setdefault(name, []), list(second.pop(name, ()))
        ours.extend([None] * (len(theirs) - len(ours)))
        while theirs:
            other, own = theirs.pop(), ours[len(theirs)]
            ours[len(theirs)] = other if own is None else own if other is None else own + other
    return first
