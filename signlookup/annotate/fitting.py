"""The training loop of the two small networks."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from signlookup.training.optimiser import schedule


def fit_network(
    build: Callable[[], nn.Module],
    batch: Callable[[], tuple[np.ndarray, np.ndarray]],
    steps: int,
    class_weights: np.ndarray | None = None,
) -> nn.Module:
    """`batch` gives inputs and classes. The result is repeatable."""
    weights = None if class_weights is None else torch.tensor(class_weights, dtype=torch.float32)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = build()
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
        for step in range(steps):
            inputs, classes = map(torch.from_numpy, batch())
            loss = F.cross_entropy(network(inputs).flatten(0, -2), classes.flatten(), weights)
            optimiser.param_groups[0]["lr"] = 3e-3 * schedule(step, steps)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
    return network.eval()


@torch.inference_mode()
def probabilities(network: nn.Module, inputs: np.ndarray) -> np.ndarray:
    return network(torch.from_numpy(inputs)).softmax(-1).numpy()
