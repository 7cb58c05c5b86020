"""What the pose detectors share."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from ..annotator import Job
from ..frames import TRAINED_SIDE, Array, at_network_size, scaled_size
from ..runner import Runner
from .draw import draw_frame
from .skeleton import Frame, Person


@dataclass(frozen=True)
class PoseDetector:
    """`find(pictures, runner, hands, face)` gives the people in each picture, in that picture's pixels."""

    find: Callable[[Iterator[Array], Runner, bool, bool], Iterable[list[Person]]]

    def frames(self, job: Job, body: bool = True, hands: bool = True, face: bool = True) -> list[Frame]:
        height, width = scaled_size(job.size, job.resolution or TRAINED_SIDE, 64)
        pictures = (at_network_size(picture, job.resolution) for picture in job.pictures())
        found = (Frame(width, height, people) for people in self.find(pictures, job.runner, hands, face))
        return [frame.keeping(body, hands, face).stretched(job.size[1], job.size[0]) for frame in found]

    def __call__(self, job: Job, style: str = "openpose", **parts: bool) -> Iterator[Array]:
        return (draw_frame(frame, style) for frame in self.frames(job, **parts))
