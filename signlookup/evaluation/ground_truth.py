"""This module holds the ground truth on one timeline, and scores each query's hits against it."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from signlookup.annotations.tokens import Token
from signlookup.core.occurrences import Match, Occurrence
from signlookup.core.spans import iou, merge_spans, to_frame, to_seconds
from signlookup.core.text import normalize_name
from signlookup.evaluation.queries import EvalQuery
from signlookup.evaluation.reference import Regions, scored_regions
from signlookup.evaluation.regions import UNSCORED, RegionSearch
from signlookup.evaluation.report import ALL, OTHER_SIGNER, SAME_SIGNER, Score
from signlookup.evaluation.search_metrics import (
    DEPTH,
    MIN_IOU,
    balanced_windows,
    detect,
    detect_in_windows,
    judged_hits,
    ranking_figures,
)
from signlookup.spotting.windows import STRIDE, WINDOW, window_count

_SPARE_HITS = 1.2


class GroundTruth:
    """The ground truth lays all glossed tracks end to end on one timeline of T frames.

    `signer`, (T,), numbers who signs in each frame that is scored.
    """

    def __init__(self, tokens: Sequence[Token], regions: Regions | None = None) -> None:
        # Not by id: the windows that are drawn must not depend on which video was indexed first.
        tracks = sorted({t.track for t in tokens}, key=lambda t: (t.video.path, t.number))
        self.tracks = {track.id: track for track in tracks}
        self.untimed = {token.track.video.id for token in tokens if not token.timed}
        self.signers_known = all(token.signer for token in tokens)
        self._numbers: dict[str | int, int] = {}
        lengths = [to_frame(track.video.duration + 1) + 1 for track in self.tracks.values()]
        starts = np.cumsum([0, *lengths]).tolist()
        self._first = dict(zip(self.tracks, starts, strict=False))
        self._length = dict(zip(self.tracks, lengths, strict=True))
        self.signer = np.full(starts[-1], UNSCORED, np.int32)
        self._timed = np.zeros(starts[-1], bool)
        regions = scored_regions(tokens) if regions is None else regions
        self._windows = self._fill_signers(tokens, regions)
        self._occurrences: dict[str, list[tuple[Occurrence, int]]] = defaultdict(list)
        self.spelling: dict[str, str] = {}
        for token in tokens:
            if self._signer_at(token) != UNSCORED:
                self._occurrences[token.key].append((token, self._number(token)))
                self.spelling.setdefault(token.key, token.gloss)

    def _number(self, token: Token) -> int:
        name = normalize_name(token.signer or "") or token.track.id
        return self._numbers.setdefault(name, len(self._numbers))

    def _frames(self, place: Occurrence) -> tuple[int, int]:
        origin, last = self._first[place.track.id], self._length[place.track.id] - 1
        first = min(max(to_frame(place.start), 0), last)
        return origin + first, origin + min(max(to_frame(place.end), first + 1), last + 1)

    def _fill_signers(self, tokens: Sequence[Token], regions: Regions) -> np.ndarray:
        """Fill in who signs where, and give the (N, 2) windows of the timed regions."""
        by_track = defaultdict(list)
        for token in sorted(tokens, key=lambda token: token.start):
            by_track[token.track.id].append(token)
        windows = []
        for track_id, track in self.tracks.items():
            begins = np.array([self._frames(token)[0] for token in by_track[track_id]])
            signers = np.array([self._number(token) for token in by_track[track_id]])
            for span in merge_spans(regions.get(track_id, ())):
                start, end = self._frames(Occurrence(track, *span))
                latest = np.searchsorted(begins, np.arange(start, end), side="right") - 1
                self.signer[start:end] = signers[np.maximum(latest, 0)]
                if track.video.id not in self.untimed:
                    self._timed[start:end] = True
                    firsts = range(start, max(end - WINDOW + STRIDE, start + 1), STRIDE)
                    windows += [(first, min(first + WINDOW, end)) for first in firsts]
        return np.array(windows, int).reshape(-1, 2)

    def _signer_at(self, place: Occurrence) -> int:
        """Give the signer at a hit, if enough of it lies in a region for it to be right."""
        if place.track.id not in self.tracks:
            return UNSCORED
        start, end = self._frames(place)
        inside = [signer for signer in self.signer[start:end].tolist() if signer != UNSCORED]
        return inside[len(inside) // 2] if len(inside) >= MIN_IOU * (end - start) else UNSCORED

    def region_search(self) -> RegionSearch:
        """Make the search of the windows that lie in or beside a scored region."""
        signers = {}
        for track in self.tracks.values():
            origin, count = self._first[track.id], window_count(track.frames)
            rows = self.signer[origin : origin + self._length[track.id]][track.first_frame :]
            padded = np.full((count + 2) * STRIDE, UNSCORED)
            padded[STRIDE:][: min(len(rows), track.frames)] = rows[: track.frames]
            own = padded.reshape(-1, STRIDE).max(1)
            beside = np.maximum(own[:-2], own[2:])
            signers[track.id] = np.where(own[1:-1] != UNSCORED, own[1:-1], beside)
        return RegionSearch(self.tracks, signers)

    @property
    def seconds(self) -> float:
        return to_seconds(int(np.count_nonzero(self.signer != UNSCORED)))

    def _is_origin(self, query: EvalQuery, place: Occurrence) -> bool:
        if query.origin is None or query.origin.track.video.id != place.track.video.id:
            return False
        if place.track.video.id in self.untimed or not query.origin.timed:
            return True
        return (
            query.origin.track.id == place.track.id
            and iou(query.origin.span, place.span) >= MIN_IOU
        )

    def occurrences(self, query: EvalQuery) -> list[tuple[Occurrence, int]]:
        """List where a query's gloss occurs and who signs it, except the query's own origin."""
        found = self._occurrences.get(normalize_name(query.gloss), [])
        return [(place, signer) for place, signer in found if not self._is_origin(query, place)]

    def query_signer(self, query: EvalQuery) -> int:
        """Give the number of the query's signer, or an unused one for an outsider."""
        if query.origin and (signer := self._signer_at(query.origin)) != UNSCORED:
            return signer
        name = normalize_name(query.signer or (query.origin and query.origin.signer) or "")
        return self._numbers.get(name or (query.origin.track.id if query.origin else ""), -2)

    def depths(self, query: EvalQuery) -> tuple[int, int]:
        """Count the hits by other signers, and by the query's own, that its scores may read."""
        same, signers = self.query_signer(query), [signer for _, signer in self.occurrences(query)]
        wanted = len(signers) - signers.count(same), signers.count(same)
        # Some hits do not count: one on the query itself, and those that only touch a region.
        others, own = (round(_SPARE_HITS * max(DEPTH, 2 * count)) for count in wanted)
        return others, own

    def score(
        self, query: EvalQuery, found: Iterable[Match], threshold: float
    ) -> Iterator[tuple[str, Score]]:
        """Score a query's hits, given best first, on each task.

        On a task with nothing to find, the score has only the hits, all of which are wrong.
        """
        hits = [
            (place, signer)
            for place in found
            if (signer := self._signer_at(place)) != UNSCORED and not self._is_origin(query, place)
        ]
        occurrences, same = self.occurrences(query), self.query_signer(query)
        for task, sides in ((ALL, (False, True)), (OTHER_SIGNER, (False,)), (SAME_SIGNER, (True,))):
            wanted = [place for place, signer in occurrences if (signer == same) in sides]
            ranked = [place for place, signer in hits if (signer == same) in sides]
            judged = judged_hits(query.name or query.gloss, ranked, wanted, self.untimed)
            if not wanted:
                yield task, Score(0, {}, judged)
                continue
            ranking = ranking_figures(ranked, wanted, self.untimed)
            if all(place.track.video.id in self.untimed for place in wanted):
                yield task, Score(len(wanted), ranking, judged)
                continue
            region = self._timed & (len(sides) == 2 or (self.signer == same) == sides[0])
            reference = self._units(wanted)
            hypothesis = self._units(place for place in ranked if place.score >= threshold)
            windows = self._windows[region[self._windows.sum(1) // 2]]
            if query.origin and query.origin.track.id in self.tracks:
                start, end = self._frames(query.origin)
                region[start:end] = False
                windows = windows[(windows[:, 1] <= start) | (windows[:, 0] >= end)]
            seed = zlib.crc32(normalize_name(query.gloss).encode())
            windows = balanced_windows(windows, reference, seed)
            in_windows = detect_in_windows(reference, hypothesis, windows)
            whole = detect(reference, hypothesis, region)
            yield task, Score(len(wanted), ranking, judged, in_windows, whole)

    def _units(self, places: Iterable[Occurrence]) -> list[tuple[int, int]]:
        return [self._frames(place) for place in places if place.track.video.id not in self.untimed]
