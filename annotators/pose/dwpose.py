"""DWPose (arXiv 2307.15880): YOLOX finds the people, and RTMPose places 133 points on each."""

from collections.abc import Iterator
from itertools import islice, tee
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from ..frames import Array, imagenet, size_of, to_tensor
from ..runner import Network, Runner
from ..weights import HubFile
from .detector import PoseDetector
from .skeleton import EYES, MAX_PEOPLE, Person, from_coco_17, person

CANVAS = 640
CROP = np.array([288, 384])
CONFIDENCE = 0.3


def read_script(path: Path) -> nn.Module:
    # Given a path, torch opens it in C++, which on Windows fails on any letter outside ASCII.
    with path.open("rb") as file:
        return torch.jit.load(file, map_location="cpu")


class Boxes(nn.Module):
    """For each anchor: the corners of its box, and how likely that is a person."""

    def __init__(self, yolox: nn.Module) -> None:
        super().__init__()
        self.yolox = yolox

    def forward(self, pictures: Tensor) -> Tensor:
        raw = self.yolox(pictures.contiguous()).cpu()
        grids = [(torch.arange(CANVAS // stride), stride) for stride in (8, 16, 32)]
        cells = torch.cat([torch.cartesian_prod(steps, steps).flip(1) for steps, _ in grids])
        strides = torch.cat([torch.full((len(steps) ** 2, 1), stride) for steps, stride in grids])
        centre, half = (raw[..., :2] + cells) * strides, raw[..., 2:4].exp() * strides / 2
        return torch.cat([centre - half, centre + half, raw[..., 4:5] * raw[..., 5:6]], dim=2)


class Keypoints(nn.Module):
    """For each point: x and y in the crop, and a confidence."""

    def __init__(self, rtmpose: nn.Module) -> None:
        super().__init__()
        self.rtmpose = rtmpose

    def forward(self, crops: Tensor) -> Tensor:
        across, down = (scores.max(dim=2) for scores in self.rtmpose(crops.contiguous()))
        return torch.stack([across.indices / 2, down.indices / 2, torch.minimum(across.values, down.values)], dim=2)


# Both were traced, which fixed their batch sizes.
BOXES = Network((HubFile("hr16/yolox-onnx", "yolox_l.torchscript.pt", read_script),), Boxes, batch=1)
KEYPOINTS = Network(
    (HubFile("hr16/DWPose-TorchScript-BatchSize5", "dw-ll_ucoco_384_bs5.torchscript.pt", read_script),),
    Keypoints,
    bytes_per_pixel=5120,
    batch=5,
)


def letterbox(picture: Array) -> Tensor:
    height, width = (max(1, int(side * (CANVAS / max(size_of(picture))))) for side in size_of(picture))
    canvas = np.full((CANVAS, CANVAS, 3), 114, np.uint8)
    canvas[:height, :width] = cv2.resize(picture, (width, height))
    return to_tensor(canvas)


def crop_windows(anchors: Tensor, picture: Array) -> list[tuple[Array, float]]:
    """For each person: the crop's corner in the picture, and the picture's pixels to one of the crop's."""
    from torchvision.ops import nms

    likely = anchors[anchors[:, 4] > CONFIDENCE]
    boxes = likely[:, :4] * (max(size_of(picture)) / CANVAS)
    kept = nms(boxes + torch.tensor([0, 0, 1, 1]), likely[:, 4], 0.45)[:MAX_PEOPLE]  # a box includes its last pixel
    windows = []
    for start, end in boxes[kept].double().numpy().reshape(-1, 2, 2):
        step = max(1.25 * ((end - start) / CROP).max(), 1e-3)
        windows.append(((start + end - CROP * step) / 2, step))
    return windows


def to_person(found: Tensor, corner: Array, step: float) -> Person:
    points = np.where(found[:, 2:].numpy() >= CONFIDENCE, found[:, :2].numpy() * step + corner, np.nan)
    body = from_coco_17(points[:17])
    face = np.vstack([points[23:91], body[EYES]])
    return person(pose=body, face=face, hand_left=points[91:112], hand_right=points[112:])


def find(pictures: Iterator[Array], runner: Runner, hands: bool, face: bool) -> Iterator[list[Person]]:
    """One pass gives every part. Crops from successive frames share its batches."""
    windows: list[list[tuple[Array, float]]] = []

    def crops() -> Iterator[Tensor]:
        whole, to_search = tee(pictures)
        for picture, anchors in zip(whole, runner.map(BOXES, map(letterbox, to_search)), strict=True):
            windows.append(crop_windows(anchors, picture))
            for corner, step in windows[-1]:
                to_crop = np.column_stack([np.eye(2), -corner]) / step
                yield imagenet(to_tensor(cv2.warpAffine(picture, to_crop, CROP.tolist())))

    found = iter(list(runner.map(KEYPOINTS, crops())))
    for frame in windows:
        yield [to_person(points, *window) for window, points in zip(frame, islice(found, len(frame)), strict=True)]


DWPOSE = PoseDetector(find)
