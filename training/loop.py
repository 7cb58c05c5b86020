"""The optimisation loop, and all the state that it needs to go on from where it stopped."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from ..errors import ReinsError

# One step's batch in parts, each computed when it is called. All its randomness comes from the generator.
Parts = Callable[[torch.Generator], Sequence[Callable[[], Tensor]]]


@dataclass(frozen=True)
class Plan:
    steps: int
    learning_rate: float
    seed: int = 0
    warmup: int = 0
    # The share of the learning rate that is left at the end of a cosine decay; 1 keeps it constant.
    final_rate: float = 1.0
    precision: torch.dtype = torch.float32

    def rate(self, step: int) -> float:
        decay = self.final_rate + (1 - self.final_rate) * (1 + math.cos(math.pi * step / self.steps)) / 2
        return self.learning_rate * decay * min(1, (step + 1) / (self.warmup + 1))


class Loop:
    def __init__(self, network: nn.Module, plan: Plan) -> None:
        self.network, self.plan = network, plan
        self.device = next(network.parameters()).device
        # What the parts call. Under torchrun it averages the gradients over the processes.
        self.shared: nn.Module = network
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            self.shared = DistributedDataParallel(network, gradient_as_bucket_view=True)
        self.optimizer = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.99), weight_decay=0.01, fused=True)
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=plan.precision == torch.float16)
        self.random = torch.Generator().manual_seed(plan.seed).get_state()  # as it was after the last whole step
        self.losses: list[float] = []

    def _gradients(self, parts: Sequence[Callable[[], Tensor]]) -> float:
        total, precision = torch.zeros((), device=self.device), self.plan.precision
        for part in parts:
            last = part is parts[-1]
            with (
                self.shared.no_sync()
                if isinstance(self.shared, DistributedDataParallel) and not last
                else nullcontext()
            ):
                with torch.autocast(self.device.type, precision) if precision != torch.float32 else nullcontext():
                    loss = part() / len(parts)
                self.scaler.scale(loss).backward()
            total += loss.detach()
        if self.shared is not self.network:
            torch.distributed.all_reduce(total)
            total /= torch.distributed.get_world_size()
        return total.item()

    def steps(self, parts: Parts) -> Iterator[float]:
        """Take the rest of the plan's steps, and yield each one's loss."""
        while len(self.losses) < self.plan.steps:
            generator = torch.Generator().set_state(self.random)
            self.optimizer.param_groups[0]["lr"] = self.plan.rate(len(self.losses))
            loss = self._gradients(parts(generator))
            if not math.isfinite(loss):
                raise ReinsError(
                    f"The loss became {loss} at step {len(self.losses) + 1}. "
                    "Lower `learning_rate`, or use bf16 or fp32."
                )
            self.scaler.unscale_(self.optimizer)
            nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
            self.scaler.step(self.optimizer)
            self.scaler.update()
            self.optimizer.zero_grad()
            self.random = generator.get_state()
            self.losses.append(loss)
            yield loss

    def state(self) -> dict[str, Tensor]:
        state = {"random": self.random, "losses": torch.tensor(self.losses, dtype=torch.float64)}
        state |= {f"scaler.{k}": torch.tensor(v, dtype=torch.float64) for k, v in self.scaler.state_dict().items()}
        for name, parameter in self.network.named_parameters():
            state[f"weights.{name}"] = parameter.detach()
            state |= {f"{key}.{name}": value for key, value in self.optimizer.state.get(parameter, {}).items()}
        return state

    def restore(self, state: dict[str, Tensor]) -> None:
        self.random, self.losses = state["random"].clone(), state["losses"].tolist()
        self.scaler.load_state_dict({k: type(v)(state[f"scaler.{k}"]) for k, v in self.scaler.state_dict().items()})
        for name, parameter in self.network.named_parameters():
            parameter.data.copy_(state[f"weights.{name}"])
            for key in ("step", "exp_avg", "exp_avg_sq") if f"step.{name}" in state else ():
                self.optimizer.state[parameter][key] = state[f"{key}.{name}"].to(self.device, copy=True)
