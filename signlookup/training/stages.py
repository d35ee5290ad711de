"""Running one stage of training: validate as it goes, keep the best, survive an interruption."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from signlookup.core.errors import BadFileError
from signlookup.core.progress import OnProgress, Progress
from signlookup_index.files import replacing

log = logging.getLogger(__name__)

SAVE_SECONDS = 60.0
CHECKS, MIN_CHECK_STEPS = 5, 20


class Trainer(Protocol):
    """A training loop. One that trains a classifier beside the network has `prototypes`."""

    steps: int
    optimiser: Any

    def run(self, first_step: int = 0) -> Iterator[tuple[int, float]]: ...


@dataclass(frozen=True)
class Outcome:
    """Validation mAP at the start and of the step that was kept; step 0 is the starting model."""

    start: float
    best: float
    step: int


class Journal:
    """The state of each stage, in a file that lasts until the run has finished."""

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
        with replacing(self.path) as file:
            torch.save({"inputs": self.inputs, "stages": self.stages}, file)


def run_stage(
    name: str,
    network: nn.Module,
    make_fit: Callable[[], Trainer],
    score: Callable[[], float],
    start: Callable[[], float],
    *,
    must_train: bool = False,
    journal: Journal,
    progress: OnProgress,
) -> Outcome:
    """Leaves the best state in `network`. `score` validates it, and `start` its rival.

    With `must_train`, a trained state is kept even if the rival is better.
    """
    state = journal.stages.get(name)
    if state is None:
        rival = start()
        log.info("%s: validation mAP %.3f at the start", name, rival)
        best = {"score": -1.0 if must_train else rival, "step": 0, "network": _copy(network)}
        state = journal.stages[name] = {"start": rival, "best": best, "finished": False}
    if not state["finished"]:
        fit = make_fit()
        prototypes = getattr(fit, "prototypes", torch.empty(0))
        if latest := state.get("latest"):
            log.info("%s: carrying on from step %d", name, latest["step"])
            network.load_state_dict(latest["network"])
            fit.optimiser.load_state_dict(latest["optimiser"])
            prototypes.data.copy_(latest["prototypes"])
        every, saved_at = max(-(-fit.steps // CHECKS), MIN_CHECK_STEPS), time.monotonic()
        for step, loss in fit.run(latest["step"] if latest else 0):
            if checked := step % every == 0 or step == fit.steps:
                found = score()
                log.info("%s: step %d, loss %.3f, validation mAP %.3f", name, step, loss, found)
                if found > state["best"]["score"]:
                    state["best"] = {"score": found, "step": step, "network": _copy(network)}
            if checked or time.monotonic() - saved_at > SAVE_SECONDS:
                state["latest"] = {
                    "step": step,
                    "network": network.state_dict(),
                    "optimiser": fit.optimiser.state_dict(),
                    "prototypes": prototypes.data,
                }
                journal.save()
                saved_at = time.monotonic()
            progress(Progress(name, step, fit.steps))
        state.update(finished=True, latest=None)
        journal.save()
    network.load_state_dict(state["best"]["network"])
    return Outcome(state["start"], state["best"]["score"], state["best"]["step"])


def _copy(network: nn.Module) -> dict[str, Tensor]:
    return {name: tensor.to("cpu", copy=True) for name, tensor in network.state_dict().items()}
