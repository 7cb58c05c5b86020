"""Chromium on the real server's editor. Test files import the fixtures from here.

They last one module: while Playwright runs, this thread's event loop is taken, and other tests need it.
"""

import json
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageDraw
from playwright.sync_api import expect, sync_playwright

PATIENCE = 90_000
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
SETTINGS = {
    "Comfy.TutorialCompleted": True,
    "Comfy.Minimap.Visible": False,
    "Comfy.RightSidePanel.IsOpen": False,
    "Comfy.Graph.CanvasInfo": False,
    "Comfy.Canvas.SelectionToolbox": False,
    "Comfy.EnableTooltips": False,
    "Comfy.Appearance.DisableAnimations": True,
    "Comfy.Locale": "en",
    "Comfy.ColorPalette": "dark",
}
# Builds a graph in the API's form. A node's `at` is its place; those without one lie out of sight.
BUILD = """async (graph) => {
  await app.loadGraphData({ nodes: [], links: [], version: 0.4 });
  app.canvas.emitBeforeChange();
  for (const [id, { class_type, at }] of Object.entries(graph)) {
    const node = LiteGraph.createNode(class_type);
    [node.id, node.pos] = [id, at ?? [3000, 500 * id]];
    app.rootGraph.add(node);
  }
  for (const [id, { inputs }] of Object.entries(graph)) {
    const node = app.rootGraph.getNodeById(id);
    for (const [name, value] of Object.entries(inputs)) {
      if (Array.isArray(value)) app.rootGraph.getNodeById(value[0]).connect(value[1], node, node.findInputSlot(name));
      else node.widgets.find((widget) => widget.name === name).value = value;
    }
  }
  app.canvas.emitAfterChange();
}"""


def run(server, graph):
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(server.run, graph).result()


def pixels(path):
    return np.asarray(Image.open(path).convert("RGB"), dtype=float) / 255


def upload_shapes(server, name="editor_shapes.png"):
    picture = Image.new("RGB", (128, 128), "navy")
    ImageDraw.Draw(picture).ellipse((20, 30, 90, 100), "yellow")
    picture.save(server.base / "input" / name)
    return name


class Editor:
    def __init__(self, browser, server, vue, size=(1280, 900), scale=1, **settings):
        self.server, self.vue, self.errors = server, vue, []
        server.post("/settings", SETTINGS | {"Comfy.VueNodes.Enabled": vue} | settings)
        self.context = browser.new_context(
            viewport={"width": size[0], "height": size[1]},
            device_scale_factor=scale,
            permissions=["clipboard-read", "clipboard-write"],
        )
        self.context.set_default_timeout(PATIENCE)
        # The host asks the model hub for the size of each missing file.
        self.context.route(lambda url: not url.startswith((server.url, "blob:")), lambda route: route.abort())
        self.page = self.context.new_page()
        self.page.on("pageerror", lambda error: self.errors.append(error.stack))
        self.page.on("console", self._logged)
        self.page.goto(server.url)
        self.wait_until_ready()

    def _logged(self, message):
        if message.type == "error" and re.search("/reins|'Reins'", message.text + message.location["url"]):
            self.errors.append(f"{message.text} at {message.location['url']}")

    def wait_until_ready(self):
        self.page.wait_for_function("window.app?.extensionManager?.workflow.activeWorkflow?.changeTracker")
        expect(self.page.locator("#splash-loader")).to_be_hidden()

    def build(self, graph):
        self.page.evaluate(BUILD, graph)
        self.look()

    def look(self, offset=(0, 0), scale=1):
        look = (
            "([offset, scale]) => { Object.assign(app.canvas.ds, { offset, scale }); app.canvas.setDirty(true, true) }"
        )
        self.page.evaluate(look, [offset, scale])
        self.settle()

    def settle(self):
        """Until the host has drawn, and has moved its DOM widgets to suit."""
        self.page.evaluate("async () => { for (let i = 0; i < 4; i++) await new Promise(requestAnimationFrame) }")

    def command(self, name):
        self.page.evaluate("(name) => app.extensionManager.command.execute(name)", name)

    def on(self, node, code, argument=None):
        """Run `code` with the `node` of that id in the open graph, and `value`."""
        script = f"([id, value]) => {{ const node = app.canvas.graph.getNodeById(id); return {code} }}"
        return self.page.evaluate(script, [node, argument])

    def value(self, node, name):
        return self.on(node, "node.widgets.find((widget) => widget.name === value).value", name)

    def wait_for_value(self, node, name, value):
        test = "([id, name, value]) => app.canvas.graph.getNodeById(id)?.widgets.find((w) => w.name === name).value === value"  # noqa: E501
        self.page.wait_for_function(test, arg=[node, name, value])
        self.settle()

    def set(self, node, name, value):
        """As the host's own widgets do it."""
        self.on(
            node,
            "((w) => { w.value = value[1]; w.callback?.(w.value) })(node.widgets.find((w) => w.name === value[0]))",
            [name, value],
        )

    def click_widget(self, node, name):
        """A widget that the classic canvas draws."""
        self.settle()
        y = self.on(node, "node.widgets.find((widget) => widget.name === value).y", name)
        self.page.mouse.click(
            *self.on(node, "app.canvasPosToClientPos([node.pos[0] + 150, node.pos[1] + value])", y + 10)
        )

    def type(self, node, name, text):
        if self.vue:
            self.page.locator(f'[data-node-id="{node}"]').get_by_role("textbox", name=name, exact=True).fill(text)
        else:
            self.click_widget(node, name)
            self.page.locator(".graphdialog .value").fill(text)
            self.page.locator(".graphdialog button").click()

    def toggle_side_panel(self):
        self.page.get_by_role("button", name="Toggle properties panel").first.click()

    def click_title(self, node):
        self.page.mouse.click(*self.on(node, "app.canvasPosToClientPos([node.pos[0] + 200, node.pos[1] - 15])"))

    def search(self, words, at=(500, 200)):
        self.page.mouse.dblclick(*at, delay=10)
        self.page.get_by_role("dialog").get_by_role("combobox").fill(words)
        return self.page.get_by_test_id("result-item")

    def add(self, words, title, at=(500, 200)):
        """Add a node from the search box, and return its id."""
        count = self.page.evaluate("app.canvas.graph.nodes.length")
        self.search(words, at).filter(has_text=title).first.click()
        self.page.wait_for_function("(count) => app.canvas.graph.nodes.length > count", arg=count)
        expect(self.page.get_by_role("dialog")).to_be_hidden()
        # The new node follows the pointer until a click puts it down.
        self.page.mouse.move(*at, steps=2)
        self.page.mouse.click(*at)
        self.settle()
        return self.page.evaluate("String(app.canvas.graph.nodes.at(-1).id)")

    def shown(self, selector):
        return self.page.locator(f".reins-panel {selector}").filter(visible=True)

    def press(self, label):
        self.shown("button").get_by_text(label, exact=True).click()
        self.settle()

    def centre(self, element):
        element.wait_for(state="attached")
        self.settle()
        middle = (
            "(all) => all.map((e) => e.getBoundingClientRect()).map((b) => [b.x + b.width / 2, b.y + b.height / 2])"
        )
        return np.array(element.evaluate_all(middle)[0])

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=3)
        self.page.mouse.up()
        self.settle()

    def prompt(self):
        return self.page.evaluate("async () => (await app.graphToPrompt()).output")

    def queue(self, press=None):
        """Press Run, and return the job's outputs by node."""
        with self.page.expect_response(lambda r: r.url.endswith("/prompt") and r.request.method == "POST") as queued:
            (press or self.page.get_by_test_id("queue-button").click)()
        assert queued.value.ok, queued.value.text()
        job = queued.value.json()["prompt_id"]
        for _ in range(PATIENCE // 100):
            if record := self.server.get(f"/history/{job}").get(job):
                assert record["status"]["status_str"] == "success", json.dumps(record["status"])[:3000]
                return record["outputs"]
            self.page.wait_for_timeout(100)
        raise TimeoutError("The job did not finish.")

    def queue_to_fail(self, message):
        with pytest.raises(AssertionError, match=message):
            self.queue()
        self.page.keyboard.press("Escape")

    def picture(self, node):
        return pixels(self.server.file(self.queue()[node]["images"][0]))

    def choose_file(self, press, path):
        with self.page.expect_file_chooser() as chooser:
            press()
        chooser.value.set_files(path)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("The editor's tests need `chromium` on PATH. On Debian: sudo apt-get install chromium")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(scope="module", params=["classic", "vue"])
def window(request, browser, server):
    upload_shapes(server)
    opened = Editor(browser, server, vue=request.param == "vue")
    yield opened
    opened.context.close()


@pytest.fixture
def editor(window):
    yield window
    errors, window.errors = window.errors, []
    assert not errors, errors
