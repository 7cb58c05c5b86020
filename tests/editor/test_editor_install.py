"""The last commit, installed as users install it, under a folder name of their choosing; and the demo's editor."""

import re
import shutil
import subprocess
import sys
from urllib.parse import quote

import numpy as np
import psutil
import pytest
from browser_kit import Editor, browser, pixels, upload_shapes  # noqa: F401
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


@pytest.mark.parametrize(("fetch", "name"), [(clone, "Rênes-main (1)"), (unpack_registry_archive, "reins@0_1_0")])
def test_an_install_has_its_panels_and_templates_and_runs_the_main_job(browser, tmp_path, fetch, name):
    with server_with(tmp_path, fetch, name) as server:
        editor = Editor(browser, server, vue=False)
        editor.build(controlled())
        steered = editor.picture(SAVE)
        editor.drag(on_plot(editor, 0.02, 0), on_plot(editor, 0.98, 0))
        assert np.abs(editor.picture(SAVE) - steered).max() > 0.02
        assert "Guess mode" in server.get("/workflow_templates")[name]
        assert server.get(quote(f"/api/workflow_templates/{name}/Guess mode.json"))["nodes"]
        assert not editor.errors
        editor.context.close()


def test_the_demo_leaves_a_workflow_that_draws_its_picture(browser, tmp_path):
    options = ["--serve", "--steps", "3", "--base", tmp_path, "--output", tmp_path / "sheet.png"]
    command = [sys.executable, PACK / "run.py", "--no-setup", "demo", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            url, title = next(
                filter(None, (re.search(r"(http\S+)\. Open '(.+)'", line) for line in demo.stdout))
            ).groups()
            server = Server(tmp_path, [])
            server.url = url
            editor = Editor(browser, server, vue=False)
            editor.page.get_by_role("button", name="Workflows").first.click()
            editor.page.get_by_text(title).click()
            editor.page.wait_for_function("app.rootGraph.nodes.some((node) => node.type === 'ReinsDemoModel')")
            saver = editor.page.evaluate("String(app.rootGraph.nodes.find((node) => node.type === 'SaveImage').id)")
            drawn = editor.picture(saver)
            editor.context.close()
        finally:
            for child in psutil.Process(demo.pid).children():
                child.kill()  # the demo ends with its server
    free, steered = (pixels(tmp_path / f"output/Reins_0000{number}_.png") for number in (1, 2))
    assert np.abs(drawn - steered).mean() < np.abs(drawn - free).mean() / 4
