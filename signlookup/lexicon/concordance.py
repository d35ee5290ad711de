"""This module makes a concordance: each token of a gloss, among its neighbours."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from signlookup.annotations.gloss_names import GlossNames
from signlookup.annotations.imported import Utterances
from signlookup.core.errors import SignlookupError, check_at_least
from signlookup.core.garbage import collection_paused
from signlookup.core.hits import Hit
from signlookup.core.occurrences import Match
from signlookup.core.spans import shifted
from signlookup.core.tables import Columns, headings, make_table
from signlookup.lexicon.transcripts import Transcripts, occurrences, patterns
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


@collection_paused()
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
    text, found = Utterances(transcripts.table.imported), []
    for signs in transcripts.holding(set[str]().union(*(first for first, *_ in wanted))):
        (tracks, shown), tokens = transcripts.chosen(signs), signs.tokens
        spans = signs.start.tolist(), signs.end.tolist()
        numbers, spellings = tokens.gloss.tolist(), tokens.glosses.in_order
        for places in occurrences(signs, wanted):
            if shown[places[0]] < 0:
                continue
            track, start, end = tracks[shown[places[0]]], spans[0][places[0]], spans[1][places[-1]]
            span = shifted((max(start, -track.video.offset), end), track.video.offset)
            earlier = _neighbours(*spans, places[0], -1, neighbours)[::-1]
            before, gloss, after = (
                " ".join([spellings[numbers[n]] for n in some])
                for some in (earlier, places, _neighbours(*spans, places[-1], 1, neighbours))
            )
            origins = [tokens.origins[tokens.origin[place]] for place in places]
            sources = {"imported" if origin.imported else "accepted": 0 for origin in origins}
            files = ", ".join({origin.source.name: 0 for origin in origins if origin.source})
            match = Match(track, *span, gloss, 1.0)
            found.append(
                (match, text.text(match), before, after, ", ".join(sources), files or None)
            )
    found.sort(key=lambda line: (str(line[0].track.video.path), line[0].start, line[0].end))
    return [
        Line(match.to_hit(rank, said), before, after, source, file)
        for rank, (match, said, before, after, source, file) in enumerate(found, 1)
    ]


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


def _neighbours(
    starts: Sequence[float], ends: Sequence[float], place: int, step: int, most: int
) -> list[int]:
    """List the positions of up to `most` signs on one side of a sign, the nearest first."""
    start, end, found = starts[place], ends[place], []
    for n in range(place + step, place + step * (most + 1), step):
        if not 0 <= n < len(starts) or starts[n] - end > _SILENCE or start - ends[n] > _SILENCE:
            break
        start, end = min(start, starts[n]), max(end, ends[n])
        found.append(n)
    return found
