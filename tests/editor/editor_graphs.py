"""Small graphs on the demo model, and places on their panels."""

import json

import numpy as np
from reins.harness.server import node

LOADER, APPLY, SAVE, EDIT, SOURCE = "4", "7", "11", "21", "20"
RIGHT_WRIST, LEFT_WRIST = 4, 7
# Facing the viewer on a 400 x 400 canvas, with the right arm raised.
BODY = [
    *((200, 60), (200, 100), (160, 100), (130, 80), (100, 50), (240, 100), (260, 150), (270, 200), (180, 210)),
    *((175, 280), (170, 350), (220, 210), (225, 280), (230, 350), (188, 46), (212, 46), (172, 54), (228, 54)),
]


def controlled(**settings):
    sampling = {"seed": 1, "steps": 3, "cfg": 2, "sampler_name": "euler", "scheduler": "simple", "denoise": 1}
    sides = {"positive": [APPLY, 0], "negative": [APPLY, 1]}
    hinted = {"positive": ["5", 0], "negative": ["6", 0], "control_net": [LOADER, 0], "image": ["3", 0]}
    return {
        "1": node("ReinsDemoModel"),
        "2": node("LoadImage", image="editor_shapes.png"),
        "3": node("ReinsCanny", image=["2", 0]) | {"at": [100, 400]},
        LOADER: node("ReinsLoadControl", control_net_name="demo_controlnet.safetensors") | {"at": [100, 150]},
        "5": node("CLIPTextEncode", clip=["1", 1], text="red on navy"),
        "6": node("CLIPTextEncode", clip=["1", 1], text=""),
        APPLY: node("ReinsApplyControl", **hinted, **settings) | {"at": [500, 150]},
        "8": node("EmptyLatentImage", width=128, height=128, batch_size=1),
        "9": node(
            "KSampler", model=["1", 0], latent_image=["8", 0], control_after_generate="fixed", **sides, **sampling
        ),
        "10": node("VAEDecode", samples=["9", 0], vae=["1", 2]),
        SAVE: node("SaveImage", images=["10", 0], filename_prefix="editor"),
    }


def pose_text(body=BODY, frames=1, side=400):
    person = {"pose_keypoints_2d": [value for joint in body for value in ((*joint, 1) if joint else (0, 0, 0))]}
    frame = {"canvas_width": side, "canvas_height": side, "people": [person]}
    return json.dumps(frame if frames == 1 else [frame] * frames)


def posed(source=None, **inputs):
    """The editor's keypoints go to a file, and its hint to a picture."""
    fed = {"keypoints": [SOURCE, 0]} if source else {}
    return ({SOURCE: node("ReinsLoadPose", pose_json=source)} if source else {}) | {
        EDIT: node("ReinsEditPose", **fed, **inputs) | {"at": [300, 130]},
        "22": node("ReinsSavePose", keypoints=[EDIT, 0]),
        "23": node("PreviewImage", images=[EDIT, 1]),
    }


def saved_pose(server, outputs):
    return json.loads(server.file(outputs["22"]["files"][0]).read_text())


def points(frame, part="pose", person=0):
    """Rows of x, y and confidence."""
    return np.array(frame["people"][person][f"{part}_keypoints_2d"]).reshape(-1, 3)


def on_plot(editor, share, factor):
    """Where a share of the plot's width and a factor lie on the screen, read from the grid lines at 0 and 1."""
    editor.shown(".reins-stage").locator(".reins-handle").first.wait_for(state="attached")
    editor.settle()
    lines = editor.shown(".reins-stage").locator(".reins-grid")
    zero, _, one = lines.evaluate_all("(all) => all.map((line) => line.getBoundingClientRect().toJSON())")
    return zero["x"] + share * zero["width"], zero["y"] + factor * (one["y"] - zero["y"])


def joint(editor, index, part="pose", person=0):
    return editor.centre(editor.page.locator(f'[data-joint="{person} {part} {index}"]'))
