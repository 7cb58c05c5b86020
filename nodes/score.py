"""The node that scores a result against its hint."""

from statistics import fmean

from comfy_api.latest import io
from torch import Tensor

from ..host.annotating import HostRunner
from .hints import number
from .previews import preview

METRICS = {
    "edge_f1": "canny, straight lines, scribble. 1 is best.",
    "ssim": "soft edges, lineart, normals, tile. 1 is best.",
    "depth_rmse": "depth. 0 is best.",
    "segmentation_iou": "segmentation. 1 is best.",
    "pose_similarity": "drawn poses. 1 is best.",
}


class ReinsScoreControl(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        uses = "\n".join(f"{name}: {use}" for name, use in METRICS.items())
        return io.Schema(
            node_id="ReinsScoreControl",
            display_name="Score Control (Reins)",
            category="Reins",
            description="Measures how closely a generated image follows its hint, and shows where it does not.",
            search_aliases=["evaluate", "compare", "metric", "adherence", "f1", "ssim", "iou"],
            inputs=[
                io.Image.Input("hint", tooltip="The hint that steered the image."),
                io.Image.Input("result", tooltip="The same kind of hint, taken again from the generated image."),
                io.Combo.Input("metric", list(METRICS), default="edge_f1", tooltip=uses),
                number("tolerance", 1, 0, 16, 1, "For edge_f1: how many pixels off an edge may be.", advanced=True),
            ],
            outputs=[
                io.Float.Output("score", tooltip="The mean over the batch."),
                io.Image.Output("overlay", tooltip="Red where the result misses the hint; cyan for lines it adds."),
            ],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, hint: Tensor, result: Tensor, metric: str, tolerance: int = 1) -> io.NodeOutput:
        from ..annotators.scores import score

        runner = HostRunner()
        scores, overlays = score(hint, result, metric, tolerance, runner.device, runner.report)
        mean = fmean(scores)
        shown = preview(overlays).as_dict() | {"scores": scores, "text": [f"{metric}: {mean:.4f}"]}
        return io.NodeOutput(mean, overlays, ui=shown)


NODES: list[type[io.ComfyNode]] = [ReinsScoreControl]
