"""Each piece of work that Reins claims to skip, counted at the layer that would do it."""

import kit
import pytest
from kit import agree, apply, batches_through, hint, host_apply, network, prompts, sample, unet


def first_block(control):
    return network(control).input_blocks[1][1].transformer_blocks[0]


def test_the_hint_and_the_text_are_encoded_once(ours):
    control = ours()
    with (
        batches_through(network(control).input_hint_block) as hints,
        batches_through(first_block(control).attn2.to_k) as keys,
        batches_through(network(control).middle_block[1].transformer_blocks[0].attn2.to_v) as values,
    ):
        sample(unet(), apply(prompts(), control), frames=3, steps=3, sampler="dpm_2")
    assert (hints, keys, values) == ([1], [2], [2])


def test_the_text_is_encoded_once_when_the_sides_are_called_apart(ours):
    with batches_through(first_block(ours()).attn2.to_k) as keys:
        sample(kit.short_of_memory(unet()), apply(prompts(), ours()), steps=3)
    assert keys == [1, 1]


def test_an_adapter_runs_once(ours):
    with batches_through(network(ours("adapter"))) as calls:
        sample(unet(), apply(prompts(), ours("adapter")), frames=2, steps=3)
    assert calls == [1]


def test_the_sides_share_all_before_the_first_cross_attention(ours):
    block = first_block(ours())
    with batches_through(block.attn1) as before, batches_through(block.attn2) as after:
        sample(unet(), apply(prompts(), ours()), frames=2)
    assert (before, after) == ([2, 2], [4, 4])


@pytest.mark.parametrize(("same_vector", "rows"), [(True, 1), (False, 2)])
def test_sdxl_shares_only_where_the_pooled_vectors_are_equal(same_vector, rows, ours, hosts):
    positive, negative = prompts("SDXL")
    if same_vector:
        negative = kit.with_values(negative, **positive[0][1])
    control = ours("controlnet", "SDXL")
    with batches_through(network(control).input_blocks[2][0]) as calls:
        result = sample(unet("SDXL"), apply((positive, negative), control))
    assert calls == [rows, rows]
    agree(result, sample(unet("SDXL"), host_apply((positive, negative), hosts("controlnet", "SDXL"))))


def test_equal_areas_in_different_places_share_nothing(ours, hosts):
    def halves(conds):
        return [[kit.with_values(cond, area=(8, 8, 0, left))[0] for left in (0, 8)] for cond in conds]

    with batches_through(first_block(ours()).attn1) as calls:
        result = sample(unet(), halves(apply(prompts(), ours())), size=(8, 16))
    assert calls == [2, 2]
    agree(result, sample(unet(), halves(host_apply(prompts(), hosts())), size=(8, 16)))


def test_favor_control_computes_no_unconditional_row_and_adds_no_unet_call(ours, hosts):
    for control, last in ((ours(), network(ours())), (hosts(), hosts().control_model)):
        with batches_through(last.middle_block_out) as rows, batches_through(unet().model.diffusion_model) as calls:
            sample(unet(), apply(prompts(), control, mode="favor_control"), frames=2)
        assert (rows, calls) == ([2, 2], [4, 4])


def test_nothing_runs_below_the_last_weight(ours):
    net = network(ours())
    with (
        batches_through(net.zero_convs[0]) as unweighted,
        batches_through(net.zero_convs[5]) as last,
        batches_through(net.input_blocks[6][0]) as deeper,
        batches_through(net.input_blocks[7][1].transformer_blocks[0].attn2.to_k) as deeper_text,
    ):
        sample(unet(), apply(prompts(), ours(), weights="0, 1, 0, 0, 0"))
    assert (unweighted, last, deeper, deeper_text) == ([], [2, 2], [], [])
    adapter = network(ours("adapter"))
    with batches_through(adapter.body[3]) as last, batches_through(adapter.body[4]) as deeper:
        sample(unet(), apply(prompts(), ours("adapter"), weights="1, 1, 0, 0"))
    assert (last, deeper) == ([1], [])


@pytest.mark.parametrize(
    ("settings", "calls"),
    [
        ({"end": 0.4}, 2),
        ({"start": 0.6}, 1),
        ({"schedule": "0:1, 0.2:0"}, 1),
        ({"strength": 0.0}, 0),
        ({"weights": "0 0 0 0 0"}, 0),
        ({"batch_strengths": "0"}, 0),
        ({"mask": hint()[..., 0] * 0}, 0),
    ],
)
def test_an_idle_control_does_not_run(settings, calls, ours):
    net = network(ours())
    with batches_through(net.time_embed) as steps, batches_through(net.input_hint_block) as hints:
        sample(unet(), apply(prompts(), ours(), **settings), steps=4)
    assert (len(steps), len(hints)) == (calls, min(calls, 1))


def test_equal_prompts_are_computed_once(ours):
    with batches_through(network(ours()).middle_block_out) as rows:
        sample(unet(), apply((kit.prompt(0), kit.prompt(0)), ours()))
    assert rows == [1, 1]
