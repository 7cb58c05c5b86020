"""Every architecture: build, save, detect, load strictly, and agree with diffusers or the host."""

import comfy.controlnet
import comfy.supported_models
import comfy.t2i_adapter.adapter
import kit
import pytest
import torch
import zoo
from kit import agree, apply, hint, host_apply, network, prompts, sample, unet
from reins.errors import ReinsError
from reins.host import editing
from reins.host.loading import describe, load_control
from reins.models import skeleton
from reins.models.adapter import Adapter, AdapterConfig
from reins.models.controlnet import ControlNetConfig
from reins.nodes.apply import ReinsApplyStack, ReinsControl
from safetensors.torch import save_file
from torch.nn import functional as F

pytestmark = pytest.mark.usefixtures("output")


def loaded(model, folder):
    save_file(model.state_dict(), folder / "model.safetensors")
    return load_control(folder / "model.safetensors")


def round_trip(control):
    path = editing.save(control, "again")
    again = load_control(path)
    assert again.source.config == control.source.config
    torch.testing.assert_close(network(again).state_dict(), network(control).state_dict(), rtol=0, atol=0)
    return path


def test_published_sizes():
    def parameters(config):
        return sum(p.numel() for p in skeleton(config).parameters())

    assert parameters(ControlNetConfig()) == 361_279_120
    sizes = [parameters(AdapterConfig(**c)) for c in ({}, {"blocks": 4, "shrink": 4}, {"blocks": 4, "shrink": 8})]
    assert [round(size / 1e6) for size in sizes] == [77, 19, 5]


@pytest.mark.parametrize("name", [name for name in zoo.CONTROLNETS if name not in ("union", "ProMax")])
def test_controlnets_against_diffusers(name, tmp_path):
    model = zoo.build(name)
    control, (theirs, (x, timestep, context, y)) = loaded(model, tmp_path), zoo.inputs(model)
    image, other = hint().movedim(3, 1), hint(seed=1).movedim(3, 1)
    (down, middle), (unlike, _) = (model(**theirs, controlnet_cond=each) for each in (image, other))
    for ours, expected in zip(network(control)(x, timestep, image, context, y), [*down, middle], strict=True):
        agree(ours, expected)
    assert kit.gap(unlike[-1], down[-1]) > 0.01
    round_trip(control)


@pytest.mark.parametrize("name", zoo.ADAPTERS)
def test_adapters_against_diffusers(name, tmp_path):
    model = zoo.build(name)
    control, image = loaded(model, tmp_path), kit.rand(2, model.config.in_channels, 128, 64)
    for ours, expected in zip(network(control)(image), model(image), strict=True):
        agree(ours, expected, within=1e-5)
    round_trip(control)


@pytest.mark.parametrize(
    "changes", [{"channels": 1}, {"ksize": 3, "use_conv": True}, {"family": "SDXL", "channels": 1}], ids=str
)
def test_adapter_variants_against_the_host(changes, tmp_path):
    control, family = loaded(kit.host_adapter(**changes), tmp_path), changes.get("family", "SD1.5")
    model, conds = unet(family), prompts(family)
    theirs = comfy.controlnet.load_controlnet(str(round_trip(control)))
    agree(sample(model, apply(conds, control)), sample(model, host_apply(conds, theirs)), sample(model, conds))


def test_the_colour_adapter_against_the_host(tmp_path):
    model = kit.randomised(comfy.t2i_adapter.adapter.Adapter_light(cin=192, nums_rb=4))
    control, image = loaded(model, tmp_path), kit.rand(1, 3, 72, 40)
    theirs = comfy.controlnet.load_controlnet(str(round_trip(control))).t2i_model(image)["input"]
    for ours, expected in zip(network(control)(image), [f for f in reversed(theirs) if f is not None], strict=True):
        agree(ours, expected, within=1e-5)


def test_the_tiny_adapter_against_the_paper(tmp_path):
    model = kit.randomised(Adapter(AdapterConfig(tuple(zoo.WIDTHS), blocks=4, shrink=8)))
    control, weights, image = loaded(model, tmp_path), model.state_dict(), kit.rand(1, 3, 64, 64)

    def conv(x, name):
        return F.conv2d(x, weights[f"{name}.weight"], weights[f"{name}.bias"], padding="same")

    x = F.pixel_unshuffle(image, 8)
    for scale, ours in enumerate(network(control)(image)):
        x = conv(F.avg_pool2d(x, 2) if scale else x, f"body.{scale}.in_conv")
        assert x.shape[1] == zoo.WIDTHS[scale] // 8
        for i in range(4):
            x = x + conv(conv(x, f"body.{scale}.body.{i}.block1").relu(), f"body.{scale}.body.{i}.block2")
        x = conv(x, f"body.{scale}.out_conv")
        agree(ours, x, within=1e-5)
    assert "tiny T2I-Adapter" in describe(control)
    round_trip(control)


@pytest.mark.parametrize(("name", "tasks"), [("union", [3]), ("ProMax", [7]), ("ProMax", [0, 1, 6])])
def test_unions_against_diffusers(name, tasks, tmp_path):
    model = zoo.build(name)
    control, (theirs, (x, timestep, context, y)) = loaded(model, tmp_path), zoo.inputs(model)
    images = [hint(seed=task).movedim(3, 1) for task in tasks]
    flags = torch.tensor([[float(task in tasks) for task in range(model.config.num_control_type)]])
    down, middle = model(**theirs, controlnet_cond=images, control_type=flags, control_type_idx=tasks)
    net = network(control)
    features = sum(net.encode_hint(image, task) for image, task in zip(images, tasks, strict=True))
    residuals = net.step(x, net.embed(timestep, x, y, tuple(tasks)), features, net.encode_text(context))
    for ours, expected in zip(residuals, [*down, middle], strict=True):
        agree(ours, expected)
    round_trip(control)


def residuals(control, model):
    """What the sampler would get from a control for one call."""
    x, sigma = kit.randn(2, 4, 8, 8), torch.tensor([3.0, 3.0])
    cond = {"c_crossattn": kit.randn(2, 5, 2048), "y": kit.randn(2, 2816)}
    control.pre_run(model, model.model_sampling.percent_to_sigma)
    out = control.get_control(x, sigma, cond, 2, {})
    return torch.cat([residual.flatten() for residual in out["output"] + out["middle"]])


def test_the_host_opens_a_saved_full_width_small_union(tmp_path):
    """The host takes diffusers' names only at a published width; the small model is the lightest."""
    widths = (320, 640, 1280)
    config = ControlNetConfig(widths, ((0, 0),) * 3, 0, None, 2816, None, linear_projections=True, tasks=8)
    net = kit.randomised(skeleton(config).to_empty(device="cpu")).half()
    control = loaded(net, tmp_path)
    theirs = comfy.controlnet.load_controlnet(str(editing.save(control, "union")))
    wide = kit.UNETS["SDXL"] | {"model_channels": 320, "disable_unet_model_creation": True}
    model = comfy.supported_models.SDXL(wide).get_model({})

    def through(attach, which, **settings):
        return residuals(attach(prompts("SDXL"), which, **settings)[0][0][1]["control"], model)

    typed, ours_typed = theirs.copy(), control.copy()
    for each in (typed, ours_typed):
        each.set_extra_arg("control_type", [1])  # as the host's SetUnionControlNetType does
    plain, depth = through(host_apply, theirs), through(host_apply, typed)
    agree(through(apply, control), plain, depth)
    for result in (
        through(apply, control, control_type="depth"),
        through(apply, theirs, control_type="depth"),
        through(host_apply, ours_typed),
    ):
        agree(result, depth)


@pytest.mark.parametrize("name", ["SD1.5", "SD2", "SDXL", "mid"])
def test_the_host_opens_saved_controlnets(name, tmp_path):
    control, family = loaded(zoo.build(name), tmp_path), name.replace("mid", "SDXL")
    theirs = comfy.controlnet.load_controlnet(str(editing.save(control, "saved")))
    model, conds = unet(family), prompts(family)
    agree(sample(model, apply(conds, control)), sample(model, host_apply(conds, theirs)), sample(model, conds))


class TestFusion:
    @pytest.fixture(scope="class")
    @classmethod
    def promax(cls, tmp_path_factory):
        model = zoo.build("ProMax")
        return model, loaded(model, tmp_path_factory.mktemp("union"))

    def stack(self, control, *changes, fuse=True):
        base = {"control_net": control, "strength": 0.5, "start_percent": 0.0, "end_percent": 1.0}
        units = [ReinsControl.execute(**base | {"image": hint(seed=i)} | own)[0] for i, own in enumerate(changes)]
        positive, negative = prompts("SDXL")
        return ReinsApplyStack.execute(positive, dict(enumerate(units)), negative, fuse).args

    def test_one_pass_as_diffusers_makes_it(self, promax):
        model, control = promax
        types = [{"control_type": name} for name in ("openpose", "depth", "tile")]

        def by_diffusers(x, sigma, cond, *_):
            sampling, rows = unet("SDXL").model.model_sampling, []
            for i in range(len(x)):  # it attends across the batch, so one row at a time
                # It embeds the sizes itself; the host's vector already holds all but the last, which is 64.
                added = {"text_embeds": cond["y"][i : i + 1, :-256], "time_ids": torch.tensor([[64.0]])}
                down, middle = model(
                    sampling.calculate_input(sigma[:1], x[i : i + 1]),
                    sampling.timestep(sigma[:1]),
                    cond["c_crossattn"][i : i + 1],
                    [hint(seed=seed).movedim(3, 1) for seed in range(3)],
                    torch.tensor([[1.0, 1, 0, 0, 0, 0, 1, 0]]),
                    [0, 1, 6],
                    added_cond_kwargs=added,
                    return_dict=False,
                )
                rows.append([*down, middle])
            *output, middle = (torch.cat(column) * 0.5 for column in zip(*rows, strict=True))
            return {"input": [], "output": output, "middle": [middle]}

        oracle = comfy.controlnet.ControlBase()
        oracle.get_control = by_diffusers
        expected = sample(unet("SDXL"), [kit.with_values(cond, control=oracle) for cond in prompts("SDXL")])
        with kit.batches_through(network(control).middle_block_out) as passes:
            fused = sample(unet("SDXL"), self.stack(control, *types))
            assert len(passes) == 2
            apart = sample(unet("SDXL"), self.stack(control, *types, fuse=False))
            assert len(passes) == 2 + 6
        agree(fused, expected, apart)

    @pytest.mark.parametrize(
        "odd", [{"end_percent": 0.5}, {"mask": hint()[..., 0]}, {"control_type": "depth"}], ids=list
    )
    def test_hints_that_cannot_share_a_pass_keep_their_own(self, odd, promax):
        units = {"control_type": "depth"}, {"control_type": "canny"} | odd
        results = [sample(unet("SDXL"), self.stack(promax[1], *units, fuse=fuse)) for fuse in (True, False)]
        assert torch.equal(*results)

    def test_a_weaker_hint_enters_in_proportion(self, promax):
        conds = self.stack(promax[1], {"control_type": "depth"}, {"control_type": "canny", "strength": 0.125})
        control = conds[0][0][1]["control"]
        assert (control.strength, [h.share for h in control.pictures.hints]) == (0.5, [1, 0.25])
        equal = self.stack(promax[1], {"control_type": "depth"}, {"control_type": "canny"})
        assert kit.gap(sample(unet("SDXL"), conds), sample(unet("SDXL"), equal)) > 1e-3

    def test_inpainting_writes_black(self, promax):
        mask = (hint(seed=5)[..., 0] > 0.5).float()
        painted = sample(unet("SDXL"), self.stack(promax[1], {"inpaint_mask": mask}))
        black = {"image": hint() * (1 - mask[..., None]), "control_type": "inpaint"}
        whole = sample(unet("SDXL"), self.stack(promax[1], {"control_type": "inpaint"}))
        agree(painted, sample(unet("SDXL"), self.stack(promax[1], black)), whole)

    def test_errors(self, promax, ours, tmp_path):
        with pytest.raises(ReinsError, match="Set `control_type` on every control"):
            self.stack(promax[1], {}, {})
        with pytest.raises(ReinsError, match="no tile task.*ProMax"):
            self.stack(loaded(zoo.build("union"), tmp_path), {"control_type": "tile"})
        with pytest.raises(ReinsError, match="no tasks to choose"):
            self.stack(ours(), {"control_type": "depth"})
