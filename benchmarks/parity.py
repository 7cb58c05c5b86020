"""Full-size controls at the host's precision on this device: how far Reins and the host each lie from float32."""

import sys
from functools import partial
from typing import Any

import comfy.controlnet
import comfy.model_management
import torch

from ..harness.sampling import apply, host_apply, ksample
from ..host.loading import load_control
from ._rig import CONFIGS, control_file, instant_model


@torch.inference_mode()
def main() -> None:
    image, latent, passed = torch.rand(1, 128, 192, 3, generator=torch.manual_seed(0)), torch.zeros(1, 4, 16, 24), True
    for name in ("SD1.5", "SDXL", "adapter", "SDXL adapter"):
        (model, conds), path = instant_model(CONFIGS[name].family == "SDXL"), control_file(name)

        def result(attach: Any, load: Any, model: Any = model, conds: Any = conds) -> torch.Tensor:
            out = ksample(model, attach(conds, load(), image), latent, steps=2, cfg=7.0)
            comfy.model_management.unload_all_models()
            return out

        by_host = partial(comfy.controlnet.load_controlnet, str(path))
        exact = result(host_apply, partial(by_host, model_options={"dtype": torch.float32}))
        results = (
            result(host_apply, by_host),
            result(apply, partial(load_control, path)),
            ksample(model, conds, latent, 2, 7.0),
        )
        host, ours, none = (float((each - exact).norm() / exact.norm()) for each in results)
        good = ours <= max(1e-4, 1.1 * host) < none
        passed &= good
        print(
            f"{name}: host {host:.1e}, Reins {ours:.1e}, no control {none:.1e}: {'ok' if good else 'FAILED'}",
            flush=True,
        )
    sys.exit(not passed)
