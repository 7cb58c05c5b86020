"""Modes, weights, schedules and masks: how strongly each residual is added. The same for every kind of control."""

from bisect import bisect_right

from torch import Tensor
from torch.nn import functional as F

from ..errors import ReinsError
from ..models.config import Config, soft_weights
from .settings import Settings


def weight_counts(groups: tuple[int, ...]) -> str:
    total = sum(groups)
    if total == len(groups):
        return f"{total} (one per residual)"
    return f"{total} (one per residual) or {len(groups)} (one per resolution)"


def residual_weights(settings: Settings, layout: Config | int) -> tuple[float, ...]:
    """The mode's weights times the user's, shallowest first. `layout` is a config, or just a count of residuals."""
    groups = (1,) * layout if isinstance(layout, int) else layout.groups
    total = sum(groups)
    own = settings.weights or (1.0,) * total
    if len(own) == len(groups):
        own = tuple(weight for weight, size in zip(own, groups, strict=True) for _ in range(size))
    if len(own) != total:
        raise ReinsError(f"`weights` has {len(own)} numbers, but this control takes {weight_counts(groups)}.")
    if settings.mode == "balanced":
        return own
    soft = soft_weights(total) if isinstance(layout, int) else layout.soft_weights
    return tuple(a * b for a, b in zip(own, soft, strict=True))


def scheduled(points: tuple[tuple[float, float], ...], percent: float) -> float:
    """Straight lines between the points, and level beyond the first and the last."""
    after = bisect_right(points, percent, key=lambda point: point[0])
    (left, low), (right, high) = points[max(after - 1, 0)], points[min(after, len(points) - 1)]
    return low if left == right else low + (high - low) * (percent - left) / (right - left)


def _on_grid(mask: Tensor, residual: Tensor) -> Tensor:
    """A mask of the latent's size, in the shape of a UNet's feature map or of a transformer's tokens."""
    if mask.shape[2:] == (1, 1):
        return mask.view(-1, *[1] * (residual.ndim - 1))
    if residual.ndim == 4:
        return F.adaptive_avg_pool2d(mask, (residual.shape[2], residual.shape[3]))
    tokens = F.avg_pool2d(mask, 2, ceil_mode=True).flatten(1)  # one token to a 2x2 patch
    if tokens.shape[1] != residual.shape[1]:
        raise ReinsError("This control's tokens are not 2x2 patches of the latent, so it takes no `mask`. Remove it.")
    return tokens[:, :, None]


def weigh(residual: Tensor, factor: float, gain: Tensor | None, pooled: bool) -> Tensor:
    """`gain` is (rows, 1, height, width), or (rows, 1, 1, 1). The residual may be cached, so it is never changed.

    The gain is on the CPU, since Apple's GPUs pool only by whole factors.
    """
    if pooled and residual.ndim == 4:
        residual = residual.mean((2, 3), keepdim=True).expand_as(residual)
    if gain is not None:
        return residual * (_on_grid(gain, residual) * factor).to(residual)
    return residual if factor == 1 else residual * factor
