"""This module turns one person's track into annotation tiers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from signlookup.annotate.articulators import articulator_tiers
from signlookup.annotate.glossing import unglossed_signs, without_edges
from signlookup.annotate.models import Labeller, load_model
from signlookup.annotate.segmenter import (
    Segmenter,
    segment_by_rule,
    segment_evenly,
    shipped_segmenter,
)
from signlookup.annotate.stretches import LabelledSpan, Stretch, read_face
from signlookup.core.errors import SignlookupError
from signlookup.core.occurrences import Occurrence
from signlookup.core.progress import OnProgress, silent
from signlookup.core.spans import to_frame, to_seconds
from signlookup.core.tracks import Track, require_landmarks
from signlookup.dictionary.gloss_classifier import GlossClassifier
from signlookup.formats.eaf_writing import Entry
from signlookup.spotting.open_index import OpenIndex
from signlookup_index import TrackRecord

Tiers = dict[str, list[Entry]]
_BEST = 3
_OTHER_GLOSS_SHARE = 0.2
"""A gloss is listed among the "other glosses" above this share of the threshold."""


@dataclass(frozen=True, eq=False)
class Annotator:
    """An annotator finds the signs in a track, and describes them with each of its models.

    `labellers` pair a tier's name with its model. `classifier` knows the glosses of `index`. A sign
    gets no gloss that scores under `min_score`, by default the ranker's threshold. With
    `unglossed`, the signs that the index has glossed already are left out.
    """

    segment: Callable[[Stretch], list[LabelledSpan]]
    labellers: Sequence[tuple[str, Labeller]]
    index: OpenIndex | None
    classifier: GlossClassifier | None
    vocabulary: dict[str, str]
    articulators: bool = False
    min_score: float | None = None
    unglossed: bool = False

    def tiers(
        self,
        track: Track,
        video: Path,
        record: TrackRecord | None = None,
        on_time: Callable[[float], None] = silent,
    ) -> Tiers | None:
        """Make one person's tiers, in seconds of the video, or give None if they never sign.

        With the `record` of an indexed track, its text, tokens and rejections help to choose the
        glosses. `on_time` is told how many seconds of the track are done.
        """
        faces = self.articulators or self.labellers
        if faces and record:
            require_landmarks(record.video, "describing the signs")
        stretch = Stretch.of(track.points, read_face(video, track) if faces else None)
        if self.index and record and not track.tracked:
            signs = segment_evenly(self.index.store.features(record.id))
        else:
            signs = self.segment(stretch)
        if not signs:
            return None
        if self.unglossed and self.index and record:
            times = [(entry.start, entry.end) for entry in _entries(track, signs)]
            table, first = self.index.priors().table, track.first_frame
            glossed = table.imported.glossed_in_full(record)
            left = without_edges(unglossed_signs(table, record, times), glossed)
            signs = [LabelledSpan(to_frame(a) - first, to_frame(b) - first) for a, b in left]
        tiers = {"signs": _entries(track, signs)}
        tiers |= self._gloss_tiers(track, video, signs, record, on_time)
        if self.articulators:
            for name, spans in articulator_tiers(stretch, signs).items():
                tiers[name] = _entries(track, spans)
        for name, model in self.labellers:
            while name in tiers:
                name += "'"
            tiers[name] = _entries(track, model.label(stretch, signs))
        if self.unglossed and self.index and record:
            # Some tiers, such as the head's, do not follow the signs.
            is_glossed = self.index.priors().imported.is_glossed
            for name, entries in tiers.items():
                places = (Occurrence(record, entry.start, entry.end) for entry in entries)
                tiers[name] = [
                    e for e, at in zip(entries, places, strict=True) if not is_glossed(at)
                ]
        return tiers

    def _gloss_tiers(
        self,
        track: Track,
        video: Path,
        signs: Sequence[LabelledSpan],
        record: TrackRecord | None,
        on_time: Callable[[float], None],
    ) -> Tiers:
        if self.index is None or self.classifier is None:
            return {}
        track = replace(track, read_features=None)  # It may be from another index.
        features = None if record else self.index.extractor.encode(track, video)
        threshold = self.index.ranker().threshold if self.min_score is None else self.min_score
        tiers: Tiers = {"gloss": [], "other glosses": []}
        for (first, end, _), sign in zip(signs, _entries(track, signs), strict=True):
            on_time(to_seconds(first))
            if record:
                ranked = self.classifier.rank_at(Occurrence(record, sign.start, sign.end), _BEST)
            else:
                assert features is not None
                shown = track.cut(track.first_frame + first, track.first_frame + end)
                mirrored = self.classifier.mirrored(shown, video)
                ranked = self.classifier.rank(features[first:end], mirrored, top=_BEST)
            likely = [pair for pair in ranked if pair[1] > threshold * _OTHER_GLOSS_SHARE]
            if likely and likely[0][1] >= threshold:
                gloss, score = likely.pop(0)
                entry = Entry(sign.start, sign.end, gloss, self.vocabulary.get(gloss), score)
                tiers["gloss"].append(entry)
            if others := " | ".join(gloss for gloss, _ in likely):
                tiers["other glosses"].append(Entry(sign.start, sign.end, others))
        return tiers


def load_annotator(
    models: Iterable[Path] = (),
    index: OpenIndex | None = None,
    *,
    rule: bool = False,
    articulators: bool = False,
    min_score: float | None = None,
    unglossed: bool = False,
    progress: OnProgress = silent,
) -> Annotator:
    """Load an annotator from model files, and from an index if it is to propose glosses.

    Signs are found by a segmenter among `models`, by the `rule`, or else by the shipped segmenter.
    """
    loaded = [(path.stem, load_model(path)) for path in models]
    segmenters = [model.segment for _, model in loaded if isinstance(model, Segmenter)]
    if rule:
        segmenters.append(segment_by_rule)
    if len(segmenters) > 1:
        raise SignlookupError("signs can be found by one segmenter or by the rule, not by several")
    labellers = [(name, model) for name, model in loaded if not isinstance(model, Segmenter)]
    segment = segmenters[0] if segmenters else shipped_segmenter().segment
    if index is None or not index.exists:
        return Annotator(segment, labellers, None, None, {}, articulators)
    classifier, vocabulary = None, {}
    if index.store.examples.glosses() or not index.priors(progress).empty:
        index.prepare(progress)
        with (classifier := GlossClassifier(index)).known() as known:
            vocabulary = known.dictionary.vocabulary()
            classifier = classifier if known.usable.any() else None
    options = articulators, min_score, unglossed
    return Annotator(segment, labellers, index, classifier, vocabulary, *options)


def _entries(track: Track, spans: Iterable[LabelledSpan]) -> list[Entry]:
    first = track.first_frame
    return [Entry(to_seconds(first + s.first), to_seconds(first + s.end), s.label) for s in spans]
