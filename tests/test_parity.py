"""Final latents against the host's own loader and Apply node."""

import kit
import pytest
import torch
from kit import agree, apply, hint, host_apply, prompts, sample, scaled, unet
from reins.nodes.apply import ReinsApplyStack, ReinsControl

import nodes

FAMILIES = ["SD1.5", "SD2", "SDXL"]


@pytest.mark.parametrize("family", FAMILIES)
def test_either_loader_with_either_apply(family, architecture, ours, hosts):
    model, conds, which = unet(family), prompts(family), (architecture, family)
    expected = sample(model, host_apply(conds, hosts(*which), strength=0.8))
    other_hint = sample(model, host_apply(conds, hosts(*which), hint(seed=1), 0.8))
    assert kit.gap(sample(model, conds), expected) > 0.01
    for attach, control in ((apply, ours), (apply, hosts), (host_apply, ours)):
        agree(sample(model, attach(conds, control(*which), strength=0.8)), expected, other_hint)


@pytest.mark.parametrize("family", FAMILIES)
def test_stacks_and_chains_in_any_order(family, ours, hosts):
    model, conds = unet(family), prompts(family)
    parts = [("controlnet", hint(), 0.7, 0.0, 1.0), ("adapter", hint(seed=1), 0.5, 0.0, 0.5)]
    parts.append(("controlnet", hint(seed=2), 1.2, 0.2, 1.0))

    def chained(*users):
        result = conds
        for (attach, loader), (name, *settings) in zip(users, parts, strict=False):
            result = attach(result, loader(name, family), *settings)
        return sample(model, result, steps=3)

    reins, host = (apply, ours), (host_apply, hosts)
    expected, fewer = chained(host, host, host), chained(host, host)
    for users in ((reins, reins, reins), (reins, host, reins), (host, reins, host)):
        agree(chained(*users), expected, fewer)
    controls = {
        f"control{i}": ReinsControl.execute(
            control_net=ours(name, family), image=image, strength=strength, start_percent=start, end_percent=end
        )[0]
        for i, (name, image, strength, start, end) in enumerate(parts)
    }
    agree(sample(model, ReinsApplyStack.execute(conds[0], controls, conds[1]).args, steps=3), expected)


def soft(architecture, count):
    return [0.25, 0.62, 0.825, 1] if architecture == "adapter" else [0.825 ** (count - 1 - i) for i in range(count)]


@pytest.mark.parametrize("family", ["SD1.5", "SDXL"])
@pytest.mark.parametrize("mode", ["balanced", "favor_prompt", "favor_control"])
def test_modes_and_weights_follow_the_formula(family, mode, architecture, ours, hosts):
    model, conds, which = unet(family), prompts(family), (architecture, family)
    text = "0.5, 0, 1.5, 0.8" + (", 1.2" if which == ("controlnet", "SD1.5") else "")
    own = [float(number) for number in text.split(",")]
    if architecture == "controlnet":
        own = [weight for weight in own[:-1] for _ in range(3)] + own[-1:]
    base = [1] * len(own) if mode == "balanced" else soft(architecture, len(own))
    oracle = scaled(host_apply(conds, hosts(*which), strength=0.9), lambda i, r, _: r * own[i] * base[i])
    expected = sample(model, (oracle[0], conds[1] if mode == "favor_control" else oracle[1]))
    unweighted = sample(model, apply(conds, ours(*which), strength=0.9, mode=mode))
    for control, weights in ((ours, text), (ours, " ".join(map(str, own))), (hosts, text)):
        agree(
            sample(model, apply(conds, control(*which), strength=0.9, mode=mode, weights=weights)), expected, unweighted
        )


@pytest.mark.parametrize("mode", ["favor_prompt", "favor_control"])
def test_modes_under_dual_cfg(mode, architecture, ours, hosts):
    (positive, negative), middle = prompts(), kit.prompt(2)
    weights = soft(architecture, 13)
    oracle = scaled(host_apply((positive, negative + middle), hosts(architecture)), lambda i, r, _: r * weights[i])
    both, one = (oracle[0], oracle[1][1:], oracle[1][:1]), (oracle[0], middle, negative)
    expected, wrong = (one, both) if mode == "favor_control" else (both, one)
    first, others = apply((positive, negative + middle), ours(architecture), mode=mode)
    agree(sample(unet(), (first, others[1:], others[:1])), sample(unet(), expected), sample(unet(), wrong))


@pytest.mark.parametrize("mode", ["balanced", "favor_control"])
def test_a_negative_that_bypasses_apply(mode, ours):
    positive, negative = prompts()
    alone, none = apply((positive, None), ours(), mode=mode)
    alone, none = apply((alone, none), ours("adapter"), strength=0.0)
    with pytest.raises(ValueError, match="its negative input is not"):
        sample(unet(), (alone, none))
    expected = sample(unet(), apply((positive, negative), ours(), mode=mode))
    agree(sample(unet(), (alone, negative)), expected, sample(unet(), (positive, negative)))


def test_the_stock_ksampler_and_the_old_apply_node(ours, hosts):
    def run(control):
        positive, negative = prompts()
        (positive,) = nodes.ControlNetApply().apply_controlnet(positive, control, hint(), 0.9)
        latent = {"samples": torch.zeros(1, 4, 8, 8)}
        return nodes.KSampler().sample(unet(), 3, 3, 4.0, "dpm_2", "karras", positive, negative, latent)[0]["samples"]

    agree(run(ours()), run(hosts()), run(hosts("adapter")))


@pytest.mark.parametrize(("family", "size"), [("SD1.5", (6, 11)), ("SDXL", (9, 13)), ("SDXL", (8, 15))])
def test_any_multiple_of_eight(family, size, architecture, ours, hosts):
    image, model, conds = hint(1, size[0] * 8, size[1] * 8), unet(family), prompts(family)
    expected = sample(model, host_apply(conds, hosts(architecture, family), image), size=size)
    control = ours(architecture, family)
    first = kit.network(control).conv_in if architecture == "adapter" else kit.network(control).input_hint_block
    with kit.batches_through(first) as calls:
        agree(sample(model, apply(conds, control, image), size=size), expected, sample(model, conds, size=size))
    assert calls == [1]


def test_apply_changes_none_of_its_inputs(ours):
    conds, image = prompts(), hint()
    sample(unet(), apply(conds, ours(), image, mode="favor_control", inpaint_mask=torch.ones(1, 64, 64)))
    assert [list(entry) for cond in conds for _, entry in cond] == [["pooled_output"]] * 2
    assert torch.equal(image, hint())
    assert ours().cond_hint_original is None
