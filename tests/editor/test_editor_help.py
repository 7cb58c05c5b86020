"""Every node explains itself, in English and Chinese, and the manual's example runs."""

import json
import os
import re
import subprocess
import sys

import pytest
from browser_kit import Editor, browser, pixels, upload_shapes  # noqa: F401
from playwright.sync_api import expect
from reins.harness.boot import PACK
from reins.harness.server import node
from reins.nodes import NODES

# ruff: noqa: F811

SCHEMAS = {schema.node_id: schema for schema in (one.GET_SCHEMA() for one in NODES)}
CHINESE = json.loads((PACK / "locales/zh/nodeDefs.json").read_text("utf-8"))


@pytest.mark.parametrize("name", SCHEMAS)
def test_a_node_has_tooltips_a_help_page_and_a_translation(name):
    schema, chinese = SCHEMAS[name], CHINESE[name]
    assert schema.description
    assert schema.search_aliases
    assert all(socket.tooltip for socket in [*schema.inputs, *schema.outputs])
    inputs = [socket.id for socket in schema.inputs]
    page = (PACK / "js/docs" / name / "en.md").read_text("utf-8")
    assert re.findall(r"^\| `(\w+)`", page.split("## Inputs")[1].split("## Outputs")[0], re.MULTILINE) == inputs
    assert list(chinese["inputs"]) == inputs
    assert len(chinese.get("outputs", {})) == len(schema.outputs)
    tooltips = [socket["tooltip"] for socket in (chinese["inputs"] | chinese.get("outputs", {})).values()]
    assert all(re.search("[一-鿿]", text) for text in [chinese["display_name"], chinese["description"], *tooltips])


def test_the_editor_shows_the_help_page_and_the_translation(browser, server):
    editor = Editor(browser, server, vue=True)
    editor.build({"1": node("ReinsApplyControl") | {"at": [200, 150]}})
    editor.click_title("1")
    editor.toggle_side_panel()
    editor.page.get_by_role("tab", name="Info").click()
    expect(editor.page.get_by_role("heading", name="Weights and schedule")).to_be_visible()

    editor.context.close()

    editor = Editor(browser, server, vue=True, **{"Comfy.Locale": "zh"})
    editor.build({"1": node("ReinsApplyControl") | {"at": [200, 150]}})
    for words in ("应用控制 (Reins)", "分层权重"):
        expect(editor.page.locator('[data-node-id="1"]').get_by_text(words)).to_be_visible()


def test_the_manual_names_only_nodes_that_exist():
    text = "".join((PACK / "docs" / page).read_text("utf-8") for page in ("api.md", "editor.md", "moving.md"))
    assert set(re.findall(r"\bReins[A-Z]\w+", text)) <= set(SCHEMAS)


def test_the_api_example_runs_and_reports_errors(server, tmp_path):
    script = (PACK / "docs/api.md").read_text("utf-8").split("```python")[1].split("```")[0]
    script = re.sub(r'node\("CheckpointLoaderSimple".*\)', 'node("ReinsDemoModel")', script)
    script = re.sub(r"control_v11p\w+", "demo_controlnet", script)

    def launch(script):
        command = [sys.executable, "-c", script, server.url, upload_shapes(server)]
        return subprocess.run(command, cwd=tmp_path, env=os.environ | {"no_proxy": "*"}, capture_output=True, text=True)

    assert "takes 13" in launch(script.replace("0.5, 0.8, ", "")).stderr
    assert launch(script).stderr == ""
    assert pixels(tmp_path / "result.png").shape == (128, 128, 3)
