"""The weight bars, the schedule and the text on nodes, driven with the mouse in both renderers."""

import numpy as np
import pytest
import torch
from browser_kit import browser, editor, window  # noqa: F401
from editor_graphs import APPLY, LOADER, SAVE, controlled, on_plot
from playwright.sync_api import expect
from reins.harness.server import node
from safetensors.torch import save_file

# ruff: noqa: F811


def effective(editor):
    editor.settle()
    return [float(text) for text in editor.shown(".reins-weights").locator(".reins-effective").all_text_contents()]


def labels(editor):
    return editor.shown(".reins-weights").locator("text", has_text="/").or_(editor.shown("text:text('middle')"))


def test_nodes_are_found_by_the_names_people_know(editor):
    editor.build({})
    for words, title in [("openpose", "Edit Pose"), ("controlnet", "Load Control"), ("t2i", "Apply Control")]:
        expect(editor.search(words).filter(has_text=title).first).to_be_attached()
        editor.page.keyboard.press("Escape")
        expect(editor.page.get_by_role("dialog")).to_be_hidden()
    added = editor.add("guess mode", "Apply Control (Reins)")
    assert editor.on(added, "node.type") == "ReinsApplyControl"
    editor.drag(on_plot(editor, 0.1, 1), on_plot(editor, 0.1, 0.5))
    assert editor.value(added, "weights") == "0.5, 1, 1, 1, 1"


def test_dragging_the_bars_and_the_curve_changes_the_picture_as_the_numbers_say(editor):
    editor.build(controlled(strength=0.5))
    half = editor.picture(SAVE)
    editor.set(APPLY, "strength", 1)
    assert np.abs(editor.picture(SAVE) - half).max() > 0.02

    editor.drag(on_plot(editor, 0.02, 0.5), on_plot(editor, 0.98, 0.5))
    assert editor.value(APPLY, "weights") == "0.5, 0.5, 0.5, 0.5, 0.5"
    assert np.abs(editor.picture(SAVE) - half).max() < 0.005

    editor.shown("select").select_option("Even")
    editor.press("Schedule")
    for end in (0, 1):
        editor.drag(on_plot(editor, end, 1), on_plot(editor, end, 0.5))
    assert [editor.value(APPLY, name) for name in ("weights", "schedule")] == ["", "0:0.5, 1:0.5"]
    assert np.abs(editor.picture(SAVE) - half).max() < 0.005


def test_bars_follow_the_connected_file_and_the_mode(editor):
    editor.build(controlled(mode="favor_prompt", strength=0.5))
    expect(labels(editor)).to_have_text(["1/8", "1/16", "1/32", "1/64", "middle"])
    assert effective(editor) == pytest.approx([0.5 * 0.825**i for i in range(12, -1, -1)], abs=1e-3)
    editor.shown("select").select_option("Layout only")
    editor.press("Split")
    assert editor.value(APPLY, "weights") == ", ".join("0" * 6 + "1" * 7)
    editor.look((60, 40), 0.7)
    editor.page.mouse.click(*on_plot(editor, 1.5 / 13, 0.9))
    editor.press("Group")
    assert editor.value(APPLY, "weights") == "0.3, 0, 1, 1, 1"

    editor.set(LOADER, "control_net_name", "demo_adapter.safetensors")
    expect(editor.shown(".reins-error")).to_contain_text("takes 4 weights, not 5")
    editor.shown("select").select_option("Even")
    expect(labels(editor)).to_have_text(["1/8", "1/16", "1/32", "1/64"])
    assert effective(editor) == pytest.approx([0.125, 0.31, 0.4125, 0.5], abs=1e-3)


def test_bars_find_the_hosts_loader_through_other_nodes_and_say_what_they_cannot_know(editor):
    between = {
        LOADER: node("ControlNetLoader", control_net_name="demo_adapter.safetensors"),
        "12": node("SetUnionControlNetType", control_net=[LOADER, 0]),
        "13": node("Reroute", **{"": ["12", 0]}),
        APPLY: node("ReinsControl", control_net=["13", 0]) | {"at": [500, 150]},
    }
    editor.build(between)
    expect(editor.shown(".reins-note")).to_contain_text("SD1.5 T2I-Adapter")
    flux = editor.server.base / "models/controlnet/editor_flux.safetensors"
    save_file({name: torch.zeros(1) for name in ("controlnet_blocks.0.weight", "controlnet_x_embedder.weight")}, flux)
    editor.set(LOADER, "control_net_name", flux.name)
    editor.shown(".reins-stage").hover()
    expect(editor.shown(".reins-note")).to_contain_text("Type one weight for each block")
    editor.type(APPLY, "weights", "1 1 1")
    editor.page.mouse.click(*on_plot(editor, 0.5, 0.5))
    assert editor.value(APPLY, "weights") == "1, 0.5, 1"


def test_points_are_added_moved_and_removed_and_the_range_is_shown(editor):
    editor.build(controlled(start_percent=0.2, end_percent=0.7))
    editor.press("Schedule")
    editor.page.mouse.click(*on_plot(editor, 0.5, 0.4))
    assert editor.value(APPLY, "schedule") == "0:1, 0.5:0.4, 1:1"
    editor.drag(on_plot(editor, 0.5, 0.4), on_plot(editor, 0.8, 1.2))
    assert editor.value(APPLY, "schedule") == "0:1, 0.8:1.2, 1:1"
    editor.page.mouse.dblclick(*on_plot(editor, 0.8, 1.2))
    assert editor.value(APPLY, "schedule") == "0:1, 1:1"
    editor.page.mouse.click(*on_plot(editor, 1, 1), button="right")
    assert editor.value(APPLY, "schedule") == "0:1"
    for index, percent in enumerate((0.2, 0.7)):
        edge = editor.centre(editor.shown(".reins-schedule").locator(".reins-edge").nth(index))
        assert edge[0] == pytest.approx(on_plot(editor, percent, 0)[0], abs=1)


def test_typed_text_is_drawn_and_a_mistake_stays_text_and_is_kept(editor):
    editor.build(controlled())
    editor.type(APPLY, "weights", "0,5; 0,7; 1; 1; 1")
    expect(editor.shown(".reins-effective").first).to_have_text("0.5")
    assert effective(editor) == [0.5] * 3 + [0.7] * 3 + [1] * 7
    place = on_plot(editor, 0.5, 0.5)
    editor.type(APPLY, "weights", "<b>1</b>")
    expect(editor.shown(".reins-error")).to_contain_text("'<b>1</b>' is not a number")
    editor.page.mouse.click(*place)
    assert editor.value(APPLY, "weights") == "<b>1</b>"


def test_linked_weights_are_shown_and_cannot_be_dragged(editor):
    editor.build(controlled(weights=["12", 0]) | {"12": node("PrimitiveString", value="0, 0, 1, 1, 1")})
    expect(editor.shown(".reins-note")).to_have_text("A link sets the weights.")
    expect(editor.shown(".reins-weights").locator(".reins-effective")).to_have_text(["0"] * 6 + ["1"] * 7)
    editor.page.mouse.click(*on_plot(editor, 0.1, 0.5))
    assert [editor.value(APPLY, "weights"), editor.value("12", "value")] == ["", "0, 0, 1, 1, 1"]


def test_a_bypassed_apply_node_keeps_the_two_prompts_apart(editor):
    editor.build(controlled())
    editor.click_title(APPLY)
    editor.page.keyboard.press("Control+b")
    sampler = editor.prompt()["9"]["inputs"]
    assert [sampler["positive"], sampler["negative"]] == [["5", 0], ["6", 0]]


def test_advanced_inputs_and_the_panel_fold_away(editor):
    def height():
        editor.settle()
        return editor.on(APPLY, "node.size[1]")

    def speed_is_shown():
        if editor.vue:
            return editor.page.locator(f'[data-node-id="{APPLY}"]').get_by_text("speed", exact=True).is_visible()
        return editor.on(APPLY, "node.getLayoutWidgets().some((widget) => widget.name === 'speed')")

    editor.build(controlled())
    open_height = height()
    editor.press("Weights")
    expect(editor.shown(".reins-stage")).to_have_count(0)
    folded_height = height()
    assert folded_height < open_height - 100
    assert not speed_is_shown()
    if editor.vue:
        editor.page.locator(f'[data-node-id="{APPLY}"]').get_by_text("Show advanced inputs").click()
    else:
        editor.click_widget(APPLY, "reins_advanced")
    editor.page.wait_for_function(f"app.rootGraph.getNodeById('{APPLY}').showAdvanced")
    assert height() > folded_height + 60
    assert speed_is_shown()


def test_nodes_show_their_findings_their_hint_and_the_saved_name(editor):
    saver = node("ReinsSaveControl", control_net=[LOADER, 0], filename_prefix="shown/control") | {"at": [900, 200]}
    editor.build(controlled() | {"12": saver})
    found, saved = editor.shown(".reins-readout").first, editor.shown(".reins-readout").last
    expect(found).to_have_text("SD1.5 ControlNet")
    outputs = editor.queue()
    expect(found).to_contain_text("weights: 13 (one per residual) or 5")
    expect(saved).to_have_text(outputs["12"]["text"][0])
    if editor.vue:
        expect(editor.page.locator('[data-node-id="3"] img')).to_be_visible()
    else:
        editor.page.wait_for_function("app.rootGraph.getNodeById('3').imgs?.[0].naturalWidth === 128")
    editor.set(LOADER, "control_net_name", "demo_adapter.safetensors")
    expect(found).to_have_text("SD1.5 T2I-Adapter")
