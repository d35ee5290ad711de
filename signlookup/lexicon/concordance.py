"""This module makes a concordance: each token of a gloss, among its neighbours."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from signlookup.annotations.gloss_names import GlossNames
from signlookup.annotations.imported import Utterances
from signlookup.core.errors import SignlookupError, check_at_least
from signlookup.core.hits import Hit
from signlookup.core.occurrences import Match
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


class Line(NamedTuple):
    """A line is one token or sequence, as a `hit` whose query is its gloss, with its neighbours."""

    hit: Hit
    before: str
    after: str
    source: str
    file: str | None


def concordance_lines(
    store: Store,
    glosses: str | Sequence[str],
    within: str | None,
    where: Where | None,
    neighbours: int,
) -> list[Line]:
    """Make a line for each token of some glosses, globs or sequences, by video and time."""
    check_at_least(0, neighbours=neighbours)
    transcripts = Transcripts(store, within, where)
    if not (wanted := patterns(glosses, transcripts.spellings, GlossNames(store))):
        raise SignlookupError("give a gloss")
    text, lines = Utterances(transcripts.table.imported), []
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
            match = Match(track, *span, " ".join(token.gloss for token in tokens), 1.0)
            line = Line(
                replace(match.to_hit(0), text=text.text(match)), " ".join(before), " ".join(after),
                ", ".join(dict.fromkeys(sources)), ", ".join(dict.fromkeys(named)) or None,
            )  # fmt: skip
            lines.append(line)
    lines.sort(key=lambda line: (line.hit.video, line.hit.start, line.hit.end))
    return [line._replace(hit=replace(line.hit, rank=n)) for n, line in enumerate(lines, 1)]


def concordance_table(store: Store, lines: Sequence[Line], *, clips: bool) -> "pd.DataFrame":
    """Make a row of each line. With `clips`, the last column names each one's clip."""
    last: Columns = {"clip": str} if clips else {}
    names = sorted(set[str]().union(*map(metadata_of, store.tracks())))
    fields = headings(names, [*_COLUMNS, *last])
    rows = [
        (
            hit.video, hit.start, hit.end, before, hit.query, after, hit.text, hit.signer, source,
            hit.track, hit.recording, file, *map(hit.metadata.get, fields),
            *([hit.clip] if clips else []),
        )
        for hit, before, after, source, file in lines
    ]  # fmt: skip
    return make_table({**_COLUMNS, **dict.fromkeys(fields.values()), **last}, rows)


def _neighbours(signs: Sequence[TranscriptSign], place: int, step: int, most: int) -> Iterator[str]:
    """Give up to `most` glosses on one side of a sign, the nearest first."""
    start, end = signs[place][:2]
    for n in range(place + step, place + step * (most + 1), step):
        if not 0 <= n < len(signs) or max(signs[n].start - end, start - signs[n].end) > _SILENCE:
            return
        start, end = min(start, signs[n].start), max(end, signs[n].end)
        yield signs[n].token.gloss
