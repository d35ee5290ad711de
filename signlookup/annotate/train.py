"""This module trains a segmenter, tagger or recogniser on annotations of indexed videos."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from signlookup.annotate import metrics
from signlookup.annotate.models import METHODS, Model, load_model, save_model
from signlookup.annotate.segmenter import Segmenter, shipped_segmenter
from signlookup.annotate.stretches import UNKNOWN, LabelledSpan, Stretch, read_face
from signlookup.annotations.imported import ImportedAnnotations
from signlookup.annotations.token_table import place_annotations
from signlookup.annotations.tokens import Token, join_tokens
from signlookup.core.errors import SignlookupError
from signlookup.core.spans import to_frame
from signlookup.core.tables import make_table
from signlookup.core.text import normalize_name
from signlookup.core.tracks import Track, require_landmarks
from signlookup.evaluation.reference import MAX_PAUSE
from signlookup.formats.annotations import read_annotations
from signlookup.formats.footage_files import has_changed
from signlookup.spotting.open_index import OpenIndex
from signlookup.training.dataset import imported_tokens, token_annotation
from signlookup.training.finetune import check_model_path
from signlookup.training.splits import split_tokens

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

_MIN_SIGNS, _MIN_EXAMPLES = 10, 3

_TAGGER_PAUSE = 30.0
"""A tier of categories may label only the odd sign. A gap up to this long holds none of them."""

Scores = dict[str, tuple[float, float]]


@dataclass(frozen=True)
class AnnotatorResult:
    """This holds the held-out `scores` of a new `model`, each beside that of a `baseline`."""

    model: Path
    summary: str
    scores: Scores
    baseline: str

    def as_dict(self) -> dict[str, dict[str, float]]:
        """Give every figure, as `signlookup train` does in JSON."""
        sides = enumerate(("trained", "baseline"))
        return {side: {name: pair[n] for name, pair in self.scores.items()} for n, side in sides}

    def to_dataframe(self) -> "pd.DataFrame":
        """Make a row for each figure, with the baseline and the trained model."""
        rows = [(name, baseline, trained) for name, (trained, baseline) in self.scores.items()]
        return make_table({"figure": str, "baseline": float, "trained": float}, rows)


def train_annotator(
    index: OpenIndex,
    paths: Sequence[Path],
    tiers: Sequence[str] | None,
    task: str,
    output: Path,
    method: str | None,
    seed: int,
    overwrite: bool,
) -> AnnotatorResult:
    """Train a model on annotation files or the imported glosses. `seed` picks who is held out."""
    if task not in METHODS:
        raise SignlookupError(f"unknown task {task!r}; use {', '.join(METHODS)}")
    method = method or next(iter(METHODS[task]))
    if method not in METHODS[task]:
        raise SignlookupError(f"a {task}'s method is {' or '.join(METHODS[task])}, not {method!r}")
    check_model_path(index, output, overwrite)
    output.parent.mkdir(parents=True, exist_ok=True)

    unnamed = task == "segmenter"
    if paths:
        annotations = read_annotations(paths, tiers=tiers, keep_empty=unnamed)
    else:
        annotations = list(
            map(token_annotation, imported_tokens(index.store, placeholders=unnamed))
        )
    tokens = [
        token
        for token in place_annotations(index.store, annotations)
        if token.timed and token.in_full
    ]
    if not paths:  # Placing them again has lost where the finished stretches end.
        finished = cache(ImportedAnnotations(index.store).finished_by)
        tokens = [replace(t, finished=finished(t.track).around(t.moment)) for t in tokens]
    if len(tokens) < _MIN_SIGNS:
        raise SignlookupError(
            f"{len(tokens)} timed annotations lie on indexed videos; a {task} needs {_MIN_SIGNS}"
        )
    split = split_tokens(tokens, seed=seed, test=False)
    labels = _labels(tokens, split.train, task)
    log.info("reading landmarks" if task == "segmenter" else "reading landmarks and faces")
    train, held_out = (
        _stretches(index, part, labels, task) for part in (split.train, split.validation)
    )
    if not any(stretch.active.any() for stretch in train):
        raise SignlookupError("nobody signs during the annotations; are they for these videos?")
    log.info("training the %s (%s) on %d signs", task, method, len(split.train))
    model = METHODS[task][method].fit(train)
    save_model(output, model, data=split.counts())

    baseline, scores = _score(load_model(output), task, train, held_out)
    what = f"{task} ({method})"
    if task != "segmenter":
        known = len(set(labels.values()) - {UNKNOWN})
        what += f" for {known} labels" if known > 1 else f" for {known} label"
    return AnnotatorResult(output, f"Trained a {what}. {split.description}", scores, baseline)


def _labels(tokens: Sequence[Token], train: Sequence[Token], task: str) -> dict[str, str]:
    """Map each value to its label: one spelling, and UNKNOWN for a gloss too rare to learn."""
    if task == "segmenter":
        return {token.gloss: "sign" for token in tokens}
    counts = Counter(normalize_name(token.gloss) for token in train)
    spelling = {normalize_name(token.gloss): token.gloss for token in reversed(tokens)}
    least = _MIN_EXAMPLES if task == "recogniser" else 0
    keys = {token.gloss: normalize_name(token.gloss) for token in tokens}
    labels = {value: spelling[k] if counts[k] >= least else UNKNOWN for value, k in keys.items()}
    if set(labels.values()) == {UNKNOWN}:
        raise SignlookupError(f"no value occurs {max(least, 1)} times in the training part")
    return labels


def _stretches(
    index: OpenIndex, tokens: Sequence[Token], labels: dict[str, str], task: str
) -> list[Stretch]:
    """Cut out the annotated parts of each track. Between them may lie unannotated signs."""
    by_track = defaultdict(list)
    for token in tokens:
        by_track[token.track.id].append(token)
    stretches = []
    for group in by_track.values():
        record = group[0].track
        require_landmarks(record.video, f"training a {task}")
        track, path = Track.stored(index.store, record), record.video.path
        faces = task != "segmenter"
        if faces and (not path.is_file() or has_changed(record.video)):
            log.warning("%s has moved or changed, so the face is not used there", path)
            faces = False
        offset = track.first_frame
        spans = [
            LabelledSpan(to_frame(t.start) - offset, to_frame(t.end) - offset, label)
            for t in group
            if (label := labels[t.gloss]) != UNKNOWN or task == "recogniser"
        ]
        whole = Stretch.of(track.points, spans=spans)
        pause = _TAGGER_PAUSE if task == "tagger" else MAX_PAUSE
        for start, end in join_tokens(group, pause):
            piece = track.cut(to_frame(start), to_frame(end))
            stretch = whole.cut(piece.first_frame - offset, piece.end_frame - offset)
            stretches.append(replace(stretch, face=read_face(path, piece)) if faces else stretch)
    return stretches


def _score(
    model: Model, task: str, train: Sequence[Stretch], held_out: Sequence[Stretch]
) -> tuple[str, Scores]:
    """Score a model and a trivial baseline on held-out stretches, and describe that baseline."""
    predictions: metrics.Predictions
    trivial: metrics.Predictions
    if isinstance(model, Segmenter):
        length = metrics.median_length(train)
        baseline, score = f"a cut every {length} frames", metrics.segment_scores
        predictions = [model.segment(stretch) for stretch in held_out]
        trivial = [metrics.even_grid(stretch, length) for stretch in held_out]
    else:
        signs: metrics.Predictions = [stretch.spans for stretch in held_out]
        baseline, score = "the commonest label for every sign", metrics.gloss_scores
        if task == "tagger":
            segmenter = shipped_segmenter()
            signs, score = [segmenter.segment(s) for s in held_out], metrics.tag_scores
        predictions = [model.label(*pair) for pair in zip(held_out, signs, strict=True)]
        trivial = metrics.commonest(train, signs)
    trained_scores, trivial_scores = score(held_out, predictions), score(held_out, trivial)
    return baseline, {name: (trained_scores[name], trivial_scores[name]) for name in trained_scores}
