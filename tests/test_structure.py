"""Imports run one way, and only the top two layers know ComfyUI."""

import ast

import pytest
from reins.harness.boot import HOST, PACK
from reins.nodes import NODES

BASE = {"errors", "limits", "pictures"}
ALLOWED = {
    "pictures": BASE,
    "models": BASE,
    "annotators": BASE | {"models"},
    "control": BASE | {"models"},
    "checkpoints": BASE | {"models"},
    "training": BASE | {"models"},
    "host": BASE | {"models", "control", "checkpoints", "training", "annotators"},
    "nodes": BASE | {"models", "control", "checkpoints", "training", "annotators", "host"},
}


@pytest.mark.parametrize("layer", ALLOWED)
def test_imports(layer):
    own, outside = set(), set()
    for path in (PACK / layer).rglob("*.py"):
        for line in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(line, ast.Import):
                outside |= {alias.name.partition(".")[0] for alias in line.names}
            elif isinstance(line, ast.ImportFrom) and not line.level:
                outside.add(line.module.partition(".")[0])
            elif isinstance(line, ast.ImportFrom) and line.level == len(path.relative_to(PACK).parts):
                own |= {line.module.partition(".")[0]} if line.module else {alias.name for alias in line.names}
    assert own <= ALLOWED[layer] | {layer}
    assert bool(outside & {path.stem for path in HOST.iterdir()}) == (layer in ("host", "nodes"))


def test_the_public_inputs_keep_their_names_and_order():
    """Saved workflows hold widget values by position, and API calls by name. A `?` marks an optional input."""
    settings = (
        "control_net image strength start_percent end_percent mode? weights? schedule? batch_strengths? fit? mask? "
        "inpaint_mask? control_type? speed? vae?"
    )
    found = {
        schema.node_id: " ".join(each.id + "?" * each.optional for each in schema.inputs)
        for schema in (node.define_schema() for node in NODES)
    }
    assert "ReinsDemoModel" not in found
    assert {
        "ReinsLoadControl": "control_net_name model? kind? weight_dtype?",
        "ReinsApplyControl": f"positive negative? {settings}",
        "ReinsControl": settings,
        "ReinsApplyStack": "positive negative? controls fuse_union?",
        "ReinsFitHint": "image width height fit? control_net?",
        "ReinsTiledSampling": "model tile_size? overlap?",
        "ReinsTransferControl": "control_net source_model target_model amount?",
        "ReinsSaveControl": "control_net filename_prefix",
    }.items() <= found.items()
