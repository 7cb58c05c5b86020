"""The CPU's convolutions against torch's own, in float64."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from kit import agree, randn
from reins.models import products
from reins.models.cpu import by_patches, by_winograd
from reins.models.layers import TRAINING
from torch import nn
from torch.nn import functional as F


@given(st.integers(1, 3), st.integers(1, 40), st.integers(1, 40), st.sampled_from([8, 170]))
def test_any_size(batch, height, width, outputs):
    x, weight, bias = randn(batch, 16, height, width), randn(outputs, 16, 3, 3, seed=1), randn(outputs, seed=2)

    def exact(weight, stride):
        return F.conv2d(x.double(), weight.double(), bias.double(), stride, weight.shape[2] // 2)

    agree(by_winograd(x, weight, bias), exact(weight, 1), within=1e-5)
    agree(by_patches(x, weight, bias, 2), exact(weight, 2), within=1e-6)
    agree(by_patches(x, weight[..., :1, :1], bias, 1), exact(weight[..., :1, :1], 1), within=1e-6)


@pytest.mark.parametrize(("kernel", "stride", "side"), [(3, 1, 9), (3, 2, 9), (1, 1, 9), (3, 1, 17)])
def test_gradients_in_training(kernel, stride, side):
    ours = TRAINING.conv(256, 8, kernel, stride)
    torchs = nn.Conv2d(256, 8, kernel, stride, kernel // 2, dtype=torch.float64)
    torchs.load_state_dict(ours.state_dict())
    gradients = []
    for layer in (ours, torchs):
        x = randn(1, 256, side, side).to(layer.weight.dtype).requires_grad_()
        gradients.append(torch.autograd.grad(layer(x).square().sum(), (x, layer.weight, layer.bias)))
    for pair in zip(*gradients, strict=True):
        agree(*pair, within=1e-5)


@pytest.mark.parametrize("onednn", {False, torch.backends.mkldnn.is_available()})
def test_products_by_either_library(onednn, monkeypatch):
    monkeypatch.setattr(products, "BY_ONEDNN", onednn)
    layer = TRAINING.linear(300, 200)
    x, weights = randn(3, 300, 101).mT, randn(3, 300, 200, seed=1).mT  # neither is contiguous
    with torch.no_grad():
        assert products.suits_onednn(x[0], weights[0]) == onednn
        agree(layer(x), F.linear(x.double(), layer.weight.double(), layer.bias.double()), within=1e-6)
        agree(products.each_linear(x, weights), x.double() @ weights.double().mT, within=1e-6)
    inputs = x.requires_grad_(), layer.weight, layer.bias
    ours, exact = (y.add_(1).square().sum() for y in (layer(x), F.linear(*(t.double() for t in inputs))))
    for pair in zip(torch.autograd.grad(ours, inputs), torch.autograd.grad(exact, inputs), strict=True):
        agree(*pair, within=1e-6)
