"""The imported text around many signs, read once for each layer."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from signlookup.annotations.imported import TEXT_REACH, Imported
from signlookup.hits import Hit
from signlookup.occurrences import Occurrence
from signlookup.spans import Span, shared, shifted
from signlookup_index.layers import MarkRecord

if TYPE_CHECKING:
    from signlookup_index import Store


class Utterances:
    def __init__(self, imported: Imported) -> None:
        self.imported = imported
        self._marks = lru_cache(64)(lambda n: imported.store.layers.marks(imported.layers[n][0]))

    def _near(self, at: Occurrence) -> Iterator[tuple[MarkRecord, float, float]]:
        """What `Imported.text_at` gives, with the seconds to add and the signing's lag."""
        for layer, shift in self.imported.about(at.track, "text"):
            marks, back = self._marks(layer.id), shift + layer.lag
            first, last = at.start - back - TEXT_REACH, at.end - back + TEXT_REACH
            low = bisect_left(marks, first - layer.longest, key=lambda mark: mark.start)
            high = bisect_right(marks, last, key=lambda mark: mark.start)
            yield from ((mark, shift, layer.lag) for mark in marks[low:high] if mark.end >= first)

    def text(self, at: Occurrence) -> str | None:
        return " ".join(dict.fromkeys(mark.value for mark, *_ in self._near(at))) or None

    def span(self, at: Occurrence) -> Span | None:
        """From the start of its text to the end of the signing of it. None where there is none."""
        near = [shifted((m.start, m.end + max(lag, 0)), shift) for m, shift, lag in self._near(at)]
        if not near:
            return None
        start, end = max(near, key=lambda s: (shared(s, at.span), -abs(sum(s) - sum(at.span))))
        return min(start, at.start), max(end, at.end)


def utterance_spans(store: "Store", hits: Iterable[Hit]) -> list[Span | None]:
    tracks = {(str(track.video.path), track.number): track for track in store.tracks()}
    utterances = Utterances(Imported(store))
    return [utterances.span(Occurrence(tracks[h.video, h.track], h.start, h.end)) for h in hits]
