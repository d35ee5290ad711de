"""Both stages of training on a user's annotated corpus, from the index to one model file."""

import hashlib
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from signlookup.annotations.tokens import Token
from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.progress import OnProgress, silent
from signlookup.core.tables import make_table
from signlookup.core.text import normalize_name
from signlookup.evaluation.reference import read_reference
from signlookup.evaluation.report import OTHER_SIGNER, Evaluation
from signlookup.formats.footage_files import has_changed
from signlookup.formats.outputs import check_outputs, corpus_files
from signlookup.models.torch_files import choose_device
from signlookup.models.transformer import SpotterConfig, paper_config
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.rank import Ranker, TransformerScorer
from signlookup.training.dataset import (
    Dataset,
    LabelledClip,
    at_most,
    choose_queries,
    gather,
    imported_tokens,
)
from signlookup.training.extractor_fit import trainee
from signlookup.training.modules import Spotter
from signlookup.training.samples import NO_PAIRS, Encoded
from signlookup.training.spotter_fit import PaperFit, SpotterFit, calibrate
from signlookup.training.stages import Journal, Outcome, Trainer, run_stage
from signlookup.weight_files import write_parts

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

# Scoring costs queries times footage, and validation is repeated.
VALIDATION_SECONDS, VALIDATION_QUERIES = 10 * 60, 150
TEST_SECONDS, TEST_QUERIES = 60 * 60, 300
QUERIES_PER_GLOSS = 3

FINE_RATE = 1e-3


@dataclass(frozen=True)
class TrainingPlan:
    """Steps left as None grow with the number of signs, and 0 skips a stage.

    `paper` trains the paper's Transformer in the paper's way, in place of the small one.
    """

    extractor_steps: int | None = None
    transformer_steps: int | None = None
    paper: bool = False
    seed: int = 0


@dataclass(frozen=True)
class TrainingResult:
    """This holds the test signs' scores `before` training and `after` it, with the new `model`."""

    model: Path
    before: Evaluation
    after: Evaluation
    extractor: Outcome | None
    transformer: Outcome | None

    def as_dict(self) -> dict[str, Any]:
        """Give every figure, as `signlookup train` does in JSON."""
        return {"current": self.before.as_dict(), "trained": self.after.as_dict()}

    def to_dataframe(self) -> "pd.DataFrame":
        """Make a row for each of the main figures, with the current model and the trained one."""
        before, after = self.before.figures(), self.after.figures()
        rows: list[tuple[object, ...]] = [
            (name, before[name], after[name]) for name in ("mAP", "top5")
        ]
        if len(self.before.scores) > 2:
            others = (side.figures(OTHER_SIGNER)["mAP"] for side in (self.before, self.after))
            rows.append(("mAP, other signer", *others))
        for part, where in (("windows", "balanced windows"), ("whole", "whole stretches")):
            for name in ("Acc", "F1@25", "F1@50") if before[part] and after[part] else ():
                rows.append((f"{name}, {where}", before[part][name], after[part][name]))
        return make_table({"figure": str, "current": float, "trained": float}, rows)


def check_model_path(index: OpenIndex, output: Path, overwrite: bool) -> None:
    if output.suffix.lower() != ".safetensors":
        raise BadFileError(output, "a model's name ends in .safetensors")
    check_outputs([output], overwrite=overwrite, inputs=corpus_files(index.store))


def train_spotter(
    index: OpenIndex,
    annotations: Sequence[Path],
    test: Sequence[Path],
    tiers: Sequence[str] | None,
    verdicts: bool,
    output: Path,
    plan: TrainingPlan,
    overwrite: bool,
    progress: OnProgress,
) -> TrainingResult:
    """Gather a dataset from annotation files or the imported glosses, and run both stages on it."""
    index.reencode(progress)
    if annotations:
        tokens = read_reference(index, annotations, tiers=tiers)[0]
    else:
        tokens = imported_tokens(index.store)
    tested = read_reference(index, test, tiers=tiers)[0] if test else []
    dataset = gather(index, tokens, tested, verdicts=verdicts, seed=plan.seed)
    log.info("%s", dataset.split.description)
    return run_stages(index, dataset, output, plan, overwrite=overwrite, progress=progress)


def run_stages(
    index: OpenIndex,
    dataset: Dataset,
    output: Path,
    plan: TrainingPlan | None = None,
    *,
    overwrite: bool = False,
    progress: OnProgress = silent,
) -> TrainingResult:
    """Write the best model by validation to `output`. The index is only read.

    After an interruption, the same call carries on from `OUTPUT.resume`.
    """
    plan, split = plan or TrainingPlan(), dataset.split
    check_model_path(index, output, overwrite)
    _check_inputs(index, dataset, plan)
    validation = _exam(dataset, split.validation, VALIDATION_SECONDS, VALIDATION_QUERIES, plan)
    test = _exam(dataset, split.test, TEST_SECONDS, TEST_QUERIES, plan)
    index.reencode(progress)
    current, ranker = Encoded(index.store, index.extractor, progress), index.ranker()
    output.parent.mkdir(parents=True, exist_ok=True)
    inputs = _fingerprint(dataset, plan, current.extractor.spec, ranker.model)
    journal = Journal(output.with_name(output.name + ".resume"), inputs)
    stage = partial(run_stage, journal=journal, progress=progress)

    def validate(encoded: Encoded, ranker: Ranker) -> float:
        return float(encoded.report(*validation, ranker).figures()["mAP"])

    learner, encoded, first = trainee(current.extractor, dataset.samples), current, None
    if plan.extractor_steps != 0:
        first = stage(
            "extractor",
            learner.network,
            partial(learner.fit, plan.extractor_steps, plan.seed),
            lambda: validate(Encoded(index.store, learner.extractor(), progress), ranker),
            partial(validate, current, ranker),
        )
        if first.step:
            encoded = Encoded(index.store, learner.extractor(), progress)

    known = ranker.scorer if isinstance(ranker.scorer, TransformerScorer) else None
    spotter, second = None if known is None else Spotter.copy_of(known), None
    if plan.transformer_steps != 0:
        fresh = known is None or (plan.paper and known.config.similarities)
        student = _new_spotter(encoded, plan, index.device) if fresh or spotter is None else spotter
        second = stage(
            "Transformer",
            student,
            partial(_spotter_fit, student, encoded, dataset, plan, fresh),
            lambda: validate(encoded, student.ranker()),
            lambda: first.best if first else validate(encoded, ranker),
            must_train=plan.paper and fresh,
        )
        if second.step:
            spotter = student
    changed = any(outcome and outcome.step for outcome in (first, second))
    if spotter is not None and changed:
        _recalibrate(spotter, encoded, dataset, validation[0], plan.seed)

    parts = learner.parts()
    if spotter is not None:
        parts["spotter"] = spotter.part(encoded.extractor.spec)
    before = after = current.report(*test, ranker)
    if changed:
        final = ranker if spotter is None else spotter.ranker()
        after = encoded.report(*test, final)
    check_model_path(index, output, overwrite)  # Hours may have passed.
    base = current.extractor.spec.weights_hash, ranker.model
    write_parts(output, parts, data=dataset.counts(), base=base)
    journal.path.unlink()
    return TrainingResult(output, before, after, first, second)


def _check_inputs(index: OpenIndex, dataset: Dataset, plan: TrainingPlan) -> None:
    """What would otherwise come to light after stage one, or never."""
    if plan.transformer_steps == 0 and (plan.paper or plan.extractor_steps == 0):
        raise SignlookupError("nothing is left to train with 0 Transformer steps")
    split = dataset.split
    shown = Counter(sample.gloss for sample in dataset.samples)
    if plan.transformer_steps != 0 and all(shown[normalize_name(t.gloss)] < 2 for t in split.train):
        raise SignlookupError(NO_PAIRS)
    if index.extractor.needs_video:
        tokens = *split.train, *split.validation, *split.test, *dataset.accepted
        for video in {token.track.video.id: token.track.video for token in tokens}.values():
            if not video.path.is_file() or has_changed(video):
                raise BadFileError(video.path, "is missing or changed; run `signlookup index`")


def _exam(
    dataset: Dataset, tokens: Sequence[Token], seconds: float, limit: int, plan: TrainingPlan
) -> tuple[list[Token], list[LabelledClip]]:
    """Held-out signs, and queries for them from the training material."""
    tokens = at_most(tokens, seconds, plan.seed)
    glosses = {token.gloss for token in tokens}
    queries = choose_queries(dataset.samples, glosses, QUERIES_PER_GLOSS, limit, plan.seed)
    if not queries:
        raise SignlookupError(
            "no held-out gloss is among the training signs, so a model could not be judged; "
            "annotate more, or give `dictionary=`"
        )
    return tokens, queries


def _new_spotter(encoded: Encoded, plan: TrainingPlan, device: str | None) -> Spotter:
    dim = encoded.extractor.dim
    config = SpotterConfig(getattr(encoded.extractor, "groups", (dim,)))
    with torch.random.fork_rng([]):
        torch.manual_seed(plan.seed)
        spotter = Spotter(paper_config(dim) if plan.paper else config)
    return spotter.to(choose_device(device)).eval()


def _spotter_fit(
    spotter: Spotter, encoded: Encoded, dataset: Dataset, plan: TrainingPlan, fresh: bool
) -> Trainer:
    lessons, signs = encoded.lessons(dataset, plan.seed), len(dataset.samples)
    if not spotter.config.similarities:
        steps = plan.transformer_steps or min(max(5 * signs, 1000), 200_000)
        return PaperFit(spotter, lessons, steps=steps, seed=plan.seed)
    steps = plan.transformer_steps or min(max(signs // 8, 60), 5000) * (4 if fresh else 1)
    if not encoded.is_indexed:
        spotter.background.zero_()  # It holds the old extractor's frames; the fit draws new ones.
    if fresh:
        return SpotterFit(spotter, lessons, steps=steps, seed=plan.seed)
    return SpotterFit(spotter, lessons, steps=steps, rate=FINE_RATE, seed=plan.seed)


def _recalibrate(
    spotter: Spotter, encoded: Encoded, dataset: Dataset, tokens: Sequence[Token], seed: int
) -> None:
    """With queries for any recurring gloss: asking only for those present would inflate scores."""
    shown = Counter(sample.gloss for sample in dataset.samples)
    recurring = [gloss for gloss, count in shown.items() if count > 1] or list(shown)
    queries = choose_queries(dataset.samples, recurring, 1, VALIDATION_QUERIES, seed)
    lesson = encoded.lesson(tokens, [])
    lesson.queries = [replace(encoded.query(sample), source=None) for sample in queries]
    lesson.chances = np.full(len(queries), 1 / len(queries))
    calibrate(spotter, [lesson], len(queries), seed)


def _fingerprint(dataset: Dataset, *choices: object) -> str:
    split = dataset.split
    parts = split.train, split.validation, split.test, dataset.accepted, dataset.rejected
    tokens = [[(t.track.key, t.start, t.end, t.gloss) for t in part] for part in parts]
    samples = [(s.gloss, s.track.first_frame, s.track.end_frame) for s in dataset.samples]
    return hashlib.sha256(repr((choices, tokens, samples)).encode()).hexdigest()
