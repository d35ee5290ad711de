"""This module makes a concordance: each token of a gloss, among its neighbours."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from signlookup.annotations.gloss_names import GlossNames
from signlookup.annotations.imported import Utterances
from signlookup.core.errors import SignlookupError, check_at_least
from signlookup.core.occurrences import Occurrence
from signlookup.core.spans import shifted
from signlookup.core.tables import Columns, headings, make_table
from signlookup.lexicon.transcripts import Transcripts, TranscriptSign, occurrences, patterns
from signlookup.spotting.scope import Where
from signlookup_index import Store
from signlookup_index.selection import metadata_of

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS: Columns = {
    "video": str, "start": float, "end": float, "before": str, "gloss": str, "after": str,
    "text": str, "signer": str, "source": str, "track": int, "recording": str, "file": str,
}  # fmt: skip
_SILENCE = 5.0
"""A sign is no neighbour beyond this many seconds with no gloss."""


def concordance_table(
    store: Store,
    glosses: str | Sequence[str],
    within: str | None,
    where: Where | None,
    neighbours: int,
) -> "pd.DataFrame":
    """Make a row for each token of some glosses, globs or sequences, by video and time."""
    check_at_least(0, neighbours=neighbours)
    transcripts = Transcripts(store, within, where)
    if not (wanted := patterns(glosses, transcripts.spellings, GlossNames(store))):
        raise SignlookupError("give a gloss")
    fields = headings(sorted(set[str]().union(*map(metadata_of, store.tracks()))), _COLUMNS)
    text, rows = Utterances(transcripts.table.imported), []
    for signs in transcripts.holding(set[str]().union(*(first for first, *_ in wanted))):
        chosen = transcripts.chosen(signs)
        for places in occurrences(signs, wanted):
            if (track := chosen[places[0]]) is None:
                continue
            found, video = [signs[place] for place in places], track.video
            span = shifted((max(found[0].start, -video.offset), found[-1].end), video.offset)
            before = [*_neighbours(signs, places[0], -1, neighbours)][::-1]
            after = _neighbours(signs, places[-1], 1, neighbours)
            tokens = [sign.token for sign in found]
            sources = ("imported" if token.annotation else "accepted" for token in tokens)
            named = (token.source.name for token in tokens if token.source)
            row = (
                str(video.path), *span,
                " ".join(before), " ".join(token.gloss for token in tokens), " ".join(after),
                text.text(Occurrence(track, *span)), track.signer,
                ", ".join(dict.fromkeys(sources)), track.number, video.recording,
                ", ".join(dict.fromkeys(named)) or None, *map(metadata_of(track).get, fields),
            )  # fmt: skip
            rows.append(row)
    rows.sort(key=lambda row: row[:3])
    return make_table({**_COLUMNS, **dict.fromkeys(fields.values())}, rows)


def _neighbours(signs: Sequence[TranscriptSign], place: int, step: int, most: int) -> Iterator[str]:
    """Give up to `most` glosses on one side of a sign, the nearest first."""
    start, end = signs[place][:2]
    for n in range(place + step, place + step * (most + 1), step):
        if not 0 <= n < len(signs) or max(signs[n].start - end, start - signs[n].end) > _SILENCE:
            return
        start, end = min(start, signs[n].start), max(end, signs[n].end)
        yield signs[n].token.gloss
