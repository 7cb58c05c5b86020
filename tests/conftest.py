"""Every test runs in the real ComfyUI, on the CPU, with the pack imported as `reins`."""

import runpy
from pathlib import Path

import pytest
from hypothesis import settings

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
