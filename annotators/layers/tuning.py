"""Rewrites a loaded network into one that computes the same thing sooner."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from .winograd import faster


def tune(module: nn.Module, device: torch.device) -> nn.Module:
    """Tunes `module` in place. A batch norm registered straight after a convolution must be applied straight after."""
    for (name, conv), (norm_name, norm) in pairwise(list(module.named_children())):
        if isinstance(conv, nn.Conv2d) and type(norm) is nn.BatchNorm2d:
            setattr(module, name, fuse_conv_bn_eval(conv, norm))
            setattr(module, norm_name, nn.Identity())
    for name, child in list(module.named_children()):
        if device.type == "cpu" and (quicker := faster(child)):
            setattr(module, name, quicker)
        elif isinstance(child, nn.Conv2d | nn.ConvTranspose2d):
            child.weight.data = child.weight.data.contiguous(memory_format=torch.channels_last)
        else:
            tune(child, device)
    return module
