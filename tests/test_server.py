"""Jobs through a real server's HTTP API, on the demo model."""

import random
import subprocess
import sys

import numpy as np
import psutil
import pytest
import torch
from conftest import launcher
from PIL import Image
from reins.demo import drawings
from reins.demo.graphs import main_job
from reins.demo.show import ADAPTER, CONTROLNET
from reins.demo.sources import choose
from reins.harness.boot import PACK
from reins.harness.server import JobError, Server, install, node
from safetensors.torch import save_file


def add_inputs(server):
    Image.fromarray(drawings.draw(0)[0]).save(server.base / "input" / "drawing.png")
    folder = server.base / "models" / "controlnet"
    save_file({"lora_unet_a.lora_up.weight": torch.ones(1)}, folder / "lora.safetensors")
    (folder / "cut.safetensors").write_bytes((folder / CONTROLNET).read_bytes()[:100_000])


def job(controls=(CONTROLNET,), steps=2, size=(128, 128), frames=1, **settings):
    graph = main_job("drawing.png", size, controls, "red on navy", steps=steps)
    graph["apply 0"]["inputs"] |= settings
    graph["latent"]["inputs"]["batch_size"] = frames
    graph["half"] = node("SolidMask", value=0.5, width=64, height=64)
    del graph["save hint"]
    return graph


def pixels(server, graph):
    return np.stack([Image.open(server.file(entry)) for entry in server.run(graph)["save"]["images"]]).astype(int)


def stacked():
    graph = job((CONTROLNET, ADAPTER))
    for i in range(2):
        graph[f"apply {i}"]["class_type"] = "ReinsControl"
        del graph[f"apply {i}"]["inputs"]["positive"], graph[f"apply {i}"]["inputs"]["negative"]
    sockets = {f"controls.control{i}": [f"apply {i}", 0] for i in range(2)}
    graph["stack"] = node("ReinsApplyStack", positive=["positive", 0], negative=["negative", 0], **sockets)
    graph["sampler"]["inputs"] |= {"positive": ["stack", 0], "negative": ["stack", 1]}
    return graph


def in_tiles():
    graph = job(size=(192, 128))
    graph["tiles"] = node("ReinsTiledSampling", model=["model", 0], tile_size=128, overlap=32)
    graph["sampler"]["inputs"]["model"] = ["tiles", 0]
    return graph


GOOD = [
    job(),
    job((ADAPTER,), frames=2, batch_strengths="1, 0.5"),
    job((CONTROLNET, ADAPTER)),
    job(mode="favor_control", size=(160, 96), fit="pad"),
    job(weights="1 1 0.5 0 0", schedule="0:1, 1:0", mask=["half", 0]),
    job(speed="fastest", steps=6),
    stacked(),
    in_tiles(),
]
BAD = [
    (job(("lora.safetensors",)), "lora.safetensors is a LoRA"),
    (job(("cut.safetensors",)), "cut.safetensors is incomplete"),
    (job(("absent.safetensors",)), "absent.safetensors"),
    (job(weights="1, 2"), "takes 13"),
    (job(start_percent=0.9, end_percent=0.1), "would never act"),
    (job(mode="guess"), "guess"),
]


@pytest.fixture(scope="module")
def ready(server):
    add_inputs(server)
    return server


def test_the_hosts_nodes_give_the_same_picture(ready):
    graph = job(steps=4)
    ours = pixels(ready, graph)
    graph["load 0"]["class_type"], graph["apply 0"]["class_type"] = "ControlNetLoader", "ControlNetApplyAdvanced"
    assert np.abs(pixels(ready, graph) - ours).max() <= 1
    assert np.abs(pixels(ready, job(steps=4, strength=0.0)) - ours).mean() > 5


def test_a_stack_is_a_chain(ready):
    assert np.array_equal(pixels(ready, stacked()), pixels(ready, job((CONTROLNET, ADAPTER))))


def test_sampler_custom_with_one_conditioning(ready):
    graph = job()
    graph["sampler"]["inputs"] |= {"cfg": 1.0, "sampler_name": "euler"}
    expected = pixels(ready, graph)
    del graph["apply 0"]["inputs"]["negative"]
    graph |= {
        "noise": node("RandomNoise", noise_seed=0),
        "guider": node("BasicGuider", model=["model", 0], conditioning=["apply 0", 0]),
        "euler": node("KSamplerSelect", sampler_name="euler"),
        "sigmas": node("BasicScheduler", model=["model", 0], scheduler="normal", steps=2, denoise=1.0),
    }
    shared = {"sampler": ["euler", 0], "sigmas": ["sigmas", 0], "latent_image": ["latent", 0]}
    sides = {"positive": ["apply 0", 0], "negative": ["negative", 0], "cfg": 1.0}
    for sampler in (
        node("SamplerCustomAdvanced", noise=["noise", 0], guider=["guider", 0], **shared),
        node("SamplerCustom", model=["model", 0], add_noise=True, noise_seed=0, **sides, **shared),
    ):
        assert np.array_equal(pixels(ready, graph | {"sampler": sampler}), expected)


def test_load_transfer_and_save_with_only_the_required_inputs(ready):
    outputs = ready.run(
        {
            "model": node("ReinsDemoModel"),
            "load": node("ReinsLoadControl", control_net_name=CONTROLNET),
            "move": node(
                "ReinsTransferControl", control_net=["load", 0], source_model=["model", 0], target_model=["model", 0]
            ),
            "save": node("ReinsSaveControl", control_net=["move", 0], filename_prefix="moved"),
        }
    )
    assert outputs["load"]["text"][0].startswith("SD1.5 ControlNet")
    assert (ready.base / "output" / outputs["save"]["text"][0]).stat().st_size > 1e6


def test_two_hundred_mixed_jobs(tmp_path):
    """Each good job equals its result on a server that has just dropped every model and cache."""
    install(tmp_path, demo=True)
    with Server(tmp_path, [*launcher["CPU"], "--cache-classic"]) as server:
        add_inputs(server)
        expected, held, draw = [], [], random.Random(0)
        for graph in GOOD:
            server.post("/free", {"unload_models": True, "free_memory": True})
            expected.append(pixels(server, graph))
        for _ in range(200):
            chance = draw.random()
            if chance < 0.2:
                graph, message = draw.choice(BAD)
                with pytest.raises(JobError, match=message):
                    server.run(graph)
            elif chance < 0.3:
                with pytest.raises(JobError, match="Cancelled"):
                    server.run(job(steps=500), lambda kind, _: kind == "progress" and server.post("/interrupt", {}))
            else:
                which = draw.randrange(len(GOOD))
                assert np.array_equal(pixels(server, GOOD[which]), expected[which])
            held.append(psutil.Process(server.process.pid).memory_info().rss)
    early, late = np.median(held[50:100]) / 1e6, np.median(held[150:]) / 1e6
    print(f"memory over jobs 50-100 and 150-200: {early:.0f} and {late:.0f} MB")
    assert late - early < 30


def demo(*arguments):
    command = [sys.executable, PACK / "run.py", "demo", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_demo_command_takes_a_users_picture(tmp_path):
    Image.fromarray(drawings.draw(3)[0]).resize((300, 200)).save(tmp_path / "mine.JPG")
    done = demo(tmp_path / "mine.JPG", "--steps", 4, "--output", tmp_path / "sheet.png", "--base", tmp_path / "base")
    assert done.returncode == 0, done.stderr
    assert "only simple drawings" in done.stdout
    assert "with both: step 4 of 4" in done.stdout
    assert Image.open(tmp_path / "sheet.png").size == (6 * 264 + 8, 298)


def test_the_demo_chooses_a_repositorys_single_file_model():
    files = ["README.md", "unet/diffusion_pytorch_model.fp16.safetensors", "v1-5-pruned.safetensors"]
    assert choose([*files, "v1-5-pruned-emaonly.safetensors"]) == "v1-5-pruned-emaonly.safetensors"
    assert choose(["sd_xl_base_1.0_0.9vae.safetensors", "sd_xl_base_1.0.safetensors"]) == "sd_xl_base_1.0.safetensors"
    assert choose(files[:2]) is None
