"""This module chooses entries by their fields and senses, and lists them in a table."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from signlookup.core.errors import SignlookupError
from signlookup.core.tables import headings, make_table
from signlookup.core.text import normalize_name
from signlookup.dictionary.entries import DictionaryEntry
from signlookup.dictionary.saved_examples import BY_HAND
from signlookup.dictionary.signbank import sense_cells, senses
from signlookup_index.examples import ExampleRecord
from signlookup_index.selection import Condition, Where, parse_conditions

if TYPE_CHECKING:
    import pandas as pd

_HEADINGS = {
    "handshape": ("strong hand", "initial dominant handshape", "dominant handshape"),
    "location": ("initial primary location", "primary location"),
}
"""These are Signbank's headings for the fields that people ask for."""
_COLUMNS = {"gloss": str, "examples": int, "variants": str, "signbank_id": str, "senses": str}
_OWN_FIELDS = "gloss", "variant", "signbank_id", "senses"
"""Entries can be chosen by these, whatever columns their table had."""
_ON_SCREEN = 3
"""A screen has room for this many fields. A Signbank export has over fifty."""


def field_names(entries: Iterable[DictionaryEntry]) -> list[str]:
    """List the headings of some entries' fields. Spellings of one heading count once."""
    names: dict[str, str] = {}
    for name in (name for entry in entries for fields in entry.fields for name in fields):
        names.setdefault(heading_key(name), name)
    return list(names.values())


def find_field(name: str, known: Iterable[str]) -> str | None:
    """Find which of the `known` headings a name stands for.

    >>> find_field("handshape", ["Location", "Strong Hand"])
    'Strong Hand'
    """
    by_key, key = {heading_key(heading): heading for heading in known}, heading_key(name)
    return next(
        (by_key[alias] for alias in (key, *_HEADINGS.get(key, ())) if alias in by_key), None
    )


def field_values(entry: DictionaryEntry, names: Iterable[str]) -> dict[str, str]:
    """Give an entry's value under each heading. Its examples' values are joined if they differ."""
    values: dict[str, dict[str, None]] = defaultdict(dict)
    for fields in entry.fields:
        for name, value in fields.items():
            values[heading_key(name)][value] = None
    return {name: "; ".join(values[heading_key(name)]) for name in names}


def describes_form(name: str) -> bool:
    """Tell whether a dictionary's field of this name is about how the sign is made."""
    return heading_key(name) in (*_HEADINGS, "handedness")


def entry_conditions(where: Where | None) -> list[Condition]:
    """Parse the conditions that choose entries. Their values are text, so `<` and `>` are too."""
    listed = [where] if isinstance(where, str) else where or ()
    conditions = []
    for text in map(str, parse_conditions(where) if isinstance(where, Mapping) else listed):
        if not (parts := re.fullmatch(r"(?s)\s*([^=]*?[^=\s!])\s*(!?=)(.*)", text)):
            raise SignlookupError(f"{text}: write FIELD=VALUE, such as location=chin")
        conditions.append(Condition(*parts.groups()))
    return conditions


def entries_having(
    entries: Sequence[DictionaryEntry], where: Where | None, *, narrow: bool = False
) -> list[DictionaryEntry]:
    """Keep the entries with an example that meets each FIELD=VALUE, or any of several values.

    With `narrow`, each loses the clips and the fields of its other examples.
    """
    known = field_names(entries)
    asked: dict[tuple[str, str], set[str]] = defaultdict(set)
    for name, relation, value in entry_conditions(where):
        if not (found := find_field(name, known) or find_field(name, _OWN_FIELDS)):
            has = ", ".join(sorted(known)) or "none; add it from a table or export"
            raise SignlookupError(f"the dictionary has no field {name!r}; it has {has}")
        values = value, *filter(str.strip, value.split(","))
        asked[heading_key(found), relation].update(map(normalize_name, values))

    def fits(entry: DictionaryEntry, example: ExampleRecord) -> bool:
        cells = _cells(entry, example) if asked else {}
        return all(
            values.isdisjoint(cells.get(name) or [""]) == (relation == "!=")
            for (name, relation), values in asked.items()
        )

    chosen = []
    for entry in entries:
        # The examples that were kept on the review page have no fields.
        listed = [e for e in entry.examples if e.origin != BY_HAND] or entry.examples
        if fitting := [example for example in listed if fits(entry, example)]:
            kept = tuple(e for e in entry.examples if e in fitting or e.origin == BY_HAND)
            chosen.append(replace(entry, examples=kept) if narrow else entry)
    return chosen


def _cells(entry: DictionaryEntry, example: ExampleRecord) -> dict[str, set[str]]:
    """Give the values that an example matches in each field. Any one of its senses will do."""
    fields = {} if example.origin == BY_HAND else example.fields
    cells = {heading_key(name): [value] for name, value in fields.items()}
    for name in sense_cells(fields):
        cells[heading_key(name)] += senses({name: fields[name]})
    own = [entry.gloss], [example.variant or ""], [example.signbank_id or ""], senses(fields)
    for name, values in zip(_OWN_FIELDS, own, strict=True):
        cells.setdefault(heading_key(name), []).extend(filter(None, values))
    return {name: set(map(normalize_name, values)) for name, values in cells.items()}


def choose_entries(
    entries: Sequence[DictionaryEntry], where: Where, *, narrow: bool = False
) -> list[DictionaryEntry]:
    """Do `entries_having` for a job. An empty choice is an error, since it is likely a mistake."""
    if not (chosen := entries_having(entries, where, narrow=narrow)):
        raise SignlookupError(
            "no entry has what `entries=` asks for; `corpus.dictionary.list()` shows their fields"
        )
    return chosen


def entry_table(entries: Iterable[DictionaryEntry], names: Sequence[str]) -> "pd.DataFrame":
    """Make a table with a row for each entry, and a column for each of the fields named."""
    rows, names = [], [name for name in names if heading_key(name) != "senses"]
    for entry in entries:
        variants = sorted({example.variant for example in entry.examples if example.variant})
        own = entry.gloss, len(entry.examples), ", ".join(variants), entry.signbank_id
        values = (value or None for value in field_values(entry, names).values())
        written = dict.fromkeys(text for some in entry.written_senses.values() for text in some)
        rows.append((*own, "; ".join(written) or None, *values))
    # Fields stay text: the handshape 5 is no more a number than B is.
    return make_table(_COLUMNS | dict.fromkeys(headings(names, _COLUMNS).values(), str), rows)


def main_columns(table: "pd.DataFrame", asked: Iterable[str]) -> "pd.DataFrame":
    """Narrow an `entry_table` to a screen: to the fields asked about, and then the first few."""
    fields = [name for name in table.columns[len(_COLUMNS) :] if table[name].notna().any()]
    wanted = [found for name in asked if (found := find_field(name, fields))]
    usual = [found for name in _HEADINGS if (found := find_field(name, fields))]
    others = [name for name in fields if not senses({name: "any"})]
    shown = list(dict.fromkeys([*wanted, *usual, *others]))[: max(len(wanted), _ON_SCREEN)]
    filled = [name for name in _COLUMNS if table.empty or any(table[name].dropna())]
    return table[[*filled, *shown]]


def heading_key(heading: str) -> str:
    """Give a key that all spellings of a heading share."""
    return normalize_name(re.sub("[_-]", " ", heading))
