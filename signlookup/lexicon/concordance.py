"""Each token of a gloss, among its neighbours."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from signlookup.annotations.gloss_names import GlossNames
from signlookup.annotations.imported import Utterances
from signlookup.core.errors import SignlookupError
from signlookup.core.hits import headings
from signlookup.core.occurrences import Occurrence
from signlookup.core.spans import shifted
from signlookup.corpus import Corpus
from signlookup.lexicon.transcripts import Transcripts, TranscriptSign, occurrences, patterns
from signlookup.spotting.scope import Where
from signlookup_index.matching import metadata_of

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = (
    "video", "start", "end", "before", "gloss", "after", "text", "signer", "source", "track",
    "recording", "file",
)  # fmt: skip
NEIGHBOURS = 3
SILENCE = 5.0
"""Seconds with no gloss, beyond which a sign is no neighbour."""


def concordance(
    corpus: Corpus,
    glosses: str | Sequence[str],
    *,
    within: str | None = None,
    where: Where | None = None,
    neighbours: int = NEIGHBOURS,
) -> "pd.DataFrame":
    """A row for each token of these glosses, globs ("COM*") or sequences ("TÚ COMER")."""
    import pandas as pd

    header, rows = concordance_rows(corpus, glosses, within, where, neighbours)
    return pd.DataFrame(rows, columns=header)


def concordance_rows(
    corpus: Corpus,
    glosses: str | Sequence[str],
    within: str | None = None,
    where: Where | None = None,
    neighbours: int = NEIGHBOURS,
) -> tuple[list[str], list[tuple[object, ...]]]:
    """The header, and the rows by video and time."""
    if neighbours < 0:
        raise SignlookupError(f"neighbours must be at least 0, not {neighbours}")
    transcripts = Transcripts(corpus.store, within, where)
    if not (wanted := patterns(glosses, transcripts.spellings, GlossNames(corpus.store))):
        raise SignlookupError("give a gloss")
    fields = headings(sorted(set[str]().union(*map(metadata_of, corpus.store.tracks()))), COLUMNS)
    text, rows = Utterances(transcripts.table.imported), []
    for signs in transcripts.holding(set[str]().union(*(first for first, *_ in wanted))):
        chosen = transcripts.chosen(signs)
        for places in occurrences(signs, wanted):
            if (track := chosen[places[0]]) is None:
                continue
            own, video = [signs[place] for place in places], track.video
            span = shifted((max(own[0].start, -video.offset), own[-1].end), video.offset)
            before = [*_neighbours(signs, places[0], -1, neighbours)][::-1]
            after = _neighbours(signs, places[-1], 1, neighbours)
            tokens = [sign.token for sign in own]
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
    return [*COLUMNS, *fields.values()], sorted(rows, key=lambda row: row[:3])


def _neighbours(signs: Sequence[TranscriptSign], place: int, step: int, most: int) -> Iterator[str]:
    """The nearest first."""
    start, end = signs[place][:2]
    for n in range(place + step, place + step * (most + 1), step):
        if not 0 <= n < len(signs) or max(signs[n].start - end, start - signs[n].end) > SILENCE:
            return
        start, end = min(start, signs[n].start), max(end, signs[n].end)
        yield signs[n].token.gloss
