"""The last commit, installed as users install it, under a folder name of their choosing."""

import shutil
import subprocess

import numpy as np
from browser_kit import Editor, browser, pixels, run, upload_shapes  # noqa: F401
from editor_graphs import SAVE, controlled, on_plot
from reins.harness.boot import PACK, host_flags
from reins.harness.server import Server, install

# ruff: noqa: F811


def clone(folder):
    subprocess.run(["git", "clone", "--quiet", "--depth", "1", PACK.as_uri(), folder], check=True)


def unpack_registry_archive(folder):
    """`comfy node pack` takes the tracked files, less those that .comfyignore names."""
    clone(folder)
    listing = ["git", "ls-files", "-z", "--cached", "--ignored", "--exclude-from=.comfyignore"]
    for name in subprocess.check_output(listing, cwd=folder, text=True).split("\0")[:-1]:
        (folder / name).unlink()
    (folder / ".git").rename(folder.parents[1] / "history")
    assert not list(folder.glob("tests/**/*.py"))


def server_with(base, fetch, name):
    install(base)
    # The stand-in model moves into a pack of its own, out of the way of the copy under test.
    packs = base / "custom_nodes"
    (packs / "stand_in").mkdir()
    shutil.move(packs / "reins", packs / "stand_in")
    shutil.move(packs / "reins_demo.py", packs / "stand_in/__init__.py")
    fetch(packs / name)
    upload_shapes(server := Server(base, host_flags()))
    return server


def test_a_clone_runs_the_main_job_under_any_name(tmp_path):
    """With no browser: the host serves no pack's scripts from a folder whose name has a space."""
    with server_with(tmp_path, clone, "My Reins v0.1 (copy)") as server:
        graphs = [controlled(strength=strength, start_percent=0, end_percent=1) for strength in (1, 0)]
        steered, free = (pixels(server.file(run(server, graph)[SAVE]["images"][0])) for graph in graphs)
        assert np.abs(steered - free).max() > 0.02


def test_the_registrys_archive_runs_the_main_job_in_the_editor(browser, tmp_path):
    with server_with(tmp_path, unpack_registry_archive, "reins@0_1_0") as server:
        editor = Editor(browser, server, vue=False)
        editor.build(controlled())
        steered = editor.picture(SAVE)
        editor.drag(on_plot(editor, 0.02, 0), on_plot(editor, 0.98, 0))
        assert np.abs(editor.picture(SAVE) - steered).max() > 0.02
        assert len(server.get("/workflow_templates")["reins@0_1_0"]) >= 12
        assert not editor.errors
