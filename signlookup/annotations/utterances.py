"""The imported text around many signs, read once for each annotation set."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from signlookup.annotations.imported import TEXT_REACH, Imported
from signlookup.hits import Hit
from signlookup.occurrences import Occurrence
from signlookup.spans import Span, shared, shifted
from signlookup_index.annotations import AnnotationRecord

if TYPE_CHECKING:
    from signlookup_index import Store


class Utterances:
    def __init__(self, imported: Imported) -> None:
        self.imported = imported
        self._pieces = lru_cache(64)(
            lambda n: imported.store.annotations.of_set(imported.sets[n][0])
        )

    def _near(self, at: Occurrence) -> Iterator[tuple[AnnotationRecord, float, float]]:
        """What `Imported.text_at` gives, with the seconds to add and the signing's lag."""
        for text_set, shift in self.imported.about(at.track, "text"):
            pieces, back = self._pieces(text_set.id), shift + text_set.lag
            first, last = at.start - back - TEXT_REACH, at.end - back + TEXT_REACH
            low = bisect_left(pieces, first - text_set.longest, key=lambda piece: piece.start)
            high = bisect_right(pieces, last, key=lambda piece: piece.start)
            yield from (
                (piece, shift, text_set.lag) for piece in pieces[low:high] if piece.end >= first
            )

    def text(self, at: Occurrence) -> str | None:
        return " ".join(dict.fromkeys(piece.value for piece, *_ in self._near(at))) or None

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
