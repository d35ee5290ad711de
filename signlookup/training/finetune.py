"""This module fine-tunes the extractor and then the Transformer on a user's annotated corpus."""

import hashlib
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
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
    build_dataset,
    choose_queries,
    imported_tokens,
    subsample_tokens,
)
from signlookup.training.extractor_fit import trainable_copy
from signlookup.training.modules import Spotter
from signlookup.training.optimiser import Trainer
from signlookup.training.samples import NO_PAIRS, EncodedCorpus
from signlookup.training.spotter_fit import RATE, calibrate, paper_trainer, spotter_trainer
from signlookup.training.stages import Checkpoint, Outcome, run_stage
from signlookup.weight_files import write_parts

log = logging.getLogger(__name__)

# Scoring costs queries times footage, and validation is repeated.
VALIDATION_SECONDS, VALIDATION_QUERIES = 10 * 60, 150
TEST_SECONDS, TEST_QUERIES = 60 * 60, 300
QUERIES_PER_GLOSS = 3

FINE_RATE = 1e-3
"""A Transformer that is trained already learns at this rate."""


@dataclass(frozen=True)
class TrainingPlan:
    """A training plan says how long each of the two stages trains, and from which seed.

    Steps left as None grow with the number of signs, and 0 skips a stage. `paper` trains the
    paper's Transformer in the paper's way, in place of the small one.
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

    def to_dataframe(self) -> pd.DataFrame:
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
    """Raise an error unless a model file may be written to `output`."""
    if output.suffix.lower() != ".safetensors":
        raise BadFileError(output, "a model's name ends in .safetensors")
    check_outputs([output], overwrite=overwrite, inputs=corpus_files(index.store))


def read_training_tokens(
    index: OpenIndex,
    annotations: Sequence[Path],
    test: Sequence[Path],
    tiers: Sequence[str] | None,
    progress: OnProgress,
) -> tuple[Sequence[Token], Sequence[Token]]:
    """Read the tokens to learn from, by default the imported ones, and those to test on."""
    index.reencode(progress)
    if annotations:
        tokens = read_reference(index, annotations, tiers=tiers)[0]
    else:
        tokens = imported_tokens(index.store)
    return tokens, read_reference(index, test, tiers=tiers)[0] if test else []


def train_spotter(
    index: OpenIndex,
    tokens: Sequence[Token],
    tested: Sequence[Token],
    verdicts: bool,
    output: Path,
    plan: TrainingPlan,
    overwrite: bool,
    progress: OnProgress,
) -> TrainingResult:
    """Gather a dataset from some tokens and the dictionary, and run both stages on it."""
    dataset = build_dataset(index, tokens, tested, verdicts=verdicts, seed=plan.seed)
    log.info("%s", dataset.split.description)
    return run_stages(index, dataset, output, plan, overwrite=overwrite, progress=progress)


def run_stages(
    index: OpenIndex,
    dataset: Dataset,
    output: Path,
    plan: TrainingPlan,
    *,
    overwrite: bool = False,
    progress: OnProgress = silent,
) -> TrainingResult:
    """Run both stages, and write the model that validates best to `output`.

    The index is only read. After an interruption, the same call carries on from `OUTPUT.resume`.
    """
    split = dataset.split
    check_model_path(index, output, overwrite)
    _check_inputs(index, dataset, plan)
    validation = _evaluation_set(
        dataset, split.validation, VALIDATION_SECONDS, VALIDATION_QUERIES, plan
    )
    test = _evaluation_set(dataset, split.test, TEST_SECONDS, TEST_QUERIES, plan)
    index.reencode(progress)
    current, ranker = EncodedCorpus(index.store, index.extractor, progress), index.ranker()
    output.parent.mkdir(parents=True, exist_ok=True)
    inputs = _fingerprint(dataset, plan, current.extractor.spec, ranker.model)
    checkpoint = Checkpoint(output.with_name(output.name + ".resume"), inputs)
    stage = partial(run_stage, checkpoint=checkpoint, progress=progress)

    def validate(encoded: EncodedCorpus, ranker: Ranker) -> float:
        return float(encoded.evaluate(*validation, ranker).figures()["mAP"])

    trainable, encoded, first = trainable_copy(current.extractor, dataset.clips), current, None
    if plan.extractor_steps != 0:
        first = stage(
            "extractor",
            trainable.network,
            partial(trainable.trainer, plan.extractor_steps, plan.seed),
            lambda: validate(EncodedCorpus(index.store, trainable.extractor(), progress), ranker),
            partial(validate, current, ranker),
        )
        if first.step:
            encoded = EncodedCorpus(index.store, trainable.extractor(), progress)

    spotter, second = None, None
    if isinstance(ranker.scorer, TransformerScorer):
        spotter = Spotter.copy_of(ranker.scorer)
    if plan.transformer_steps != 0:
        if spotter is None or (plan.paper and spotter.config.similarities):
            candidate = _new_spotter(encoded, plan, index.device)
        else:
            candidate = spotter
        fresh = candidate is not spotter
        second = stage(
            "Transformer",
            candidate,
            partial(_make_spotter_trainer, candidate, encoded, dataset, plan, fresh),
            lambda: validate(encoded, candidate.ranker()),
            lambda: first.best if first else validate(encoded, ranker),
            must_train=plan.paper and fresh,
        )
        if second.step:
            spotter = candidate
    changed = any(outcome and outcome.step for outcome in (first, second))
    if spotter is not None and changed:
        _recalibrate(spotter, encoded, dataset, validation[0], plan.seed)

    parts = trainable.parts()
    if spotter is not None:
        parts["spotter"] = spotter.part(encoded.extractor.spec)
    before = after = current.evaluate(*test, ranker)
    if changed:
        final = ranker if spotter is None else spotter.ranker()
        after = encoded.evaluate(*test, final)
    check_model_path(index, output, overwrite)  # Hours may have passed.
    base = current.extractor.spec.weights_hash, ranker.model
    write_parts(output, parts, data=dataset.counts(), base=base)
    checkpoint.path.unlink()
    return TrainingResult(output, before, after, first, second)


def _check_inputs(index: OpenIndex, dataset: Dataset, plan: TrainingPlan) -> None:
    """Refuse the mistakes that would otherwise come to light after the first stage, or never."""
    if plan.transformer_steps == 0 and (plan.paper or plan.extractor_steps == 0):
        raise SignlookupError("nothing is left to train with 0 Transformer steps")
    split = dataset.split
    counts = Counter(clip.gloss for clip in dataset.clips)
    has_pairs = any(counts[normalize_name(token.gloss)] > 1 for token in split.train)
    if plan.transformer_steps != 0 and not has_pairs:
        raise SignlookupError(NO_PAIRS)
    if index.extractor.needs_video:
        tokens = *split.train, *split.validation, *split.test, *dataset.accepted
        for video in {token.track.video.id: token.track.video for token in tokens}.values():
            if not video.path.is_file() or has_changed(video):
                raise BadFileError(video.path, "is missing or changed; run `corpus.add()`")


def _evaluation_set(
    dataset: Dataset, tokens: Sequence[Token], seconds: float, limit: int, plan: TrainingPlan
) -> tuple[list[Token], list[LabelledClip]]:
    """Draw about `seconds` of held-out signs, and up to `limit` training clips as their queries."""
    tokens = subsample_tokens(tokens, seconds, plan.seed)
    glosses = {token.gloss for token in tokens}
    queries = choose_queries(dataset.clips, glosses, QUERIES_PER_GLOSS, limit, plan.seed)
    if not queries:
        raise SignlookupError(
            "no held-out gloss is among the training signs, so a model could not be judged; "
            "annotate more, or give `dictionary=`"
        )
    return tokens, queries


def _new_spotter(encoded: EncodedCorpus, plan: TrainingPlan, device: str | None) -> Spotter:
    """Make an untrained Transformer for these features, from the plan's seed."""
    dim = encoded.extractor.dim
    config = SpotterConfig(getattr(encoded.extractor, "groups", (dim,)))
    with torch.random.fork_rng([]):
        torch.manual_seed(plan.seed)
        spotter = Spotter(paper_config(dim) if plan.paper else config)
    return spotter.to(choose_device(device)).eval()


def _make_spotter_trainer(
    spotter: Spotter, encoded: EncodedCorpus, dataset: Dataset, plan: TrainingPlan, fresh: bool
) -> Trainer:
    """Make the trainer of the second stage. `fresh` says that the Transformer is untrained."""
    samples, signs = encoded.samples(dataset, plan.seed), len(dataset.clips)
    if not spotter.config.similarities:
        steps = plan.transformer_steps or min(max(5 * signs, 1000), 200_000)
        return paper_trainer(spotter, samples, steps, plan.seed)
    steps = plan.transformer_steps or min(max(signs // 8, 60), 5000) * (4 if fresh else 1)
    if not encoded.is_indexed:
        spotter.background.zero_()  # It holds the old extractor's frames; new ones are drawn.
    rate = RATE if fresh else FINE_RATE
    return spotter_trainer(spotter, samples, steps=steps, rate=rate, seed=plan.seed)


def _recalibrate(
    spotter: Spotter, encoded: EncodedCorpus, dataset: Dataset, tokens: Sequence[Token], seed: int
) -> None:
    """Calibrate the Transformer's scores on held-out tokens.

    The queries are for any recurring gloss: asking only for those present would inflate scores.
    """
    counts = Counter(clip.gloss for clip in dataset.clips)
    recurring = [gloss for gloss, count in counts.items() if count > 1] or list(counts)
    queries = choose_queries(dataset.clips, recurring, 1, VALIDATION_QUERIES, seed)
    sample = encoded.sample(tokens, [])
    sample.queries = [replace(encoded.query(clip), source=None) for clip in queries]
    sample.chances = np.full(len(queries), 1 / len(queries))
    calibrate(spotter, sample, len(queries), seed)


def _fingerprint(dataset: Dataset, *choices: object) -> str:
    """Hash a run's data and options, so that only the same run resumes its checkpoint."""
    split = dataset.split
    parts = split.train, split.validation, split.test, dataset.accepted, dataset.rejected
    tokens = [[(t.track.key, t.start, t.end, t.gloss) for t in part] for part in parts]
    clips = [(c.gloss, c.track.first_frame, c.track.end_frame) for c in dataset.clips]
    # Stored checkpoints hold a hash of this text, in which a plan is spelled Plan(...).
    text = repr((choices, tokens, clips)).replace("TrainingPlan(", "Plan(", 1)
    return hashlib.sha256(text.encode()).hexdigest()
