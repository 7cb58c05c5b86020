"""Training through the node, on narrow random models and on the demo base."""

import comfy.controlnet
import comfy.model_management
import comfy.supported_models
import kit
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from kit import agree, apply, hint, network, prompts, randn, sample, unet
from reins.demo.trials import unseen
from reins.errors import ReinsError
from reins.harness.weights import SD15
from reins.host import training
from reins.host.datasets import from_tensors, texts_of
from reins.host.frozen import objective_of
from reins.host.loading import load_control
from reins.nodes.files import ReinsSaveControl
from reins.nodes.train import ReinsTrainControl
from reins.training.examples import Order
from reins.training.loss import Objective
from reins.training.recipe import Recipe
from test_rebasing import weights, with_lora

pytestmark = pytest.mark.usefixtures("output")
KINDS = [{}, *({"architecture": "adapter", "adapter_size": size} for size in ("full", "small", "tiny"))]


def train(model=None, family="SD1.5", steps=2, **inputs):
    """As the host calls the node: in inference mode, with every input a list."""
    with torch.inference_mode():
        given = {"model": model or unet(family), "steps": steps, "learning_rate": 1e-3, "hints": hint(3)}
        given |= {
            "latents": {"samples": randn(3, 4, 8, 8)},
            "positive": kit.prompt(0, family),
            "empty": kit.prompt(1, family),
        }
        lists = {name: list(v) if isinstance(v, tuple) else [v] for name, v in (given | inputs).items()}
        return ReinsTrainControl.execute(**lists).args


def state(control):
    return network(control).state_dict()


@pytest.mark.parametrize(
    ("family", "kind"),
    [*(("SD1.5", kind) for kind in KINDS), *((family, kind) for family in ("SD2", "SDXL") for kind in KINDS[:2])],
    ids=str,
)
def test_a_control_starts_as_no_control_and_then_acts(family, kind):
    model, conds = unet(family), prompts(family)
    plain = sample(model, conds, steps=1)
    fresh, (trained, losses) = train(family=family, steps=0, **kind)[0], train(family=family, **kind)
    assert torch.equal(sample(model, apply(conds, fresh), steps=1), plain)
    assert kit.gap(sample(model, apply(conds, trained), steps=1), plain) > 1e-4
    assert len(losses["loss"]) == 2


def test_a_controlnet_copies_the_model_with_its_lora_and_leaves_it_as_it_was():
    before, (model, change) = weights(unet()), with_lora(unet(), 0)
    name = "input_blocks.1.1.transformer_blocks.0.attn1.to_q.weight"
    torch.testing.assert_close(state(train(model, steps=0)[0])[name], before[name] + change)
    assert train(model)[1] != train()[1]
    torch.testing.assert_close(weights(unet()), before, rtol=0, atol=0)
    assert all(p.grad is None and not p.requires_grad for p in unet().model.diffusion_model.parameters())


@pytest.mark.parametrize("v", [False, True])
def test_the_loss_is_the_base_models_own(v):
    """A prediction with no loss is one that the host's sampler turns into the clean latent."""
    objective, sampling = objective_of(unet(v=v)), unet(v=v).model.model_sampling
    latents = randn(6, 4, 8, 8)
    draw = objective.draw(latents.shape, torch.Generator().manual_seed(0))
    sigma = sampling.sigma(draw.timesteps)
    noisy = sampling.noise_scaling(sigma, draw.noise, latents)

    def perfect(x, timesteps):
        torch.testing.assert_close(
            (x, timesteps), (sampling.calculate_input(sigma, noisy), sampling.timestep(sigma).float())
        )
        at_zero, at_one = (sampling.calculate_denoised(sigma, torch.full_like(x, n), noisy) for n in (0, 1))
        return (latents - at_zero) / (at_one - at_zero)

    assert objective.loss(perfect, latents, draw) < 1e-8
    assert objective.loss(lambda x, t: perfect(x, t) + 0.5, latents, draw).item() == pytest.approx(0.25, rel=1e-3)


@pytest.mark.parametrize(("timesteps", "median"), [("uniform", 500), ("cubic", 875)])
def test_timesteps(timesteps, median):
    drawn = Objective(torch.ones(1000), "v", timesteps).draw((20_000, 1), torch.Generator().manual_seed(0)).timesteps
    assert (drawn.median().item(), drawn.max()) == (pytest.approx(median, abs=12), 999)


@pytest.mark.parametrize(
    ("settings", "unprompted", "unhinted", "timesteps"),
    [
        ({}, 0.5, 0, "uniform"),
        (KINDS[1], 0, 0, "cubic"),
        ({"prompt_dropout": 1.0, "hint_dropout": 0.3}, 1, 0.3, "uniform"),
    ],
)
def test_dropping(settings, unprompted, unhinted, timesteps, monkeypatch):
    positive, empty = (texts_of(cond)[0] for cond in prompts())
    examples = from_tensors(unet(), [randn(4, 8, 8)], [hint()[0].movedim(2, 0)], [positive], empty)
    job, seen = training.Session(unet(), examples, Recipe(batch_size=400, **settings)).job, []
    monkeypatch.setattr("reins.training.job.steered", lambda *args: seen.extend(args[3:5]) or (lambda x, _: x))
    job._parts(torch.Generator().manual_seed(0))[0]()
    hints, contexts = seen
    assert (contexts == empty[0]).all(2).all(1).float().mean().item() == pytest.approx(unprompted, abs=0.07)
    assert (hints.amax((1, 2, 3)) == 0).float().mean().item() == pytest.approx(unhinted, abs=0.07)
    assert job.objective.timesteps == timesteps


@given(st.lists(st.sampled_from("abc"), min_size=1, max_size=30), st.integers(1, 5), st.integers(0, 3))
def test_an_epoch_shows_every_example_in_batches_of_one_size(shapes, batch, epoch):
    order = Order(shapes, batch, seed=1)
    batches = [order.at(epoch * order.length + i) for i in range(order.length)]
    assert {i for chosen in batches for i in chosen} == set(range(len(shapes)))
    assert all(len(chosen) == batch and len({shapes[i] for i in chosen}) == 1 for chosen in batches)
    assert batches[-1] == Order(shapes, batch, seed=1).at((epoch + 1) * order.length - 1)


def test_the_seed_decides_the_control(architecture, output):
    first = train(architecture=architecture)[0]
    (output / "training").rename(output / "elsewhere")  # or the next run would only resume this one
    torch.testing.assert_close(state(train(architecture=architecture)[0]), state(first), rtol=0, atol=0)
    with pytest.raises(AssertionError):
        torch.testing.assert_close(state(train(architecture=architecture, seed=1)[0]), state(first))


def test_accumulation_and_checkpointing_change_no_loss(architecture, output):
    def losses(**settings):
        values = train(steps=3, architecture=architecture, **settings)[1]["loss"]
        (output / "training").rename(output / str(len(list(output.iterdir()))))
        return values

    whole = losses(batch_size=2)
    assert losses(accumulation=2) == pytest.approx(whole, rel=1e-4)
    assert losses(batch_size=2, checkpointing=True) == pytest.approx(whole, rel=1e-6)
    assert losses(batch_size=1) != pytest.approx(whole, rel=1e-2)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_mixed_precision_follows_float32(precision):
    data = {"latents": {"samples": randn(1, 4, 8, 8)}, "hints": hint(), "architecture": "adapter"}
    (control, mixed), exact = train(precision=precision, **data), train(**data)[1]
    assert mixed != exact
    assert mixed["loss"] == pytest.approx(exact["loss"], rel=0.03)
    assert state(control)["conv_in.weight"].any()


def test_mixed_sizes_and_prompt_lengths():
    latents = tuple({"samples": randn(2, 4, 8, width)} for width in (8, 16))
    positive = tuple(kit.prompt(seed, "SDXL", tokens) for seed, tokens in enumerate([6, 12, 18, 6]))
    _, losses = train(family="SDXL", latents=latents, hints=(hint(2), hint(2, 32, 64)), positive=positive, batch_size=2)
    assert len(losses["loss"]) == 2


def test_a_cancel_keeps_the_work_and_the_same_job_goes_on(output, monkeypatch):
    unbroken = train(steps=4)
    (output / "training").rename(output / "elsewhere")
    reports = []

    def cancel_after_two(_, step, **__):
        reports.append(step)
        comfy.model_management.interrupt_current_processing(step == 2)  # the next step stops part-way through

    monkeypatch.setattr("comfy.utils.ProgressBar.update_absolute", cancel_after_two)
    with pytest.raises(comfy.model_management.InterruptProcessingException):
        train(steps=4)
    (folder,) = (output / "training").iterdir()
    assert state(load_control(folder / "control.safetensors"))["middle_block_out.0.weight"].any()
    resumed = train(steps=4)
    assert (reports, resumed[1]) == ([1, 2, 3, 4], unbroken[1])
    torch.testing.assert_close(state(resumed[0]), state(unbroken[0]), rtol=0, atol=0)


def test_more_steps_go_on_from_a_shorter_run(output, monkeypatch):
    unbroken = train(steps=3, **KINDS[3])
    (output / "training").rename(output / "elsewhere")
    for other in ({"steps": 1}, {"steps": 2}, {"steps": 4}, {"steps": 2, "seed": 1}):
        train(**other, **KINDS[3])
    reports = []
    monkeypatch.setattr("comfy.utils.ProgressBar.update_absolute", lambda _, step, **__: reports.append(step))
    longer = train(steps=3, **KINDS[3])
    assert (reports, longer[1]) == ([3], unbroken[1])
    torch.testing.assert_close(state(longer[0]), state(unbroken[0]), rtol=0, atol=0)


def test_continuing_from_a_loaded_control(architecture, ours, hosts):
    before = {name: tensor.clone() for name, tensor in state(ours(architecture)).items()}
    torch.testing.assert_close(state(train(steps=0, control_net=hosts(architecture))[0]), before)
    after = state(train(control_net=ours(architecture))[0])
    assert 0 < max((after[name] - before[name]).abs().max() for name in before) < 0.01
    torch.testing.assert_close(state(ours(architecture)), before, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"hints": hint(2)}, "3 latents, 2 hints and 1 prompts"),
        ({"hints": hint(3, 64, 128)}, "Hint 1 is 128x64, but its picture is 64x64"),
        ({"positive": kit.prompt(0, "SD2")}, "`positive` was made for another model family"),
        ({"latents": {"samples": randn(3, 16, 8, 8)}}, "`latents` was made for another model family"),
        ({"latents": {"samples": randn(3, 4, 8, 8) * torch.nan}}, "The loss became nan"),
        ({"family": "SDXL"} | KINDS[2], "exist only for SD1.5 and SD2"),
        ({"architecture": "lora"}, "Choose one of: controlnet, adapter"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mistakes(inputs, message):
    with pytest.raises(ReinsError, match=message):
        train(**inputs)


def test_an_inpainting_model_is_refused():
    with pytest.raises(ReinsError, match="plain SD1.5, SD2 or SDXL"):
        train(unet(inputs=9))


def test_the_host_opens_a_saved_full_width_control(output):
    config = comfy.supported_models.SD15(SD15 | {"channel_mult": [1, 1, 1, 1]})
    config.set_inference_dtype(torch.float32, None)
    model = type(unet())(config.get_model({}), torch.device("cpu"), torch.device("cpu"))
    kit.randomised(model.model.diffusion_model)
    control = train(model)[0]
    theirs = comfy.controlnet.load_controlnet(str(output / ReinsSaveControl.execute(control, "trained").ui.value))
    results = apply(prompts(), control), kit.host_apply(prompts(), theirs), prompts()
    agree(*(sample(model, conds, steps=1) for conds in results))


def test_a_control_trained_on_the_demo_base_steers_by_a_new_kind_of_hint(output):
    """Silhouettes, where the demo ships controls for edges."""
    data, trial = unseen(range(10_000, 10_256)), unseen(range(16))

    def silhouettes(each):
        return (each.pictures.amax(3, keepdim=True) > 0.6).float()

    inputs = {"latents": {"samples": data.vae.encode(data.pictures)}, "hints": silhouettes(data), "vae": data.vae}
    inputs |= {"positive": data.conds[0], "empty": data.conds[1], "batch_size": 8, "learning_rate": 2e-3}
    control, _ = train(data.model, steps=120, architecture="adapter", **inputs)
    steered, plain = (
        trial.iou(trial.draw(apply(trial.conds, control, silhouettes(trial), strength), steps=6))
        for strength in (1.0, 0.0)
    )
    print(f"shape IoU: {steered:.3f} with the new control, {plain:.3f} without")
    assert steered > 0.65 > 0.4 > plain
    assert len(list(output.glob("training/*/samples-0000120.png"))) == 1
