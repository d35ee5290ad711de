"""Each pre-annotation method beside a trivial baseline, on the real signing of ../shared/data.

    python benchmarks/annotate.py --tracks DIR [segments] [tags] [clips] [sentences] [snapping]

Prints the figures for pre-annotation. The aec landmarks and face measures stay in DIR.
"""

import argparse
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import annotate_data as sets
import numpy as np
from landmarks import holistic_tracks
from scipy.signal import find_peaks

from signlookup.annotate import metrics
from signlookup.annotate.descriptors import handshapes
from signlookup.annotate.models import METHODS
from signlookup.annotate.segmenter import Segmenter, segment_by_rule, shipped_segmenter, wrist_speed
from signlookup.annotate.stretches import UNKNOWN, LabelledSpan, Stretch
from signlookup.core.spans import overlap_length
from signlookup.core.tracks import Track
from signlookup.evaluation.metrics import Counts, iou_counts
from signlookup.features.load import load_extractor
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import load_ranker

POINTING = {"yo", "tú", "él", "ese"}
FREQUENT = 10
PARTS = ["segments", "tags", "clips", "sentences", "snapping"]


def split(stretches: Sequence[Stretch], every: int) -> tuple[list[Stretch], list[Stretch]]:
    """Whole clips, at random. Clips of single signs are spread evenly by gloss."""
    order = np.random.default_rng(0).permutation(len(stretches))
    ranked = [stretches[n] for n in order]
    if all(len(stretch.spans) == 1 for stretch in ranked):
        ranked.sort(key=lambda stretch: stretch.spans[0].label)
    return [s for n, s in enumerate(ranked) if n % every], ranked[::every]


def maximum_to_minimum(stretch: Stretch) -> list[LabelledSpan]:
    """The paper's rule to the letter."""
    speed, shapes = wrist_speed(stretch), handshapes(stretch)
    minima = np.append(find_peaks(-speed)[0], len(speed) - 1)
    signs: list[LabelledSpan] = []
    for first in find_peaks(speed, prominence=0.01)[0].tolist():
        end = int(minima[np.searchsorted(minima, first)]) + 1
        if not stretch.active[first:end].any():
            continue
        if (
            signs
            and np.linalg.norm(shapes[end - 1] - shapes[signs[-1].end - 1], axis=1).max() < 0.5
        ):
            first = signs.pop().first
        signs.append(LabelledSpan(first, end))
    return signs


def table(title: str, rows: Mapping[str, Mapping[str, float]]) -> None:
    columns = list(next(iter(rows.values())))
    print(f"\n| {title} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, scores in rows.items():
        print(f"| {name} | {' | '.join(f'{scores[c]:.2f}' for c in columns)} |", flush=True)


class Bench:
    def __init__(self, tracks: Path) -> None:
        self.tracks = tracks

    @cached_property
    def aec(self) -> list[Stretch]:
        return sets.aec(self.tracks)

    @cached_property
    def msl(self) -> tuple[list[Stretch], list[Stretch]]:
        return split(sets.msl(), 4)

    @cached_property
    def msl_segmenter(self) -> Segmenter:
        return Segmenter.fit(self.msl[0])

    def segments(self) -> None:
        for name, test, forest in (
            ("msl", self.msl[1], self.msl_segmenter),
            ("aec, signer A", self.aec[:1], shipped_segmenter()),
            ("aec, signer B", self.aec[1:], shipped_segmenter()),
        ):
            length = metrics.median_length(test)
            answers = {
                f"a cut every {length} frames": [metrics.even_grid(s, length) for s in test],
                "maximum to minimum": [*map(maximum_to_minimum, test)],
                "rule": [*map(segment_by_rule, test)],
                "forest": [*map(forest.segment, test)],
            }
            table(name, {key: metrics.segment_scores(test, a) for key, a in answers.items()})

    def tags(self) -> None:
        """Two folds: the signers, and then the halves of both their videos."""
        both = [
            replace(
                s,
                spans=tuple(
                    LabelledSpan(*x[:2], "pointing") for x in s.spans if x.label in POINTING
                ),
            )
            for s in self.aec
        ]
        halves = [s.cut(0, len(s) // 2) for s in both], [s.cut(len(s) // 2, len(s)) for s in both]
        for name, folds in (("aec, by time", halves), ("aec, by signer", (both[:1], both[1:]))):
            test = [*folds[0], *folds[1]]
            signs = [*map(shipped_segmenter().segment, test)]
            answers = {"every sign is pointing": metrics.commonest(test, signs)}
            for method, kind in METHODS["tagger"].items():
                models = [m for n in (0, 1) for m in [kind.fit(folds[1 - n])] * len(folds[n])]
                answers[method] = [*map(kind.label, models, test, signs)]
            table(name, {key: metrics.tag_scores(test, a) for key, a in answers.items()})

    def snapping(self) -> None:
        """Would search gain from giving each hit the times of the segment at its middle?

        A gloss's first token is the query, and as many hits are taken as it has other tokens.
        """
        extractor = load_extractor()
        ranker = load_ranker(extractor)
        counts = {"as found": Counts(), "moved to the forest's segments": Counts()}
        for stretch in self.aec:
            track, video = Track(stretch.points), Path()
            features, signs = extractor.encode(track, video), shipped_segmenter().segment(stretch)
            for gloss, _ in Counter(span.label for span in stretch.spans).most_common(20):
                first, *others = (span[:2] for span in stretch.spans if span.label == gloss)
                query = Query(gloss, (extractor.example(track.cut(*first), video),))
                spots = ((spot.start, spot.end) for spot in ranker.spot(query, features))
                hits = [hit for hit in spots if not overlap_length(hit, first)][: len(others)]
                moved = [next((s[:2] for s in signs if s.end > sum(h) / 2), h) for h in hits]
                for key, found in zip(counts, (hits, moved), strict=True):
                    counts[key] += iou_counts(others, found, 0.5)
        table(f"aec, {ranker.name} hits", {key: {"F1@50": c.f1} for key, c in counts.items()})

    def clips(self) -> None:
        train, test = split(sets.include50(), 5)
        answers = {"the commonest gloss": metrics.commonest(train, [s.spans for s in test])}
        for method, kind in METHODS["recogniser"].items():
            model = kind.fit(train)
            answers[method] = [model.label(stretch, stretch.spans) for stretch in test]
        accuracy = {key: metrics.gloss_scores(test, a)["accuracy"] for key, a in answers.items()}
        table(f"include50, {len(test)} clips", {k: {"accuracy": a} for k, a in accuracy.items()})

    def sentences(self) -> None:
        counts = Counter(span.label for part in self.msl for s in part for span in s.spans)
        frequent = {gloss: gloss for gloss, count in counts.items() if count >= FREQUENT}

        def closed(stretch: Stretch) -> Stretch:
            spans = (LabelledSpan(*x[:2], frequent.get(x.label, UNKNOWN)) for x in stretch.spans)
            return replace(stretch, spans=tuple(spans))

        train, test = ([*map(closed, part)] for part in self.msl)
        found = [*map(self.msl_segmenter.segment, test)]
        answers = {"no gloss at all": [[] for _ in test]}
        for method, kind in METHODS["recogniser"].items():
            model = kind.fit(train)
            answers[f"{method}, signs found by the forest"] = [*map(model.label, test, found)]
            answers[f"{method}, signs as annotated"] = [model.label(s, s.spans) for s in test]
        rows = {key: metrics.gloss_scores(test, a) for key, a in answers.items()}
        for scores in rows.values():
            del scores["accuracy"]
        words = sum(span.label != UNKNOWN for stretch in test for span in stretch.spans)
        table(f"msl, {words} signs of {len(frequent)} glosses", rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--tracks", type=Path, required=True, help="where aec's landmarks are kept")
    parser.add_argument("--holistic", action="store_true", help="start from Holistic's landmarks")
    arguments = parser.parse_args()
    bench = Bench(
        holistic_tracks("aec", arguments.tracks) if arguments.holistic else arguments.tracks
    )
    for part in arguments.parts:
        getattr(bench, part)()
        print(f"\n{time.process_time():.0f} CPU seconds so far")
