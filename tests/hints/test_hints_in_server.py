"""The hint, pose and score nodes over a real server's API, with every optional input left out."""

import json
import subprocess
import sys

import pytest
from hint_kit import NODES, whole_figure
from hint_oracles import photo, save_teed
from PIL import Image
from reins.annotators.pose.skeleton import to_keypoints
from reins.harness.boot import PACK
from reins.harness.server import JobError, node


def test_a_picture_becomes_hints_and_a_score(server, tmp_path):
    save_teed(server.base / "models" / "annotators")
    Image.fromarray(photo(96, 128)).save(tmp_path / "hints.png")
    image = ["photo", 0]
    graph = {"photo": node("LoadImage", image=server.upload(tmp_path / "hints.png"))}
    graph |= {
        name: node(name, image=image)
        for name in ("ReinsHint", "ReinsCanny", "ReinsShuffle", "ReinsTile", "ReinsColorGrid")
    }
    graph["ReinsSoftEdge"] = node("ReinsSoftEdge", image=image, method="teed")
    hints = [name for name in graph if name != "photo"]
    graph |= {f"show {name}": node("PreviewImage", images=[name, 0]) for name in hints}
    graph["score"] = node("ReinsScoreControl", hint=["ReinsHint", 0], result=["ReinsCanny", 0], metric="edge_f1")
    outputs = server.run(graph)
    assert outputs["score"]["scores"] == [1]
    assert outputs["score"]["text"][0].endswith(": 1.0000")
    for name in hints:
        own, shown = (Image.open(server.file(outputs[key]["images"][0])) for key in (name, f"show {name}"))
        assert own.size == (128, 96) and own.convert("RGB").tobytes() == shown.tobytes() and own.getbbox()


def test_a_pose_is_loaded_drawn_and_saved_and_a_bad_one_says_why(server):
    keypoints = to_keypoints([whole_figure()])
    graph = {
        "draw": node("ReinsDrawPose", keypoints=["load", 0]),
        "show": node("PreviewImage", images=["draw", 0]),
        "save": node("ReinsSavePose", keypoints=["load", 0]),
    }
    with pytest.raises(JobError, match="not JSON"):
        server.run(graph | {"load": node("ReinsLoadPose", pose_json="{")})
    outputs = server.run(graph | {"load": node("ReinsLoadPose", pose_json=json.dumps(keypoints))})
    assert Image.open(server.file(outputs["show"]["images"][0])).getpixel((330, 450)) == (85, 0, 255)
    assert json.loads(server.file(outputs["save"]["files"][0]).read_text())["people"] == keypoints[0]["people"]


@pytest.mark.parametrize("name", NODES)
def test_every_node_explains_itself(name, server):
    info = server.get(f"/object_info/{name}")[name]
    inputs = info["input"]["required"] | info["input"].get("optional", {})
    assert info["description"] and info["search_aliases"] and info["category"].startswith("Reins")
    assert all(options["tooltip"] for _, options in inputs.values()) and all(info["output_tooltips"])
    if "image" in inputs:
        assert list(info["input"]["required"]) == ["image"] and inputs["resolution"][1]["default"] == 0


def test_importing_the_nodes_loads_no_method_and_no_hub_client():
    script = (
        "import runpy, sys; run = runpy.run_path(sys.argv[1]); run['import_pack']()\n"
        "import reins.annotators.catalog, reins.annotators.runner, reins.annotators.pose.parse\n"
        "print(sorted({'cv2', 'kornia', 'transformers', 'huggingface_hub', 'reins.annotators.hed'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, PACK / "run.py"], text=True).strip() == "[]"
