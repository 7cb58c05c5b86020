"""Every test runs in the real ComfyUI, on the CPU, with the pack imported as `reins`."""

import os
import runpy
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings
from safetensors.torch import save_file

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the models are small, so the cores go to test processes
launcher = runpy.run_path(str(Path(__file__).resolve().parents[1] / "run.py"))
launcher["import_pack"]()

from reins.harness.boot import boot  # noqa: E402
from reins.harness.server import Server, install  # noqa: E402

boot(launcher["CPU"])

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    base = tmp_path_factory.mktemp("server")
    install(base)
    with Server(base, launcher["CPU"]) as running:
        yield running


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """files(architecture, family): a narrow control that the host built, saved in the original names."""
    import kit

    folder = tmp_path_factory.mktemp("controls")

    @cache
    def file(architecture="controlnet", family="SD1.5"):
        path = folder / f"{architecture}_{family}.safetensors"
        save_file(getattr(kit, f"host_{architecture}")(family).state_dict(), path)
        return path

    return file


@pytest.fixture(scope="session")
def ours(files):
    from reins.host.loading import load_control

    return cache(lambda *which: load_control(files(*which)))


@pytest.fixture(scope="session")
def hosts(files):
    import comfy.controlnet

    return cache(lambda *which: comfy.controlnet.load_controlnet(str(files(*which))))


@pytest.fixture(params=["controlnet", "adapter"])
def architecture(request):
    return request.param


@pytest.fixture
def output(tmp_path):
    import folder_paths

    before = folder_paths.get_output_directory()
    folder_paths.set_output_directory(str(tmp_path))
    yield tmp_path
    folder_paths.set_output_directory(before)
