"""Every kind of hint, and the one function that makes them. Cheap to import: a method loads on first use."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from torch import Tensor

from ..errors import ReinsError

if TYPE_CHECKING:
    from .frames import Array
    from .runner import Runner

MIN_RESOLUTION = 64
MAX_RESOLUTION = 4096


@dataclass(frozen=True)
class Method:
    where: str  # `module.name` of the callable, within this package
    about: str
    commercial: bool = True

    def load(self) -> Any:
        module, _, name = self.where.rpartition(".")
        return getattr(import_module(f".{module}", __package__), name)


# A family's first method is its default, and allows commercial use. One named after its family is the only one.
FAMILIES: dict[str, dict[str, Method]] = {
    "canny": {"canny": Method("canny.canny", "OpenCV's edge detector")},
    "soft_edge": {
        "hed": Method("hed.HED", "broad, smooth edges"),
        "pidinet": Method("pidinet.PIDINET", "cleaner edges", commercial=False),
        "teed": Method("teed.TEED", "fine edges from a tiny network"),
    },
    "scribble": {
        "hed": Method("scribble.from_hed", "thick strokes along the main edges"),
        "pidinet": Method("scribble.from_pidinet", "fewer strokes", commercial=False),
        "xdog": Method("scribble.xdog", "dark details, with no network"),
        "drawing": Method("scribble.drawing", "your own sketch, dark on light or light on dark"),
    },
    "lineart": {
        "realistic": Method("lineart.REALISTIC", "fine lines from a photograph"),
        "coarse": Method("lineart.COARSE", "bolder lines"),
        "anime": Method("lineart_anime.anime", "for the anime lineart model"),
        "standard": Method("lineart_standard.standard", "the lines already in a drawing, with no network"),
    },
    "straight_lines": {"straight_lines": Method("mlsd.MLSD", "segments found by M-LSD")},
    "depth": {
        "depth_anything_v2": Method("depth_anything.SMALL", "sharp and quick (the Small model)"),
        "midas": Method("midas.MIDAS", "what most depth models were trained on"),
        "zoe": Method("zoe.ZOE", "metric depth, with more contrast up close"),
        "depth_anything_v2_large": Method("depth_anything.LARGE", "the most detail", commercial=False),
    },
    "normals": {
        "bae": Method("bae.BAE", "for ControlNet 1.1's normal model"),
        "from_depth": Method("midas.normals", "slopes of MiDaS depth, for ControlNet 1.0's"),
    },
    "segmentation": {"upernet": Method("upernet.UPERNET", "UperNet on ConvNeXt-Small")},
    "pose": {
        "dwpose": Method("pose.dwpose.DWPOSE", "the more accurate, above all on hands"),
        "openpose": Method("pose.openpose.OPENPOSE", "the original detector", commercial=False),
    },
    "shuffle": {"shuffle": Method("colors.shuffle", "the picture, warped at random")},
    "tile": {"tile": Method("colors.tile", "the picture itself")},
    "color_grid": {"color_grid": Method("colors.color_grid", "one colour to a cell")},
}


def kind_of(family: str, method: str) -> str:
    """A family's default goes by the family's name, the others by `family_method`."""
    return family if method == next(iter(FAMILIES[family])) else f"{family}_{method.removeprefix(family + '_')}"


KINDS = {kind_of(family, name): method for family, methods in FAMILIES.items() for name, method in methods.items()}


def find(kind: str) -> Any:
    if kind not in KINDS:
        raise ReinsError(f"There is no hint called `{kind}`. Choose one of: {', '.join(KINDS)}.")
    return KINDS[kind].load()


def make_hints(
    kind: str,
    images: Tensor,
    runner: "Runner",
    resolution: int = 0,
    through: Callable[[Iterable["Array"]], Iterable["Array"]] = iter,
    **options: Any,
) -> Tensor:
    """B x H x W x C pictures in 0..1 to B x H x W x 3 hints. `options` are the inputs of the kind's node.

    `through` sees the hints as the method yields them, which are often a twelfth of the result's size.
    """
    from .annotator import Job
    from .frames import gather

    job = Job(images, runner, resolution)
    return gather(through(find(kind)(job, **options)), len(job.images), job.size)
