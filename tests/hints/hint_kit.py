"""Small things that the hint tests share."""

import numpy as np
import pytest
import torch
from reins.annotators.pose.skeleton import Frame, person
from reins.annotators.runner import Runner
from reins.annotators.weights import WeightStore
from reins.nodes import hints, poses, score

NODES = {node.__name__: node for node in (*hints.NODES, *poses.NODES, *score.NODES)}

# A standing figure on a 512 px canvas, in OpenPose's COCO-18 order. The neck is midway between the shoulders.
FIGURE = np.array(
    [
        *([250, 70], [250, 124], [200, 122], [170, 190], [150, 255], [300, 126], [335, 185], [380, 160], [222, 250]),
        *([205, 355], [210, 460], [280, 252], [300, 350], [330, 450], [238, 56], [263, 55], [220, 66], [281, 64]),
    ],
    float,
)
HAND = np.array(
    [[0, 0], *([9 * (finger - 2) * (1 + joint // 2), 12 * joint] for finger in range(5) for joint in (1, 2, 3, 4))]
)
FACE = np.rint([[250 + 24 * np.cos(angle), 72 + 30 * np.sin(angle)] for angle in np.linspace(0, 6, 70)])


def whole_figure():
    return Frame(512, 512, [person(pose=FIGURE, face=FACE, hand_left=HAND + FIGURE[7], hand_right=HAND + FIGURE[4])])


@torch.inference_mode()  # as the host runs nodes
def call(name, **inputs):
    result = NODES[name].execute(**inputs).result
    return result[0] if len(result) == 1 else result


def as_bytes(images):
    return (images * 255).round().byte().numpy()


class StandIns(Runner):
    """Runs given modules in place of the networks that have those file names."""

    def __init__(self, modules):
        super().__init__(WeightStore(None))
        self.modules = modules

    def load(self, network):
        return self.modules[network.files[-1].name]


@pytest.fixture
def offline(monkeypatch, tmp_path):
    """No network, no hub cache, an empty `models` folder and nothing loaded."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("folder_paths.models_dir", str(tmp_path / "models"))
    monkeypatch.setattr("reins.host.annotating._patchers", {})
    monkeypatch.delenv("AUX_ANNOTATOR_CKPTS_PATH", raising=False)
    return tmp_path / "models" / "annotators"
