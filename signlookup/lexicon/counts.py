"""This module counts how often each gloss is signed, and by how many people."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from signlookup.annotations.gloss_names import GlossNames
from signlookup.core.tables import headings, make_table
from signlookup.lexicon.transcripts import (
    Pattern,
    Transcripts,
    TranscriptSign,
    occurrences,
    patterns,
    person_key,
)
from signlookup.spotting.scope import Where
from signlookup_index import Store, TrackRecord
from signlookup_index.selection import field_named, fields_of, value_key

if TYPE_CHECKING:
    import pandas as pd

_FIGURES = {"tokens": int, "signers": int, "per_1000": float, "glossed": int, "out_of": int}

_Key = tuple[str | None, ...]


def count_table(
    store: Store,
    glosses: str | Sequence[str],
    by: str | Sequence[str],
    within: str | None,
    where: Where | None,
) -> "pd.DataFrame":
    """Make a row for each gloss and each value of the fields in `by`, the commonest gloss first."""
    transcripts = Transcripts(store, within, where)
    names = [by] if isinstance(by, str) else by
    groups = _Groups([field_named(name, store.tracks(), ["video"]) for name in names])
    spellings = transcripts.spellings
    wanted = patterns(glosses, spellings, GlossNames(store))
    tokens, glossed = Counter[tuple[_Key, int]](), Counter[tuple[_Key, int]]()
    totals, signers = Counter[int](), defaultdict(set)
    for signs in transcripts:
        group = [groups.of(track) if track else 0 for track in transcripts.chosen(signs)]
        partial = {n for n, sign in enumerate(signs) if not sign.token.in_full}
        running = (group[n] for n, sign in enumerate(signs) if sign.key and n not in partial)
        totals.update(filter(None, running))
        person = person_key(signs[0].track)
        for key, places in _counted(signs, wanted):
            if number := group[places[0]]:
                tokens[key, number] += 1
                glossed[key, number] += partial.isdisjoint(places)
                signers[key, number].add(person)
    overall = Counter[_Key]()
    for (key, _), found in tokens.items():
        overall[key] += found
    rows: list[tuple[object, ...]] = []
    for cell in sorted(tokens, key=lambda c: (-overall[c[0]], c[0], -tokens[c], c[1])):
        (key, number), part = cell, glossed[cell]
        gloss, total = " ".join(spellings[name or ""] for name in key), totals[number]
        rate = round(1000 * part / total, 3) if total else None
        rows.append(
            (gloss, *groups.values[number], tokens[cell], len(signers[cell]), rate, part, total)
        )
    fields = headings(groups.fields, ["gloss", *_FIGURES]).values()
    types = {field: str if field in ("video", "recording", "signer") else None for field in fields}
    return make_table({"gloss": str, **types, **_FIGURES}, rows)


def _counted(
    signs: Sequence[TranscriptSign], wanted: Sequence[Pattern]
) -> Iterator[tuple[_Key, tuple[int, ...]]]:
    """Give the keys and positions of each occurrence of a pattern or, with none, of each sign."""
    if not wanted:
        return (((sign.key,), (n,)) for n, sign in enumerate(signs) if sign.key)
    return ((tuple(signs[n].key for n in found), found) for found in occurrences(signs, wanted))


class _Groups:
    """This numbers the combinations of some fields' values from 1.

    Spellings that `where` takes for one value are one here too.
    """

    def __init__(self, fields: Sequence[str]) -> None:
        self.fields = list(dict.fromkeys(fields))
        self.values: dict[int, list[str | None]] = {}
        self._numbers: dict[tuple[str, ...], int] = {}
        self._tracks: dict[tuple[int, str | None], int] = {}

    def of(self, track: TrackRecord) -> int:
        if (person := (track.id, track.signer)) not in self._tracks:
            known = {"video": str(track.video.path)} | fields_of(track)
            values = [known.get(field, "") for field in self.fields]
            number = self._numbers.setdefault((*map(value_key, values),), len(self._numbers) + 1)
            self.values.setdefault(number, [value or None for value in values])
            self._tracks[person] = number
        return self._tracks[person]
