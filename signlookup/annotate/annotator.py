"""This module turns one person's track into annotation tiers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from signlookup.annotate.articulators import articulator_tiers
from signlookup.annotate.models import Labeller, load_model, shipped_segmenter
from signlookup.annotate.segmenter import Segmenter, segment_by_rule
from signlookup.annotate.stretches import LabelledSpan, Stretch, read_face
from signlookup.core.errors import SignlookupError
from signlookup.core.spans import to_seconds
from signlookup.core.tracks import Track
from signlookup.dictionary.entries import Dictionary
from signlookup.formats.eaf_writing import Entry
from signlookup.spotting.gloss_classifier import GlossClassifier
from signlookup.spotting.open_index import OpenIndex
from signlookup_index import TrackRecord

Tiers = dict[str, list[Entry]]
_BEST, _SHORTLIST = 3, 12
_OTHER_GLOSS_SHARE = 0.2
"""A gloss is listed among the "other glosses" above this share of the threshold."""


@dataclass(frozen=True, eq=False)
class Annotator:
    """An annotator finds the signs in a track, and describes them with each of its models.

    `labellers` pair a tier's name with its model. `classifier` knows the glosses of `index`. A sign
    gets no gloss that scores under `min_score`, by default the ranker's threshold.
    """

    segment: Callable[[Stretch], list[LabelledSpan]]
    labellers: Sequence[tuple[str, Labeller]]
    index: OpenIndex | None
    classifier: GlossClassifier | None
    vocabulary: dict[str, str]
    articulators: bool = False
    min_score: float | None = None

    def tiers(self, track: Track, video: Path, record: TrackRecord | None = None) -> Tiers:
        """Make one person's tiers, in seconds of the video.

        With the `record` of an indexed track, its imported text helps to choose the glosses.
        """
        faces = self.articulators or self.labellers
        stretch = Stretch.of(track.points, read_face(video, track) if faces else None)
        signs = self.segment(stretch)
        tiers = {"signs": _entries(track, signs)}
        tiers |= self._gloss_tiers(track, video, signs, record)
        if self.articulators:
            for name, spans in articulator_tiers(stretch, signs).items():
                tiers[name] = _entries(track, spans)
        for name, model in self.labellers:
            while name in tiers:
                name += "'"
            tiers[name] = _entries(track, model.label(stretch, signs))
        return tiers

    def _gloss_tiers(
        self, track: Track, video: Path, signs: Sequence[LabelledSpan], record: TrackRecord | None
    ) -> Tiers:
        if self.index is None or self.classifier is None:
            return {}
        features = self.index.extractor.encode(track, video)
        rankings = (
            self.classifier.name(features[first:end], _SHORTLIST, record, (first + end) // 2)
            for first, end, _ in signs
        )
        threshold = self.classifier.ranker.threshold if self.min_score is None else self.min_score
        tiers: Tiers = {"gloss": [], "other glosses": []}
        for sign, ranked in zip(_entries(track, signs), rankings, strict=True):
            likely = [pair for pair in ranked[:_BEST] if pair[1] > threshold * _OTHER_GLOSS_SHARE]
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
    dictionary = Dictionary(index)
    classifier, vocabulary = dictionary.classifier(), dictionary.vocabulary()
    return Annotator(segment, labellers, index, classifier, vocabulary, articulators, min_score)


def _entries(track: Track, spans: Iterable[LabelledSpan]) -> list[Entry]:
    first = track.first_frame
    return [Entry(to_seconds(first + s.first), to_seconds(first + s.end), s.label) for s in spans]
