"""Every template and blueprint opens in the editor, names its downloads, and runs on stand-in models."""

import json
import runpy
import warnings
from dataclasses import replace
from itertools import combinations

import av
import numpy as np
import pytest
import torch
from browser_kit import Editor, browser, editor, pixels, run, upload_shapes  # noqa: F401
from editor_graphs import APPLY, BODY, LOADER, SAVE, controlled
from kit import randomised
from PIL import Image
from playwright.sync_api import expect
from reins.annotators.pose import dwpose
from reins.demo import model as demo
from reins.harness.boot import PACK, host_flags
from reins.harness.server import Server, install, node
from reins.models import skeleton
from safetensors.torch import save_file

# ruff: noqa: F811

TEMPLATES = {path.stem: json.loads(path.read_text()) for path in sorted(PACK.glob("example_workflows/*.json"))}
WIDTH, HEIGHT, PAINTED = 150, 100, np.s_[30:70, 40:100]
FPS = 5


def downloads(workflow):
    return [file for one in workflow["nodes"] for file in one["properties"].get("models", [])]


def save_controls(folder):
    """Random weights of the demo model's width, under the name of each file that a template asks for."""
    for file in (file for workflow in TEMPLATES.values() for file in downloads(workflow)):
        name = file["name"]
        if file["directory"] == "controlnet" and not (folder / name).exists():
            config = demo.ADAPTER if "adapter" in name else replace(demo.CONTROLNET, tasks=8 * ("promax" in name))
            save_file(randomised(skeleton(config).to_empty(device="cpu")).state_dict(), folder / name)


def save_pose_detector(folder):
    """Networks with DWPose's inputs and outputs, which find one person in any picture."""
    anchors = torch.zeros(1, 8400, 85)
    anchors[0, 8190, 2:6] = torch.tensor([2.5, 2.5, 1, 1])
    joints = torch.tensor(BODY).repeat(8, 1)[:133]
    scores = [torch.nn.functional.one_hot(joints[:, axis], size).float() for axis, size in enumerate((576, 768))]
    answers = {
        dwpose.BOXES: lambda x: anchors + 0 * x.sum(),
        dwpose.KEYPOINTS: lambda x: tuple(score.repeat(5, 1, 1) + 0 * x.sum() for score in scores),
    }
    for network, answer in answers.items():
        module = torch.nn.Identity()
        module.forward = answer
        path = folder / network.files[0].repo / network.files[0].name
        path.parent.mkdir(parents=True)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            torch.jit.trace(module, torch.zeros(1)).save(path)


def save_inputs(folder):
    """A painted picture, a folder to train on, and three seconds of video."""
    blocks = np.random.default_rng(0).integers(0, 256, (HEIGHT // 10, WIDTH // 10, 3), np.uint8)
    frames = [Image.fromarray(np.roll(blocks, i, 1).repeat(10, 0).repeat(10, 1)) for i in range(3 * FPS)]
    painted = np.array(frames[0].convert("RGBA"))
    painted[PAINTED][..., 3] = 0
    Image.fromarray(painted).save(folder / "example.png")
    (folder / "training").mkdir()
    for i, frame in enumerate(frames[:2]):
        frame.save(folder / f"training/{i}.png")
        (folder / f"training/{i}.txt").write_text("red on navy")
    with av.open(folder / "example.mp4", "w") as video:
        stream = video.add_stream("h264", FPS, width=WIDTH, height=HEIGHT)
        for frame in [*map(av.VideoFrame.from_image, frames), None]:
            video.mux(stream.encode(frame))


@pytest.fixture(scope="module")
def window(browser, tmp_path_factory):
    """A server of its own, so that no other test meets these files."""
    base = tmp_path_factory.mktemp("templates")
    install(base)
    save_controls(base / "models/controlnet")
    save_pose_detector(base / "models/annotators")
    runpy.run_path(str(PACK / "tests/hints/hint_oracles.py"))["save_depth_anything"](base / "models/annotators")
    save_inputs(base / "input")
    with Server(base, host_flags()) as server:
        upload_shapes(server)
        yield Editor(browser, server, vue=False)


def on_stand_ins(prompt):
    """The demo model for the checkpoint, at its own size and for two steps. The rest is as the editor queues it."""
    small = {"KSampler": {"steps": 2}, "ImageScaleToTotalPixels": {"megapixels": 0.02}}
    small["ReinsTiledSampling"] = {"tile_size": 192, "overlap": 64}
    small["ReinsTrainControl"] = {"steps": 2, "learning_rate": 0.01, "sample_every": 0}
    for number, one in prompt.items():
        one["inputs"] |= small.get(one["class_type"], {})
        if one["class_type"] == "CheckpointLoaderSimple":
            prompt[number] = node("ReinsDemoModel")
    return prompt


def result(server, prompt):
    """The saved picture, or the saved video's frames."""
    (saver,) = (number for number, one in prompt.items() if one["class_type"] in ("SaveImage", "SaveVideo"))
    path = server.file(run(server, prompt)[saver]["images"][0])
    if path.suffix == ".png":
        return pixels(path)
    with av.open(path) as video:
        assert video.streams.video[0].average_rate == FPS
        return np.stack([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)])


def test_templates_are_listed_with_thumbnails_and_the_editor_offers_their_downloads(editor):
    assert sorted(editor.server.get("/workflow_templates")["reins"]) == sorted(TEMPLATES)
    assert len(TEMPLATES) >= 12
    editor.command("Comfy.BrowseTemplates")
    editor.page.get_by_role("dialog").get_by_text("reins", exact=True).first.click()
    thumbnail = editor.page.get_by_role("dialog").locator('img[src^="blob:"]').first
    expect(thumbnail).to_have_js_property("naturalWidth", 400)
    editor.page.get_by_role("dialog").get_by_text("Canny", exact=True).first.click()
    editor.page.get_by_role("button", name="View details").click()
    # The one file that has no stand-in.
    expect(editor.page.get_by_role("button", name="Download v1-5-pruned-emaonly-fp16.safetensors")).to_be_visible()
    editor.toggle_side_panel()


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_opens_whole_and_its_control_steers_the_result(editor, name):
    workflow = TEMPLATES[name]
    assert min(Image.open(PACK / f"example_workflows/{name}.jpg").size) >= 256
    editor.page.evaluate("(workflow) => app.loadGraphData(workflow)", workflow)
    assert editor.page.evaluate("app.rootGraph.nodes.filter((n) => !n.constructor.title).map((n) => n.type)") == []
    boxes = editor.page.evaluate(
        "app.rootGraph.nodes.map(({ pos: [x, y], size: [w, h] }) => [x, y - 30, x + w, y + h])"
    )
    assert not [(a, b) for a, b in combinations(boxes, 2) if all(a[i] < b[i + 2] and b[i] < a[i + 2] for i in (0, 1))]

    prompt = editor.prompt()
    files = [
        value
        for one in prompt.values()
        for key, value in one["inputs"].items()
        if key.endswith(("net_name", "ckpt_name"))
    ]
    assert sorted(files) == sorted(file["name"] for file in downloads(workflow))
    assert all(
        f["url"].startswith("https://huggingface.co/") and f["url"].endswith(f["name"]) for f in downloads(workflow)
    )

    steered = result(editor.server, on_stand_ins(prompt))
    assert steered.shape[-2] / steered.shape[-3] == pytest.approx(WIDTH / HEIGHT, rel=0.07)
    if name == "Video":
        assert len(steered) == 2 * FPS  # more than one context window
    if name == "Train a control":
        assert list(editor.server.base.glob("output/controlnet/*.safetensors"))
    if name == "Inpaint":
        changed = (steered != pixels(editor.server.base / "input/example.png")).any(axis=2)
        assert changed[PAINTED].mean() > 0.9
        assert changed.sum() == changed[PAINTED].sum()
    for one in prompt.values():
        if one["class_type"] in ("ReinsApplyControl", "ReinsControl"):
            one["inputs"]["strength"] = 0
            steered, before = result(editor.server, prompt), steered
            assert not np.array_equal(steered, before)


@pytest.mark.parametrize("kind", ["Canny", "Depth", "Pose"])
def test_a_blueprint_is_one_node_that_does_what_its_three_do(editor, kind):
    graph = controlled(strength=0.7)
    graph["3"] = node(f"Reins{kind}", image=["2", 0])
    editor.build({number: one | {"at": None} for number, one in graph.items()})
    blueprint = editor.add(f"{kind} Control", f"{kind} Control (Reins)")
    editor.set(blueprint, "strength", 0.7)
    editor.set(LOADER, "control_net_name", editor.value(blueprint, "control_net_name"))
    editor.page.evaluate("(id) => { app.rootGraph.getNodeById(id).mode = 2 }", blueprint)
    apart = editor.picture(SAVE)

    rewire = """(() => {
      const find = (id) => app.rootGraph.getNodeById(id);
      node.mode = 0;
      app.rootGraph.remove(find(value));
      for (const [slot, id] of ["5", "6", "2"].entries()) find(id).connect(0, node, slot);
      for (const side of [0, 1]) node.connect(side, find("9"), side + 1);
    })()"""
    editor.on(blueprint, rewire, APPLY)
    assert np.array_equal(editor.picture(SAVE), apart)
    editor.set(blueprint, "strength", 0)
    assert not np.array_equal(editor.picture(SAVE), apart)
