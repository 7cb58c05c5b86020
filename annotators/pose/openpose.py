"""OpenPose: bodies from the whole picture, then hands and faces from crops around them."""

from collections.abc import Iterator
from itertools import tee

import cv2
import numpy as np
import torch
from torch import Tensor

from ..frames import Array, Size, resampler, resize, size_of, to_tensor
from ..layers.blocks import stretch
from ..runner import Runner
from .affinity import Maps, assemble, blur
from .detector import PoseDetector
from .machines import BODY, FACE, HAND
from .skeleton import EARS, EYES, LEFT_ARM, NOSE, PARTS, RIGHT_ARM, Person, Points, person, present

STRIDE = 8
BODY_HEIGHT = 184
HAND_SIDES = (184, 368, 552, 736)
HAND_MAP = 128
FACE_SIDE = 384
MIN_CROP = 20
THRESHOLD = 0.05


def network_input(picture: Array, size: Size) -> Tensor:
    """BGR around zero, padded with grey to whole cells."""
    bgr = to_tensor(resize(picture, size, cv2.INTER_LANCZOS4)[..., ::-1], 1 / 256, -0.5)
    return torch.nn.functional.pad(bgr, (0, -size[1] % STRIDE, 0, -size[0] % STRIDE))


def enlarger(seen: int, side: int) -> Array:
    """Along one axis: from the network's cells to the `seen` pixels of its input, and on to `side` pixels."""
    cells = -(-seen // STRIDE)
    onward = resampler(seen, side, cv2.INTER_AREA if side < seen else cv2.INTER_LANCZOS4)
    return onward @ resampler(cells, cells * STRIDE, cv2.INTER_LANCZOS4)[:seen]


def body_size(picture: Array) -> Size:
    height, width = size_of(picture)
    return BODY_HEIGHT, max(STRIDE, int(width * (BODY_HEIGHT / height)))


def bodies(picture: Array, output: Tensor) -> list[Points]:
    down, across = map(enlarger, body_size(picture), size_of(picture))
    return assemble(Maps(output[38:56].relu().numpy(), down, across), Maps(output[:38].numpy(), down, across))


def square(picture: Array, centre: Points, side: float) -> tuple[Array, Array] | None:
    """A square crop that stays inside the picture, and its corner; nothing if it is too small to read."""
    corner = np.maximum(centre - side / 2, 0)
    side = min(side, *(size_of(picture)[::-1] - corner))
    if side < MIN_CROP:
        return None
    x, y = corner.astype(int)
    return picture[y : y + int(side), x : x + int(side)], np.array([x, y])


def hand_square(picture: Array, arm: Points) -> tuple[Array, Array] | None:
    if not present(arm).all():
        return None
    upper, fore = np.linalg.norm(np.diff(arm, axis=0), axis=1)
    return square(picture, arm[2] + 0.33 * (arm[2] - arm[1]), 1.5 * max(fore, 0.9 * upper))


def face_square(picture: Array, body: Points) -> tuple[Array, Array] | None:
    reaches = np.abs(body[EYES + EARS] - body[NOSE]).max(axis=1) * (3, 3, 1.5, 1.5)
    return None if np.isnan(reaches).all() else square(picture, body[NOSE], 2 * np.nanmax(reaches))


def strongest(heat: Array) -> tuple[float, float]:
    """The peak of the blob that holds the most heat."""
    count, blobs = cv2.connectedComponents((blur(heat) > THRESHOLD).astype(np.uint8))
    if count == 1:
        return np.nan, np.nan
    best = 1 + np.bincount(blobs.ravel(), heat.ravel())[1:].argmax()
    y, x = divmod(int((heat * (blobs == best)).argmax()), heat.shape[1])
    return x, y


def hand_points(runner: Runner, crop: Array, corner: Array) -> Points:
    soft = cv2.GaussianBlur(crop, (0, 0), 0.8)
    outputs = runner.map(HAND, (network_input(soft, (side, side)) for side in HAND_SIDES))
    matrices = (enlarger(side, HAND_MAP) for side in HAND_SIDES)
    heat = np.mean([m @ output[:-1].numpy() @ m.T for m, output in zip(matrices, outputs, strict=True)], axis=0)
    return np.floor(np.array([strongest(joint) for joint in heat]) * len(crop) / HAND_MAP) + corner


def face_points(runner: Runner, crop: Array, corner: Array) -> Points:
    (output,) = runner.map(FACE, [network_input(crop, (FACE_SIDE, FACE_SIDE))])
    points = np.full((PARTS["face"], 2), np.nan)
    for point, coarse in zip(points, output, strict=False):  # the last map is the background
        heat = stretch(coarse[None, None].contiguous(), size_of(crop), align_corners=True)[0, 0].numpy()
        if heat.max() > THRESHOLD:
            point[::-1] = divmod(int(heat.argmax()), len(crop))
    return points + corner


def find(pictures: Iterator[Array], runner: Runner, hands: bool, face: bool) -> Iterator[list[Person]]:
    def complete(picture: Array, body: Points) -> Person:
        parts = {"pose": body}
        for name, arm in (("hand_left", LEFT_ARM), ("hand_right", RIGHT_ARM)):
            if hands and (crop := hand_square(picture, body[arm])):
                parts[name] = hand_points(runner, *crop)
        if face and (crop := face_square(picture, body)):
            parts["face"] = face_points(runner, *crop)
        return person(**parts)

    whole, to_search = tee(pictures)
    outputs = runner.map(BODY, (network_input(picture, body_size(picture)) for picture in to_search))
    for picture, output in zip(whole, outputs, strict=True):
        yield [complete(picture, body) for body in bodies(picture, output)]


OPENPOSE = PoseDetector(find)
