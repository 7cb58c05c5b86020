"""ControlNet (Zhang, Rao and Agrawala, arXiv 2302.05543), with what is constant in a run kept apart."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

from torch import Tensor, nn, zeros

from .blocks import Downsample, KeysValues, ResBlock, Transformer, sinusoids, take
from .config import Config, Network, UNet
from .layers import PLAIN, Layers
from .ports import Ports
from .shapes import Shapes, count
from .union import TaskBlock, TaskSetEmbedding

HINT_WIDTHS = (16, 16, 32, 32, 96, 96, 256)

Text = list[list[KeysValues]]  # per transformer, per block


@dataclass(frozen=True)
class ControlNetConfig(Config):
    """The defaults are SD1.5's."""

    anchor = r"zero_convs\.|middle_block_out\.|controlnet_down_blocks\.|controlnet_mid_block\."
    constant = False

    widths: tuple[int, ...] = (320, 640, 1280, 1280)
    # Transformer blocks after each residual block, level by level.
    depths: tuple[tuple[int, ...], ...] = ((1, 1), (1, 1), (1, 1), (0, 0))
    # 0: a transformer with no blocks, as in SDXL's small ControlNet. None: a single residual block.
    middle_depth: int | None = 1
    context: int | None = 768
    # Size of the pooled vector `y` (SDXL).
    vector: int | None = None
    # None: heads of 64 channels.
    heads: int | None = 8
    linear_projections: bool = False
    latent_channels: int = 4
    hint_channels: int = 3
    # Tasks of a union model: 6, or 8 for ProMax.
    tasks: int = 0

    @classmethod
    def from_shapes(cls, shapes: Shapes) -> "ControlNetConfig":
        width, latent_channels = shapes["input_blocks.0.0.weight"][:2]
        widths = [width]
        depths: list[list[int]] = [[]]
        for stage in range(1, max(count(shapes, "input_blocks."), count(shapes, "zero_convs."))):
            block = f"input_blocks.{stage}."
            if f"{block}0.op.weight" in shapes or f"{block}0.op.bias" in shapes:
                widths.append(widths[-1])
                depths.append([])
            else:
                widths[-1] = shapes[f"{block}0.out_layers.3.weight"][0]
                depths[-1].append(
                    count(shapes, f"{block}1.transformer_blocks.") or int(f"{block}1.norm.weight" in shapes)
                )
        context = next((shape[1] for name, shape in shapes.items() if name.endswith("attn2.to_k.weight")), None)
        vector = shapes["label_emb.0.0.weight"][1] if count(shapes, "label_emb.") else None
        # Only SDXL's distilled relatives end after one middle block. In any other file the rest has been lost.
        short_middle = vector is not None and count(shapes, "middle_block.") < 2
        union = any(name.startswith(("task_embedding", "control_add_embedding")) for name in shapes)
        return cls(
            widths=tuple(widths),
            depths=tuple(map(tuple, depths)),
            middle_depth=None if short_middle else count(shapes, "middle_block.1.transformer_blocks."),
            context=context,
            vector=vector,
            # The count of heads leaves no trace in the weights. This is ComfyUI's rule.
            heads=8 if (width, context) == (320, 768) else None,
            linear_projections=any(name.endswith("1.proj_in.weight") and len(s) == 2 for name, s in shapes.items()),
            latent_channels=latent_channels,
            hint_channels=shapes["input_hint_block.0.weight"][1],
            tasks=shapes["task_embedding"][0] if union else 0,
        )

    def network(self, layers: Layers) -> "ControlNet":
        return ControlNet(self, layers)

    def fits(self, unet: UNet) -> bool:
        pairs = zip(self.inputs, unet.inputs, strict=True)
        return self.channels == unet.channels and all(own in (None, theirs) for own, theirs in pairs)

    @property
    def inputs(self) -> tuple[int, int | None, int | None]:
        return self.latent_channels, self.context, self.vector

    @property
    def family(self) -> str:
        if self.vector == 2560:
            return "SDXL refiner"
        if self.vector is not None and self.context != 1024:
            return "SDXL"
        return "SD2" if self.context == 1024 else "SD1.5"

    @property
    def label(self) -> str:
        return {0: "ControlNet", 8: "ProMax union ControlNet"}.get(self.tasks, "union ControlNet")

    @property
    def ports(self) -> Ports:
        last = len(self.channels) - 1
        return {"input": [], "middle": [last], "output": range(last)}

    @property
    def resolutions(self) -> tuple[tuple[str, int], ...]:
        return (*((f"1/{8 << i}", len(level) + 1) for i, level in enumerate(self.depths)), ("middle", 1))

    @property
    def channels(self) -> tuple[int, ...]:
        """The width of each residual."""
        entering = (self.widths[0], *self.widths)
        skips = [[entering[i]] + [self.widths[i]] * len(level) for i, level in enumerate(self.depths)]
        return (*(width for level in skips for width in level), self.widths[-1])


class ControlNet(Network):
    config: ControlNetConfig

    def __init__(self, config: ControlNetConfig, layers: Layers = PLAIN) -> None:
        super().__init__()
        self.config = config
        width = config.widths[0]
        embedding = width * 4

        def transformer(channels: int, depth: int) -> Transformer:
            heads = config.heads or channels // 64
            return Transformer(layers, channels, config.context or 0, heads, depth, config.linear_projections)

        self.time_embed = layers.mlp(width, embedding)
        if config.vector:
            self.label_emb = nn.Sequential(layers.mlp(config.vector, embedding))

        self.input_hint_block = nn.Sequential()
        for i, (inputs, outputs) in enumerate(pairwise((config.hint_channels, *HINT_WIDTHS))):
            self.input_hint_block.append(layers.conv(inputs, outputs, 3, stride=2 if i in (2, 4, 6) else 1))
            self.input_hint_block.append(nn.SiLU(True))
        self.input_hint_block.append(layers.conv(HINT_WIDTHS[-1], width, 3))

        stages: list[list[nn.Module]] = [[layers.conv(config.latent_channels, width, 3)]]
        for level, (outputs, depths) in enumerate(zip(config.widths, config.depths, strict=True)):
            if level:
                stages.append([Downsample(layers, width)])
            for depth in depths:
                stages.append([ResBlock(layers, width, outputs, embedding)])
                if depth:
                    stages[-1].append(transformer(outputs, depth))
                width = outputs
        self.input_blocks = nn.ModuleList(nn.Sequential(*stage) for stage in stages)

        self.middle_block = nn.Sequential(ResBlock(layers, width, width, embedding))
        if config.middle_depth is not None:
            self.middle_block.append(transformer(width, config.middle_depth))
            self.middle_block.append(ResBlock(layers, width, width, embedding))

        self.zero_convs = nn.ModuleList(nn.Sequential(layers.conv(c, c, 1)) for c in config.channels[:-1])
        self.middle_block_out = nn.Sequential(layers.conv(width, width, 1))

        if config.tasks:
            self.task_embedding = nn.Parameter(zeros(config.tasks, config.widths[0], dtype=layers.dtype))
            self.transformer_layes = nn.Sequential(TaskBlock(layers, config.widths[0]))  # spelt as in the files
            self.spatial_ch_projs = layers.linear(config.widths[0], config.widths[0])
            self.control_add_embedding = TaskSetEmbedding(layers, config.tasks, embedding)

    def _stages(self, depth: int | None) -> Iterator[tuple[nn.Module, nn.Module]]:
        blocks, outputs = [*self.input_blocks, self.middle_block], [*self.zero_convs, self.middle_block_out]
        return islice(zip(blocks, outputs, strict=True), depth)

    def encode_hint(self, hint: Tensor, task: int | None = None) -> Tensor:
        """Features at the latent's size. On a union model, those of several tasks add up."""
        features = self.input_hint_block(hint)
        if task is None:
            return features
        token = features.mean((2, 3)) + self.task_embedding[task].to(features)
        return features + self.spatial_ch_projs(self.transformer_layes(token))[:, :, None, None]

    def encode_text(self, context: Tensor, depth: int | None = None) -> Text:
        """The keys and values of each cross-attention in the first `depth` stages."""
        layers = (layer for stage, _ in self._stages(depth) for layer in stage.children())
        return [layer.project(context) for layer in layers if isinstance(layer, Transformer)]

    def embed(self, timestep: Tensor, like: Tensor, y: Tensor | None = None, tasks: tuple[int, ...] = ()) -> Tensor:
        embedding = self.time_embed(sinusoids(timestep, self.config.widths[0]).to(like.dtype))
        if self.config.tasks:
            embedding = embedding + self.control_add_embedding(tasks, like)
        return embedding + self.label_emb(y) if self.config.vector else embedding

    def step(
        self,
        x: Tensor,
        embedding: Tensor,
        hint: Tensor,
        text: Iterable[list[KeysValues]],
        wanted: tuple[bool, ...] | None = None,
        fork: Tensor | None = None,
    ) -> list[Tensor | None]:
        """The residuals, shallowest first; those not `wanted` are None, and nothing below the last wanted one runs.

        Rows that differ only in their text are passed once: `fork` gives the row of `x` for each row of `text`.
        """
        wanted = wanted or (True,) * len(self.config.channels)
        residuals: list[Tensor | None] = [None] * len(wanted)
        texts = iter(text)
        for i, (stage, output) in enumerate(self._stages(depth_of(wanted))):
            for layer in stage.children():
                if isinstance(layer, ResBlock):
                    x = layer(x, embedding)
                elif not isinstance(layer, Transformer):
                    x = layer(x) if i else layer(x) + hint
                elif own_text := next(texts):
                    x, embedding, fork = layer(x, own_text, fork), take(embedding, fork), None
                else:
                    x = layer(x, [], None)
            if wanted[i]:
                residuals[i] = take(output(x), fork)
        return residuals

    def forward(
        self, x: Tensor, timestep: Tensor, hint: Tensor, context: Tensor, y: Tensor | None = None
    ) -> list[Tensor | None]:
        return self.step(x, self.embed(timestep, x, y), self.encode_hint(hint), self.encode_text(context))


def depth_of(wanted: tuple[bool, ...]) -> int:
    return max(i + 1 for i, on in enumerate(wanted) if on)
