"""This module holds the optimiser, the learning-rate schedule and the training loop."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Take Newton-Schulz steps towards the nearest orthogonal matrix.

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
    """This optimiser uses Muon for weight matrices and AdamW for the rest.

    That makes the most of few steps on a CPU. AdamW also moves any class `prototypes`, and weight
    `decay` applies to the matrices only.
    """

    def __init__(self, model: nn.Module, prototypes: Tensor | None, decay: float) -> None:
        def is_matrix(parameter: Tensor) -> bool:
            return parameter.ndim == 2 and min(parameter.shape) >= 16

        self.matrices = [p for p in model.parameters() if is_matrix(p)]
        self.momenta = [torch.zeros_like(p) for p in self.matrices]
        rest: list[Tensor] = [p for p in model.parameters() if not is_matrix(p)]
        if prototypes is not None:
            rest.append(prototypes)
        self.adam = torch.optim.AdamW(rest, weight_decay=0.0, fused=True)
        self.decay = decay

    def step(self, loss: Tensor, rate: float) -> None:
        """Backpropagate the loss, and update the parameters at this learning rate."""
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
    """Give the share of the learning rate for a step: a short warm-up, then linear decay to 0."""
    return min((step + 1) / (0.03 * steps + 1), 1 - step / steps)


@dataclass(frozen=True, eq=False)
class Trainer:
    """A trainer is a training loop that can be resumed at any step.

    `update` makes one step, given its random generator and the `schedule`'s share of the learning
    rate, and returns the loss. `prototypes` are those of any classifier trained with the network.
    """

    update: Callable[[np.random.Generator, float], float]
    optimiser: Any
    steps: int
    seed: int
    prototypes: Tensor | None = None

    def run(self, first_step: int = 0) -> Iterator[tuple[int, float]]:
        """Train, yielding each finished step and its loss. A step depends only on its number."""
        for step in range(first_step, self.steps):
            rng = np.random.default_rng([self.seed, step])
            yield step + 1, self.update(rng, schedule(step, self.steps))


def training_loss(
    network: nn.Module,
    batch_loss: Callable[[np.random.Generator], Tensor],
    rng: np.random.Generator,
) -> Tensor:
    """Compute a batch's loss with dropout on, which is seeded from `rng`."""
    with torch.random.fork_rng([]):
        torch.manual_seed(rng.integers(2**32))
        network.train()
        try:
            return batch_loss(rng)
        finally:
            network.eval()


def muon_trainer(
    network: nn.Module,
    batch_loss: Callable[[np.random.Generator], Tensor],
    *,
    steps: int,
    rate: float,
    decay: float,
    seed: int,
    prototypes: Tensor | None = None,
) -> Trainer:
    """Make a trainer that minimises `batch_loss` with `Optimiser`, with seeded dropout on."""
    optimiser = Optimiser(network, prototypes, decay)

    def update(rng: np.random.Generator, rate_share: float) -> float:
        loss = training_loss(network, batch_loss, rng)
        optimiser.step(loss, rate * rate_share)
        return loss.item()

    return Trainer(update, optimiser, steps, seed, prototypes)
