"""A ComfyUI that is too old is told so when it imports the pack, which is all that the oldest ones do."""

import subprocess
import sys

import pytest
from reins.harness.boot import PACK
from reins.host.version import OLDEST

IMPORT = f"import runpy; runpy.run_path({str(PACK / 'run.py')!r})['import_pack']()"


def errors_of(script, folder):
    return subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, text=True).stderr


def start_host(folder, version):
    (folder / "folder_paths.py").touch()
    if version:
        (folder / "comfyui_version.py").write_text(f"__version__ = {version!r}")
    return errors_of(f"import folder_paths; {IMPORT}", folder)


@pytest.mark.parametrize("version", [None, "0.3.64", "0.20.0"])
def test_an_old_host_gets_the_cause_and_the_cure(version, tmp_path):
    assert start_host(tmp_path, version).endswith(
        f"Reins needs ComfyUI {OLDEST} or later, and this is {version or 'too old to state its version'}. "
        "Update ComfyUI and its requirements, then restart it.\n"
    )


@pytest.mark.parametrize("version", [OLDEST, "0.100.0", "1.0.0rc1"])
def test_a_later_host_is_let_in(version, tmp_path):
    assert not start_host(tmp_path, version)


def test_a_host_without_opencv_is_given_the_command(tmp_path):
    start_host(tmp_path, OLDEST)
    errors = errors_of(f"import sys, folder_paths; sys.modules['cv2'] = None; {IMPORT}", tmp_path)
    assert f'"{sys.executable}" -m pip install opencv-python-headless' in errors


def test_the_lower_layers_import_without_a_host(tmp_path):
    assert not errors_of(f"{IMPORT}; import reins.limits", tmp_path)


def test_the_registry_is_told_the_same_version():
    assert f'requires-comfyui = ">={OLDEST}"' in (PACK / "pyproject.toml").read_text()
