"""The main job as an API graph: a picture in, a controlled image out."""

from collections.abc import Sequence

from ..harness.server import Graph, node


def main_job(
    picture: str,
    size: tuple[int, int],
    controls: Sequence[str],
    prompt: str,
    checkpoint: str | None = None,
    seed: int = 0,
    steps: int = 20,
) -> Graph:
    """With no checkpoint it runs the demo model. `size` is (width, height)."""
    graph = {
        "model": node("CheckpointLoaderSimple", ckpt_name=checkpoint) if checkpoint else node("ReinsDemoModel"),
        "picture": node("LoadImage", image=picture),
        "hint": node("ReinsCanny", image=["picture", 0]),
        "positive": node("CLIPTextEncode", clip=["model", 1], text=prompt),
        "negative": node("CLIPTextEncode", clip=["model", 1], text=""),
        "latent": node("EmptyLatentImage", width=size[0], height=size[1], batch_size=1),
        "decode": node("VAEDecode", samples=["sampler", 0], vae=["model", 2]),
        "save": node("SaveImage", images=["decode", 0], filename_prefix="Reins"),
        "save hint": node("SaveImage", images=["hint", 0], filename_prefix="Reins hint"),
    }
    sides = {"positive": ["positive", 0], "negative": ["negative", 0]}
    for i, name in enumerate(controls):
        graph[f"load {i}"] = node("ReinsLoadControl", control_net_name=name)
        graph[f"apply {i}"] = node(
            "ReinsApplyControl",
            **sides,
            control_net=[f"load {i}", 0],
            image=["hint", 0],
            strength=1.0 if len(controls) == 1 else 0.7,  # they follow the same hint, and add up
            start_percent=0.0,
            end_percent=1.0,
        )
        sides = {"positive": [f"apply {i}", 0], "negative": [f"apply {i}", 1]}
    graph["sampler"] = node(
        "KSampler",
        **sides,
        model=["model", 0],
        latent_image=["latent", 0],
        seed=seed,
        steps=steps,
        cfg=7.0 if checkpoint else 2.0,
        sampler_name="euler" if checkpoint else "euler_ancestral",  # the demo model draws cleaner shapes with it
        scheduler="normal",
        denoise=1.0,
    )
    return graph
