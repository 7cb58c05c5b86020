"""What was dragged survives everything that the host does with a workflow."""

import json

import numpy as np
import pytest
from browser_kit import browser, editor, pixels, run, window  # noqa: F401
from editor_graphs import APPLY, EDIT, LOADER, SAVE, controlled, joint, on_plot, posed
from playwright.sync_api import expect

# ruff: noqa: F811

WEIGHTS, SCHEDULE = "0.5, 1, 1, 1", "0:1, 0.5:0.4, 1:1"


@pytest.fixture
def edits(editor):
    """A graph with all three widgets dragged, last of all the bars. Returns the pose's text."""
    graph = controlled() | posed()
    graph[LOADER]["inputs"]["control_net_name"] = "demo_adapter.safetensors"
    graph[APPLY]["at"], graph[EDIT]["at"], graph[LOADER]["at"], graph["3"]["at"] = [100, 150], [500, 130], None, None
    editor.build(graph)
    editor.press("Add person")
    editor.drag(joint(editor, 7), joint(editor, 7) + 30)
    editor.press("Schedule")
    editor.page.mouse.click(*on_plot(editor, 0.5, 0.4))
    editor.press("Weights")
    editor.drag(on_plot(editor, 0.1, 1.2), on_plot(editor, 0.1, 0.5))
    return editor.value(EDIT, "edits")


def assert_intact(editor, edits):
    """In the values, and on the panels, which must also have found the adapter."""
    editor.wait_for_value(APPLY, "weights", WEIGHTS)
    assert [editor.value(APPLY, "schedule"), editor.value(EDIT, "edits")] == [SCHEDULE, edits]
    editor.look()
    expect(editor.shown(".reins-effective")).to_have_text(WEIGHTS.split(", "))
    expect(editor.shown(".reins-note").filter(has_text="SD1.5 T2I-Adapter")).to_have_count(1)
    expect(editor.shown("[data-joint]")).to_have_count(18)


def select_both(editor):
    editor.click_title(APPLY)
    editor.page.keyboard.down("Shift")
    editor.click_title(EDIT)
    editor.page.keyboard.up("Shift")
    editor.page.wait_for_function("app.canvas.selectedItems.size === 2")


def test_a_drag_is_one_step_of_undo(editor, edits):
    # Not by key: the host can take the release of Control for a change, and forget the redo.
    editor.command("Comfy.Undo")
    editor.wait_for_value(APPLY, "weights", "")
    expect(editor.shown(".reins-effective")).to_have_text(["1"] * 4)
    editor.command("Comfy.Redo")
    assert_intact(editor, edits)
    editor.drag(joint(editor, 10), joint(editor, 10) - 30)
    assert editor.value(EDIT, "edits") != edits
    editor.page.keyboard.press("Control+z")
    editor.wait_for_value(EDIT, "edits", edits)
    assert_intact(editor, edits)


def test_copies_carry_the_state_and_are_edited_apart(editor, edits):
    select_both(editor)
    editor.page.keyboard.press("Control+c")
    editor.look((0, -1000))
    editor.page.mouse.click(100, 150)
    count = editor.page.evaluate("app.rootGraph.nodes.length")
    editor.page.keyboard.press("Control+v")
    editor.page.wait_for_function("(count) => app.rootGraph.nodes.length === count + 2", arg=count)
    copies = editor.page.evaluate("Object.fromEntries(app.rootGraph.nodes.map((n) => [n.type, String(n.id)]))")
    apply, edit = copies["ReinsApplyControl"], copies["ReinsEditPose"]
    assert [editor.value(apply, "weights"), editor.value(apply, "schedule")] == [WEIGHTS, SCHEDULE]
    assert editor.value(edit, "edits") == edits
    editor.settle()
    editor.shown("button").get_by_text("Add person").last.click()
    assert [len(json.loads(editor.value(node, "edits"))["people"]) for node in (EDIT, edit)] == [1, 2]


def test_state_survives_a_reload(editor, edits):
    # The host writes its draft a moment after the last change.
    drafted = "(text) => Object.values(localStorage).some((v) => v.includes(text) && v.includes(app.rootGraph.id))"
    editor.page.wait_for_function(drafted, arg=WEIGHTS)
    editor.page.reload()
    editor.wait_until_ready()
    assert_intact(editor, edits)


def test_state_survives_a_saved_png_and_an_api_export(editor, edits, tmp_path):
    editor.set(SAVE, "filename_prefix", tmp_path.name)  # or the host would hand back another test's picture
    png = editor.server.file(editor.queue()[SAVE]["images"][0])
    editor.page.evaluate("void app.extensionManager.command.execute('Comfy.ExportWorkflowAPI')")
    with editor.page.expect_download() as download:
        editor.page.get_by_role("button", name="Confirm").click()
    download.value.save_as(api := tmp_path / "exported.json")
    exported = json.loads(api.read_text())
    assert not [name for node in exported.values() for name in node["inputs"] if name.startswith("reins_")]
    assert np.array_equal(pixels(editor.server.file(run(editor.server, exported)[SAVE]["images"][0])), pixels(png))

    for file in (api, png):
        editor.build({})
        editor.page.locator("#comfy-file-input").set_input_files(file)
        editor.wait_for_value(APPLY, "weights", WEIGHTS)
        inputs = {number: node["inputs"] for number, node in editor.prompt().items()}
        assert inputs == {number: node["inputs"] for number, node in exported.items()}
    assert_intact(editor, edits)


def test_state_survives_a_subgraph_and_is_edited_inside_it(editor, edits):
    before = editor.picture(SAVE)
    select_both(editor)
    editor.command("Comfy.Graph.ConvertToSubgraph")
    assert np.array_equal(editor.picture(SAVE), before)
    editor.page.evaluate("((n) => app.canvas.openSubgraph(n.subgraph, n))(app.rootGraph.nodes.find((n) => n.subgraph))")
    editor.settle()
    assert_intact(editor, edits)
    editor.page.mouse.click(*on_plot(editor, 0.9, 0.2))
    (inner,) = (node for node in editor.prompt().values() if node["class_type"] == "ReinsApplyControl")
    assert inner["inputs"]["weights"] == "0.5, 1, 1, 0.2"
