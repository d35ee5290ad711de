"""This module runs one stage of training, keeps its best state, and resumes it if interrupted."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from signlookup.core.errors import BadFileError
from signlookup.core.progress import OnProgress, Progress
from signlookup.training.optimiser import Trainer
from signlookup_index.files import atomic_write

log = logging.getLogger(__name__)

SAVE_SECONDS = 60.0
"""The state of a stage is saved this often, and after each validation."""

CHECKS, MIN_CHECK_STEPS = 5, 20
"""A stage is validated so many times, but at least so many steps apart."""


@dataclass(frozen=True)
class Outcome:
    """This holds a stage's validation mAP at the `start` and at the `best` step, which was kept.

    `step` is the number of that step, and 0 if nothing beat the starting model.
    """

    start: float
    best: float
    step: int


class Checkpoint:
    """A checkpoint holds the state of each stage, in a file that lasts until the run has finished.

    `inputs` is a hash of the run's data and options. A file from other inputs is refused.
    """

    def __init__(self, path: Path, inputs: str) -> None:
        self.path, self.inputs = path, inputs
        self.stages: dict[str, dict[str, Any]] = {}
        if not path.exists():
            self.save()  # A folder that cannot be written to should cost no training.
            return
        try:
            saved = torch.load(path, map_location="cpu", weights_only=True)
            same, self.stages = saved["inputs"] == inputs, saved["stages"]
        except Exception as error:  # damaged bytes make the unpickler raise almost anything
            raise BadFileError(path, "is not a run that can be resumed; move it away") from error
        if self.stages and not same:
            raise BadFileError(
                path,
                "holds an interrupted run with other annotations, options or weights; repeat that "
                "command, delete this file, or choose another `output=`",
            )

    def save(self) -> None:
        with atomic_write(self.path) as file:
            torch.save({"inputs": self.inputs, "stages": self.stages}, file)


def run_stage(
    name: str,
    network: nn.Module,
    make_trainer: Callable[[], Trainer],
    score: Callable[[], float],
    baseline_score: Callable[[], float],
    *,
    must_train: bool = False,
    checkpoint: Checkpoint,
    progress: OnProgress,
) -> Outcome:
    """Train a network, validating as it goes, and leave it in its best state.

    `score` validates the network as it is, and `baseline_score` the model that it has to beat. With
    `must_train`, a trained state is kept even if the baseline is better.
    """
    state = checkpoint.stages.get(name)
    if state is None:
        baseline = baseline_score()
        log.info("%s: validation mAP %.3f at the start", name, baseline)
        best = {
            "score": -1.0 if must_train else baseline,
            "step": 0,
            "network": {} if must_train else _copy_state(network),
        }
        state = checkpoint.stages[name] = {"start": baseline, "best": best, "finished": False}

    def check(step: int, loss: float) -> None:
        reached = score()
        log.info("%s: step %d, loss %.3f, validation mAP %.3f", name, step, loss, reached)
        if reached > state["best"]["score"]:
            state["best"] = {"score": reached, "step": step, "network": _copy_state(network)}

    _train(name, network, make_trainer, check, checkpoint, progress)
    return Outcome(state["start"], state["best"]["score"], state["best"]["step"])


def run_steps(
    name: str,
    network: nn.Module,
    make_trainer: Callable[[], Trainer],
    *,
    checkpoint: Checkpoint,
    progress: OnProgress,
) -> None:
    """Train a network with no validation, and leave it in its last state."""
    state = checkpoint.stages.setdefault(name, {"finished": False})

    def check(step: int, loss: float) -> None:
        log.info("%s: step %d, loss %.3f", name, step, loss)
        state["best"] = {"network": _copy_state(network)}

    _train(name, network, make_trainer, check, checkpoint, progress)


def _train(
    name: str,
    network: nn.Module,
    make_trainer: Callable[[], Trainer],
    check: Callable[[int, float], None],
    checkpoint: Checkpoint,
    progress: OnProgress,
) -> None:
    """Make the steps that a stage has left, and load the state that `check` has kept as best."""
    state = checkpoint.stages[name]
    if not state["finished"]:
        trainer = make_trainer()
        prototypes = torch.empty(0) if trainer.prototypes is None else trainer.prototypes
        if latest := state.get("latest"):
            log.info("%s: carrying on from step %d", name, latest["step"])
            network.load_state_dict(latest["network"])
            trainer.optimiser.load_state_dict(latest["optimiser"])
            prototypes.data.copy_(latest["prototypes"])
        every, saved_at = max(-(-trainer.steps // CHECKS), MIN_CHECK_STEPS), time.monotonic()
        for step, loss in trainer.run(latest["step"] if latest else 0):
            if checked := step % every == 0 or step == trainer.steps:
                check(step, loss)
            if checked or time.monotonic() - saved_at > SAVE_SECONDS:
                state["latest"] = {
                    "step": step,
                    "network": network.state_dict(),
                    "optimiser": trainer.optimiser.state_dict(),
                    "prototypes": prototypes.data,
                }
                checkpoint.save()
                saved_at = time.monotonic()
            progress(Progress(name, step, trainer.steps))
        state.update(finished=True, latest=None)
        checkpoint.save()
    network.load_state_dict(state["best"]["network"])


def _copy_state(network: nn.Module) -> dict[str, Tensor]:
    return {name: tensor.to("cpu", copy=True) for name, tensor in network.state_dict().items()}
