"""The quicker layers against torch's own."""

import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from reins.annotators.layers.tuning import tune
from torch import nn

torch.manual_seed(0)
LAYERS = [
    nn.Conv2d(64, 70, 3, padding=1),
    nn.Conv2d(300, 260, 3, padding=1, bias=False),
    nn.Conv2d(64, 64, 3, padding=1, padding_mode="reflect"),
    nn.Conv2d(65, 64, 7, padding=3),
    nn.Conv2d(64, 66, 4, 2, 1),
    nn.ConvTranspose2d(66, 64, 4, 2, 1),
    nn.ConvTranspose2d(70, 3, 4, 2, 1),
]


@pytest.mark.parametrize("layer", LAYERS, ids=str)
@torch.no_grad()
def test_each_stand_in_equals_the_direct_convolution_at_any_size(layer):
    quick = tune(nn.Sequential(copy.deepcopy(layer)), torch.device("cpu"))
    assert type(quick[0]) is not type(layer)

    @given(st.integers(2, 90), st.integers(2, 90), st.integers(1, 2), st.booleans())
    def check(height, width, count, channels_last):
        x = torch.randn(count, layer.in_channels, height, width if layer.in_channels < 100 else width // 8 + 2)
        x = x.contiguous(memory_format=torch.channels_last) if channels_last else x
        torch.testing.assert_close(quick(x), layer(x), atol=2e-3, rtol=0)

    check()


def test_an_accelerator_keeps_its_own_convolutions_and_gets_norms_folded():
    network = nn.Sequential(nn.Conv2d(64, 64, 3, padding=1), nn.BatchNorm2d(64)).eval()
    network[1].running_mean.normal_()
    x = torch.randn(1, 64, 9, 9)
    expected = network(x)
    tune(network, torch.device("cuda"))
    assert [type(layer) for layer in network] == [nn.Conv2d, nn.Identity]
    torch.testing.assert_close(network(x), expected, atol=1e-5, rtol=0)
