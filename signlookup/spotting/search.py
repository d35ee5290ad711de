"""Searching an index: FAISS proposes windows, a ranker scores them, and peaks become hits."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from signlookup.errors import SignlookupError
from signlookup.hits import Hit
from signlookup.people import same_stretch
from signlookup.spotting.peaks import SILENT, Spot
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import Ranker
from signlookup.spotting.retrieve import Place, nearest_windows
from signlookup.spotting.windows import STRIDE, window, window_count
from signlookup.timeline import to_seconds

if TYPE_CHECKING:
    from signlookup.corpus import Corpus
    from signlookup_index import TrackRecord

Found = list[tuple["TrackRecord", Spot]]

DEPTH = 160
"""The fewest windows that are scored before a list is trusted."""

_GROWTH = 3


def search(
    corpus: "Corpus",
    query: Query,
    *,
    top: int | None = 20,
    min_score: float | None = None,
    within: str | None = None,
    where: Mapping[str, str] | None = None,
    tracks: "Sequence[TrackRecord] | None" = None,
    scorer: str | None = None,
    ranker: Ranker | None = None,
    exhaustive: bool = False,
) -> list[Hit]:
    """The best `top` hits that reach `min_score`; with `top=None`, all that do.

    `within` (a glob), `where` (metadata) or `tracks` restrict the candidates themselves.
    """
    if top is not None and top < 1:
        raise SignlookupError(f"top must be at least 1, not {top}")
    ranker = ranker or corpus.ranker(scorer)
    if tracks is None:
        tracks = tracks_to_search(corpus, within, where)
    records = {record.id: record for record in tracks}
    restricted = records.keys() != corpus.store.snapshot().tracks.keys()
    total = sum(window_count(record.frames) for record in records.values())
    curves = _Curves(corpus, ranker, query, records)
    depth = total if exhaustive or (top is None and min_score is None) else DEPTH + 2 * (top or 0)
    while True:
        # Choosing among so few would save little.
        if everything := 2 * depth >= total:
            places = [(r.id, n) for r in records.values() for n in range(window_count(r.frames))]
        else:
            places = nearest_windows(
                corpus.store, query, depth, list(records) if restricted else None
            )
        scores = curves.add([place for place in places if place[0] in records], top, min_score)
        found = _one_per_occurrence(curves.spots(min_score or 0.0))[:top]
        if everything or len(found) == top:
            break
        # The list is complete once the least promising candidates bring nothing more.
        if min_score is not None and not (scores[len(scores) * 2 // 3 :] >= min_score).any():
            break
        depth *= _GROWTH
    return [_hit(query.name, rank, *item) for rank, item in enumerate(found, 1)]


def tracks_to_search(
    corpus: "Corpus", within: str | None = None, where: Mapping[str, str] | None = None
) -> "list[TrackRecord]":
    """An empty choice is an error, since an empty list would say that the sign is absent."""
    # Getting the extractor first brings the features up to date with its weights.
    _ = corpus.store.encoding and corpus.extractor
    if tracks := corpus.store.tracks(within, where):
        return tracks
    if not corpus.store.tracks():
        raise SignlookupError(f"{corpus.store.path} holds no signing; run `signlookup index` first")
    asked = [f"matches {within}"] if within is not None else []
    asked += [f"has {field}={value}" for field, value in (where or {}).items()]
    raise SignlookupError(f"no indexed video with a signer {' and '.join(asked)}")


class _Curves:
    """The windows scored so far for one query."""

    def __init__(
        self, corpus: "Corpus", ranker: Ranker, query: Query, records: "Mapping[int, TrackRecord]"
    ) -> None:
        self.store, self.ranker, self.query, self.records = corpus.store, ranker, query, records
        self.scored: dict[Place, np.ndarray] = {}

    def add(self, places: list[Place], top: int | None, min_score: float | None) -> np.ndarray:
        """Score these windows, and those into which a peak runs on. Returns the best of each."""
        self._score(places)
        best = np.array([self.scored[place].max() for place in places])
        needed = max(min_score or 0, np.sort(best)[-top] if top and top <= len(best) else 0)
        self._score([beside for place in places for beside in self._unfinished(place, needed)])
        return best

    def _unfinished(self, place: Place, needed: float) -> Iterator[Place]:
        (track, number), curve = place, self.scored[place]
        floor = max(curve.max(), needed, 1e-9) * self.ranker.extent
        if number > 0 and curve[0] >= floor:
            yield track, number - 1
        if curve[-1] >= floor and number + 1 < window_count(self.records[track].frames):
            yield track, number + 1

    def _score(self, places: list[Place]) -> None:
        new = sorted(set(places) - self.scored.keys())
        curves = self.ranker.score_windows(self.query, self._windows(new))
        self.scored.update(zip(new, curves, strict=True))

    def _windows(self, places: list[Place]) -> Iterator[np.ndarray]:
        for track, group in groupby(places, key=lambda place: place[0]):
            features = self.store.features(track)
            yield from (window(features, number) for _, number in group)

    def spots(self, min_score: float) -> Found:
        found: Found = []
        places = enumerate(sorted(self.scored))
        for (track, _), group in groupby(places, key=lambda at: (at[1][0], at[1][1] - at[0])):
            run = [place for _, place in group]
            curve = np.concatenate([self.scored[place] for place in run])
            if curve.max(initial=SILENT) < min_score:
                continue
            first = run[0][1] * STRIDE
            found += [
                (self.records[track], Spot(first + spot.start, first + spot.end, spot.score))
                for spot in self.ranker.spots(curve)
                if spot.score >= min_score
            ]
        return sorted(found, key=_order)


def _order(item: "tuple[TrackRecord, Spot]") -> tuple[float, str, int, int]:
    # Rounded, since a score's last digits depend on what else was in its batch.
    record, spot = item
    return -float(f"{spot.score:.4g}"), str(record.video.path), record.number, spot.start


def _one_per_occurrence(found: Found) -> Found:
    """Drop a hit that another camera of the recording has already given."""
    kept: Found = []
    seen: dict[tuple[str, int], list[tuple[TrackRecord, float, float]]] = {}
    for record, spot in found:
        start, end = (time - record.video.offset for time in _times(record, spot))
        keys = [(record.video.recording, second) for second in range(int(start), int(end) + 1)]
        if any(
            other.video.id != record.video.id
            and (None in (other.signer, record.signer) or other.signer == record.signer)
            and same_stretch((start, end), (first, last))
            for key in keys
            for other, first, last in seen.get(key, ())
        ):
            continue
        kept.append((record, spot))
        for key in keys:
            seen.setdefault(key, []).append((record, start, end))
    return kept


def _times(record: "TrackRecord", spot: Spot) -> tuple[float, float]:
    return to_seconds(record.first_frame + spot.start), to_seconds(record.first_frame + spot.end)


def _hit(query: str, rank: int, record: "TrackRecord", spot: Spot) -> Hit:
    video = record.video
    start, end = _times(record, spot)
    score = float(f"{spot.score:.4g}")
    return Hit(
        query, rank, str(video.path), start, end, score,
        record.number, record.signer, video.recording, record.box,
    )  # fmt: skip
