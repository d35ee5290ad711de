"""Muon for weight matrices and AdamW for the rest, which makes the most of few steps on a CPU."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps towards the nearest orthogonal matrix.

    torch.optim.Muon does this in bfloat16, which most CPUs only emulate.
    """
    tall = matrix.shape[0] > matrix.shape[1]
    x = matrix.T if tall else matrix
    x = x / (x.norm() + 1e-7)
    for _ in range(4):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if tall else x


class Optimiser:
    """`others` are parameters outside `model`, such as class prototypes, that AdamW moves."""

    def __init__(
        self, model: nn.Module, others: Iterable[Tensor] = (), *, decay: float = 0.05
    ) -> None:
        def is_matrix(parameter: Tensor) -> bool:
            return parameter.ndim == 2 and min(parameter.shape) >= 16

        self.matrices = [p for p in model.parameters() if is_matrix(p)]
        self.momenta = [torch.zeros_like(p) for p in self.matrices]
        rest = [p for p in model.parameters() if not is_matrix(p)]
        self.adam = torch.optim.AdamW([*rest, *others], weight_decay=0.0, fused=True)
        self.decay = decay

    def step(self, loss: Tensor, rate: float) -> None:
        loss.backward()
        self.adam.param_groups[0]["lr"] = rate
        self.adam.step()
        self.adam.zero_grad()
        with torch.no_grad():
            for matrix, momentum in zip(self.matrices, self.momenta, strict=True):
                if matrix.grad is None:
                    continue
                momentum.lerp_(matrix.grad, 0.1)
                update = _orthogonalise(matrix.grad.lerp(momentum, 0.9))
                matrix.mul_(1 - rate * self.decay)
                matrix.add_(update, alpha=-rate * 0.2 * max(matrix.shape) ** 0.5)
                matrix.grad = None

    def state_dict(self) -> dict[str, Any]:
        return {"momenta": self.momenta, "adam": self.adam.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.momenta = [m.to(p) for m, p in zip(state["momenta"], self.matrices, strict=True)]
        self.adam.load_state_dict(state["adam"])


def schedule(step: int, steps: int) -> float:
    """A short warm-up, then a straight line down to nothing."""
    return min((step + 1) / (0.03 * steps + 1), 1 - step / steps)


@contextmanager
def training_step(network: nn.Module, seed: int, step: int) -> Iterator[np.random.Generator]:
    """Dropout is on, and all chance depends on the step's number, so a run can resume anywhere."""
    rng = np.random.default_rng([seed, step])
    with torch.random.fork_rng([]):
        torch.manual_seed(rng.integers(2**32))
        network.train()
        try:
            yield rng
        finally:
            network.eval()
