"""The annotated stretches of a corpus on one timeline, against which each query is scored."""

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
from signlookup.evaluation.report import ALL, OTHER_SIGNER, SAME_SIGNER, Score
from signlookup.evaluation.search_metrics import (
    MIN_IOU,
    balanced_windows,
    detect,
    detect_in_windows,
    ranking_figures,
)
from signlookup.spotting.windows import STRIDE, WINDOW

_UNSCORED = -1


class Truth:
    """Tracks lie end to end. `signer` (T,) numbers who signs in each frame that is scored."""

    def __init__(self, tokens: Sequence[Token], regions: Regions | None = None) -> None:
        self.tracks = {token.track.id: token.track for token in tokens}
        self.untimed = {token.track.video.id for token in tokens if not token.timed}
        self.signers_known = all(token.signer for token in tokens)
        self._numbers: dict[str | int, int] = {}
        lengths = [to_frame(track.video.duration + 1) + 1 for track in self.tracks.values()]
        starts = np.cumsum([0, *lengths]).tolist()
        self._first = dict(zip(self.tracks, starts, strict=False))
        self._length = dict(zip(self.tracks, lengths, strict=True))
        self.signer = np.full(starts[-1], _UNSCORED, np.int32)
        self._timed = np.zeros(starts[-1], bool)
        self._windows = self._mark(tokens, scored_regions(tokens) if regions is None else regions)
        self._occurrences: dict[str, list[tuple[Occurrence, int]]] = defaultdict(list)
        self.spelling: dict[str, str] = {}
        for token in tokens:
            if self._signer_at(token) != _UNSCORED:
                key = normalize_name(token.gloss)
                self._occurrences[key].append((token, self._number(token)))
                self.spelling.setdefault(key, token.gloss)

    def _number(self, token: Token) -> int:
        name = normalize_name(token.signer or "") or token.track.id
        return self._numbers.setdefault(name, len(self._numbers))

    def _frames(self, place: Occurrence) -> tuple[int, int]:
        origin, last = self._first[place.track.id], self._length[place.track.id] - 1
        first = min(max(to_frame(place.start), 0), last)
        return origin + first, origin + min(max(to_frame(place.end), first + 1), last + 1)

    def _mark(self, tokens: Sequence[Token], regions: Regions) -> np.ndarray:
        """Fills in who signs where, and gives the (N, 2) windows of the timed regions."""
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
        """A hit is scored if enough of it lies in a region for it to be right."""
        if place.track.id not in self.tracks:
            return _UNSCORED
        start, end = self._frames(place)
        inside = [signer for signer in self.signer[start:end].tolist() if signer != _UNSCORED]
        return inside[len(inside) // 2] if len(inside) >= MIN_IOU * (end - start) else _UNSCORED

    def scored_rows(self, track_id: int) -> np.ndarray:
        """(frames,) mask over the rows of a track's features."""
        first = self._first[track_id] + self.tracks[track_id].first_frame
        last = min(
            first + self.tracks[track_id].frames, self._first[track_id] + self._length[track_id]
        )
        return np.asarray(self.signer[first:last] != _UNSCORED)

    @property
    def seconds(self) -> float:
        return to_seconds(int(np.count_nonzero(self.signer != _UNSCORED)))

    def _is_source(self, probe: EvalQuery, place: Occurrence) -> bool:
        if probe.origin is None or probe.origin.track.video.id != place.track.video.id:
            return False
        if place.track.video.id in self.untimed or not probe.origin.timed:
            return True
        return (
            probe.origin.track.id == place.track.id
            and iou(probe.origin.span, place.span) >= MIN_IOU
        )

    def occurrences(self, probe: EvalQuery) -> list[tuple[Occurrence, int]]:
        """Where the gloss is and who signs it, but for the place that the query was cut from."""
        found = self._occurrences.get(normalize_name(probe.gloss), [])
        return [(place, signer) for place, signer in found if not self._is_source(probe, place)]

    def _own_signer(self, probe: EvalQuery) -> int:
        """A number that no frame has, if the query's signer is not in the corpus."""
        if probe.origin and (signer := self._signer_at(probe.origin)) != _UNSCORED:
            return signer
        name = normalize_name(probe.signer or (probe.origin and probe.origin.signer) or "")
        return self._numbers.get(name or (probe.origin.track.id if probe.origin else ""), -2)

    def score(
        self, probe: EvalQuery, found: Iterable[Match], threshold: float | None
    ) -> Iterator[tuple[str, Score]]:
        """Hits come best first. A task on which there is nothing to find is left out."""
        hits = [
            (place, signer)
            for place in found
            if (signer := self._signer_at(place)) != _UNSCORED and not self._is_source(probe, place)
        ]
        occurrences, own = self.occurrences(probe), self._own_signer(probe)
        for task, sides in ((ALL, (False, True)), (OTHER_SIGNER, (False,)), (SAME_SIGNER, (True,))):
            wanted = [place for place, signer in occurrences if (signer == own) in sides]
            if not wanted:
                continue
            ranked = [place for place, signer in hits if (signer == own) in sides]
            ranking = ranking_figures(ranked, wanted, self.untimed)
            if threshold is None or all(place.track.video.id in self.untimed for place in wanted):
                yield task, Score(len(wanted), ranking)
                continue
            region = self._timed & (len(sides) == 2 or (self.signer == own) == sides[0])
            reference = self._units(wanted)
            hypothesis = self._units(place for place in ranked if place.score >= threshold)
            windows = self._windows[region[self._windows.sum(1) // 2]]
            if probe.origin and probe.origin.track.id in self.tracks:
                start, end = self._frames(probe.origin)
                region[start:end] = False
                windows = windows[(windows[:, 1] <= start) | (windows[:, 0] >= end)]
            seed = zlib.crc32(normalize_name(probe.gloss).encode())
            windows = balanced_windows(windows, reference, seed)
            in_windows = detect_in_windows(reference, hypothesis, windows)
            yield (
                task,
                Score(len(wanted), ranking, in_windows, detect(reference, hypothesis, region)),
            )

    def _units(self, places: Iterable[Occurrence]) -> list[tuple[int, int]]:
        return [self._frames(place) for place in places if place.track.video.id not in self.untimed]
