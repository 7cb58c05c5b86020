"""An architecture takes one file and one line. The two classes here are that file."""

from dataclasses import dataclass

import pytest
import torch
from kit import agree, apply, hint, prompts, randomised, sample, unet
from reins.errors import ReinsError
from reins.host.loading import describe, load_control
from reins.models import ARCHITECTURES
from reins.models.config import Config, Network
from reins.models.layers import PLAIN
from reins.nodes.files import ReinsSaveControl
from safetensors.torch import save_file
from test_training import train
from torch.nn import functional as F


@dataclass(frozen=True)
class PatchesConfig(Config):
    anchor, constant = r"patches\.", True
    family, label, resolutions = "SD1.5", "patch control", (("1/8", 1),)

    width: int

    @classmethod
    def from_shapes(cls, shapes):
        return cls(shapes["patches.weight"][0])

    def network(self, layers):
        return Patches(self, layers)

    def fits(self, unet):
        return unet.channels[0] == self.width and len(unet.channels) == 13

    @property
    def ports(self):
        return {"input": [None] * 11 + [0], "middle": [], "output": []}


class Patches(Network):
    def __init__(self, config, layers):
        super().__init__()
        self.config, self.patches = config, layers.conv(3 * 64, config.width, 1)

    def forward(self, hint, depth=None):
        return [self.patches(F.pixel_unshuffle(hint, 8))]


def test_it_loads_steers_trains_and_saves(output, monkeypatch):
    monkeypatch.setattr("reins.checkpoints.detect.ARCHITECTURES", (PatchesConfig, *ARCHITECTURES))  # the line
    network = randomised(Patches(PatchesConfig(64), PLAIN))
    save_file(network.state_dict(), output / "new.safetensors")
    control = load_control(output / "new.safetensors")
    assert "SD1.5 patch control" in describe(control)

    (feature,), patched = network(hint().movedim(3, 1)), unet().clone()
    patched.set_model_input_block_patch(lambda h, options: h + feature / 2 if options["block"][1] == 0 else h)
    expected = sample(patched, prompts())
    saved = load_control(output / ReinsSaveControl.execute(control, "saved").ui.value)
    for each in (control, saved):
        agree(sample(unet(), apply(prompts(), each, weights="0.5")), expected, sample(unet(), prompts()))
    with pytest.raises(ReinsError, match="is for SD1.5, but the model is SDXL"):
        sample(unet("SDXL"), apply(prompts("SDXL"), control))
    trained = train(control_net=control)[0].source.tensors()
    assert not torch.equal(trained["patches.weight"], network.patches.weight)
