"""This module fine-tunes the extractor and then the Transformer on a user's annotated corpus."""

import hashlib
import logging
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from signlookup.annotations.tokens import Token
from signlookup.core.errors import BadFileError, SignlookupError, check_at_least
from signlookup.core.extractor import SCALE_STEPS
from signlookup.core.progress import OnProgress, silent
from signlookup.core.text import normalize_name
from signlookup.dictionary.entries import Dictionary
from signlookup.evaluation.reference import is_placeholder, read_reference
from signlookup.features.normalised import NormalisedExtractor
from signlookup.formats.footage_files import has_changed
from signlookup.formats.outputs import check_outputs, corpus_files
from signlookup.models.torch_files import choose_device
from signlookup.models.transformer import SpotterConfig, paper_config
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.rank import Ranker, TransformerScorer
from signlookup.training.comparison import TrainingResult
from signlookup.training.dataset import (
    Dataset,
    choose_queries,
    imported_tokens,
    trained_spans,
)
from signlookup.training.extractor_fit import TrainableExtractor, has_network, trainable_copy
from signlookup.training.held_out import TEST, VALIDATION, HeldOut, Size
from signlookup.training.modules import Spotter
from signlookup.training.optimiser import Trainer
from signlookup.training.samples import NO_PAIRS, EncodedCorpus
from signlookup.training.spotter_fit import (
    PAPER_BATCH,
    RATE,
    WINDOWS_PER_QUERY,
    calibrate,
    paper_trainer,
    spotter_trainer,
)
from signlookup.training.stages import Checkpoint, run_stage
from signlookup.weight_files import write_parts

log = logging.getLogger(__name__)

BATCH = 96
"""The small Transformer sees this many windows in a step."""

FINE_RATE = 1e-3
"""A Transformer that is trained already learns at this rate."""


_WINDOWS_PER_STEP, _FEWEST_WINDOWS = 2, 100
"""A validation of the paper's Transformer scores so many windows for each step of its training.

It is a thousand times the size of the small one, and full tests would outlast a short run by hours.
"""


@dataclass(frozen=True)
class TrainingPlan:
    """A training plan says how long each of the two stages trains, and from which seed.

    Steps left as None grow with the number of signs, and 0 skips a stage. `paper` trains the
    paper's Transformer in the paper's way, in place of the small one. The other fields change the
    Transformer or its training, as the arguments of `Corpus.train` with their names do.
    """

    extractor_steps: int | None = None
    transformer_steps: int | None = None
    paper: bool = False
    seed: int = 0
    heads: int | None = None
    layers: int | None = None
    scales: tuple[int, ...] | None = None
    batch_size: int | None = None
    dropout: float = 0.0

    def __post_init__(self) -> None:
        check_at_least(1, heads=self.heads, layers=self.layers)
        changed = self.paper or self.shape or self.batch_size or self.dropout
        if self.transformer_steps == 0 and (changed or self.extractor_steps == 0):
            raise SignlookupError("nothing is left to train with 0 Transformer steps")
        if self.batch_size is not None and (self.batch_size < 2 or self.batch_size % 2):
            raise SignlookupError(f"`batch_size=` must be 2, 4, 6 or so on, not {self.batch_size}")
        if not 0 <= self.dropout < 1:
            raise SignlookupError(f"`dropout=` must be from 0 to under 1, not {self.dropout}")
        if self.scales is not None and not (self.scales and {*self.scales} <= {*SCALE_STEPS}):
            raise SignlookupError("`scales=` must be some of 1, 2, 4 and 8")
        if (width := self.config((1,)).width) % (self.heads or 1):
            raise SignlookupError(f"`heads=` must divide the Transformer's width of {width}")

    @property
    def shape(self) -> dict[str, Any]:
        """Give the settings that are asked for in place of the preset's."""
        asked = {"heads": self.heads, "layers": self.layers, "scales": self.scales}
        return {name: value for name, value in asked.items() if value is not None}

    def config(self, groups: tuple[int, ...]) -> SpotterConfig:
        """Make the settings of a new Transformer, for features whose parts have these widths."""
        preset = paper_config(sum(groups)) if self.paper else SpotterConfig(groups)
        return replace(preset, **self.shape)


def check_model_path(index: OpenIndex, output: Path, overwrite: bool) -> None:
    """Raise an error unless a model file may be written to `output`."""
    if output.suffix.lower() != ".safetensors":
        raise BadFileError(output, "a model's name ends in .safetensors")
    check_outputs(
        [output], overwrite=overwrite, inputs=corpus_files(index.store if index.exists else None)
    )


def read_training_tokens(
    index: OpenIndex,
    annotations: Sequence[Path],
    test: Sequence[Path],
    tiers: Sequence[str] | None,
    skip: Sequence[str],
    progress: OnProgress,
) -> tuple[Sequence[Token], Sequence[Token]]:
    """Read the tokens to learn from, by default the imported ones, and those to test on.

    A gloss that matches `skip` is left out, as an imported placeholder is.
    """
    index.reencode(progress)
    if annotations:
        tokens = read_reference(index, annotations, tiers=tiers)[0]
    else:
        tokens = imported_tokens(index.store)
    tested = read_reference(index, test, tiers=tiers)[0] if test else []
    tokens, kept = (
        [t for t in part if not is_placeholder(t.gloss, skip)] for part in (tokens, tested)
    )
    if not tokens or (tested and not kept):
        raise SignlookupError("`skip=` leaves no glosses to train or to test on")
    return tokens, kept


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
    index.reencode(progress)
    current, ranker = EncodedCorpus(index.store, index.extractor, progress), index.ranker()
    spotter = Spotter.copy_of(s) if isinstance(s := ranker.scorer, TransformerScorer) else None
    is_large = plan.paper or bool(spotter and not spotter.config.similarities)
    sizes = _sizes(dataset, plan) if is_large else (VALIDATION, TEST)
    validation = HeldOut.draw(dataset, split.validation, sizes[0], plan.seed)
    test = HeldOut.draw(dataset, split.test, sizes[1], plan.seed)
    output.parent.mkdir(parents=True, exist_ok=True)
    inputs = _fingerprint(
        dataset, plan, index.store.encoding and index.store.encoding.key, ranker.model
    )
    checkpoint = Checkpoint(output.with_name(output.name + ".resume"), inputs)
    stage = partial(run_stage, checkpoint=checkpoint, progress=progress)

    def validate(encoded: EncodedCorpus, ranker: Ranker) -> float:
        return float(validation.by_clip(encoded, ranker).figures()["mAP"])

    trainable, encoded, first = _trainable(index, dataset, spotter), current, None
    if trainable and plan.extractor_steps != 0:

        def trained() -> EncodedCorpus:
            return EncodedCorpus(index.store, trainable.extractor(), progress)

        first = stage(
            "extractor",
            trainable.network,
            partial(trainable.trainer, plan.extractor_steps, plan.seed),
            lambda: validate(trained(), ranker),
            partial(validate, current, ranker),
        )
        encoded = trained() if first.step else current

    second = None
    if plan.transformer_steps != 0:
        if spotter is None or plan.shape or (plan.paper and spotter.config.similarities):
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
            must_train=fresh and bool(plan.paper or plan.shape),
        )
        if second.step:
            spotter = candidate
    changed = any(outcome and outcome.step for outcome in (first, second))
    if spotter is not None and changed:
        _recalibrate(spotter, encoded, validation, sizes[0].queries, plan.seed)

    parts = trainable.parts() if trainable else {}
    if spotter is not None:
        parts["spotter"] = spotter.part(encoded.extractor.spec)
        if spotter.config.groups and isinstance(encoded.extractor, NormalisedExtractor):
            parts |= encoded.extractor.parts()
    before = after = test.evaluate(current, ranker, Dictionary(index))
    if changed:
        after = test.evaluate(encoded, spotter.ranker() if spotter else ranker, Dictionary(index))
    check_model_path(index, output, overwrite)  # Hours may have passed.
    base = current.extractor.spec.weights_hash, ranker.model
    learned = trained_spans(index, dataset if changed else None)
    write_parts(output, parts, data=dataset.counts(), base=base, trained_on=learned)
    checkpoint.path.unlink()
    return TrainingResult(output, before[0], after[0], first, second, (before[1], after[1]))


def _trainable(
    index: OpenIndex, dataset: Dataset, spotter: Spotter | None
) -> TrainableExtractor | None:
    """Copy the index's extractor for the first stage, if it has a network."""
    if not has_network(index.extractor):
        return None
    # A Transformer that reads the features themselves needs the normaliser that it knows.
    encoding, is_fixed = index.store.encoding, spotter and spotter.config.groups
    whiten = encoding.whiten if encoding and not is_fixed else None
    return trainable_copy(index.extractor, [*dataset.clips, *dataset.links], whiten=whiten)


def _check_inputs(index: OpenIndex, dataset: Dataset, plan: TrainingPlan) -> None:
    """Refuse the mistakes that would otherwise come to light after the first stage, or never."""
    if not has_network(index.extractor):
        reason = f"{index.extractor.spec.name} features have no extractor to train"
        if plan.transformer_steps == 0:
            raise SignlookupError(f"nothing is left to train with 0 Transformer steps: {reason}")
        if plan.extractor_steps:
            log.warning("only the Transformer is trained: %s", reason)
    split = dataset.split
    counts = Counter(clip.gloss for clip in dataset.clips)
    has_pairs = any(counts[normalize_name(token.gloss)] > 1 for token in split.train)
    if plan.transformer_steps != 0 and not has_pairs:
        raise SignlookupError(NO_PAIRS)
    if index.extractor.needs_video:
        tokens = *split.train, *split.validation, *split.test, *dataset.known.tokens
        for video in {token.track.video.id: token.track.video for token in tokens}.values():
            if not video.path.is_file() or has_changed(video):
                raise BadFileError(video.path, "is missing or changed; run `corpus.add()`")


def _sizes(dataset: Dataset, plan: TrainingPlan) -> tuple[Size, Size]:
    """Size the validation and the test of the paper's Transformer by the length of its training."""
    windows = max(_WINDOWS_PER_STEP * _paper_steps(dataset, plan), _FEWEST_WINDOWS)
    return VALIDATION.within(windows), TEST.within(windows)


def _paper_steps(dataset: Dataset, plan: TrainingPlan) -> int:
    return plan.transformer_steps or min(max(5 * len(dataset.clips), 50), 200_000)


def _new_spotter(encoded: EncodedCorpus, plan: TrainingPlan, device: str | None) -> Spotter:
    """Make an untrained Transformer for these features, from the plan's seed."""
    groups = getattr(encoded.extractor, "groups", (encoded.extractor.dim,))
    if isinstance(encoded.extractor, NormalisedExtractor) and not plan.paper:
        groups = ()  # It then reads similarities alone, as the generic one does.
    with torch.random.fork_rng([]):
        torch.manual_seed(plan.seed)
        spotter = Spotter(plan.config(groups))
    return spotter.to(choose_device(device)).eval()


def _make_spotter_trainer(
    spotter: Spotter, encoded: EncodedCorpus, dataset: Dataset, plan: TrainingPlan, fresh: bool
) -> Trainer:
    """Make the trainer of the second stage. `fresh` says that the Transformer is untrained."""
    samples, signs = encoded.samples(dataset, plan.seed), len(dataset.clips) + len(dataset.links)
    spotter.dropout = plan.dropout
    if not spotter.config.similarities:
        steps, batch = _paper_steps(dataset, plan), plan.batch_size or PAPER_BATCH
        return paper_trainer(spotter, samples, steps, plan.seed, batch)
    steps = plan.transformer_steps or min(max(signs // 8, 60), 5000) * (4 if fresh else 1)
    if spotter.config.groups and not encoded.is_indexed:
        spotter.background.zero_()  # It holds the old extractor's frames; new ones are drawn.
    rate = RATE if fresh else FINE_RATE
    batch = plan.batch_size or BATCH
    windows = math.gcd(batch, WINDOWS_PER_QUERY)
    return spotter_trainer(
        spotter, samples,
        steps=steps, queries=batch // windows, windows=windows, rate=rate, seed=plan.seed,
    )  # fmt: skip


def _recalibrate(
    spotter: Spotter, encoded: EncodedCorpus, held_out: HeldOut, limit: int, seed: int
) -> None:
    """Calibrate the Transformer's scores on held-out tokens, with up to `limit` queries.

    The queries are for any recurring gloss: asking only for those present would inflate scores.
    """
    dataset = held_out.dataset
    counts = Counter(clip.gloss for clip in dataset.clips)
    recurring = [gloss for gloss, count in counts.items() if count > 1] or list(counts)
    queries = choose_queries(dataset.clips, recurring, 1, limit, seed)
    sample = encoded.sample(held_out.tokens, [])
    sample.queries = [replace(encoded.query(clip), source=None) for clip in queries]
    sample.chances = np.full(len(queries), 1 / len(queries))
    calibrate(spotter, sample, len(queries), seed)


def _fingerprint(dataset: Dataset, *choices: object) -> str:
    """Hash a run's data and options, so that only the same run resumes its checkpoint."""
    split = dataset.split
    parts = split.train, split.validation, split.test, dataset.accepted, dataset.rejected
    tokens = [[(t.track.key, t.start, t.end, t.gloss) for t in part] for part in parts]
    signs = *dataset.clips, *dataset.links
    clips = [(c.gloss, c.track.first_frame, c.track.end_frame) for c in signs]
    return hashlib.sha256(repr((choices, tokens, clips)).encode()).hexdigest()
