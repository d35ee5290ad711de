"""This module chooses entries by their fields and senses, and lists them in a table."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from signlookup.core.errors import SignlookupError
from signlookup.core.tables import headings, make_table
from signlookup.core.text import normalize_name
from signlookup.dictionary.entries import DictionaryEntry
from signlookup.dictionary.signbank import senses
from signlookup_index.selection import Where, parse_conditions

if TYPE_CHECKING:
    import pandas as pd

_HEADINGS = {
    "handshape": ("strong hand", "initial dominant handshape", "dominant handshape"),
    "location": ("initial primary location", "primary location"),
}
"""These are Signbank's headings for the fields that people ask for."""
_COLUMNS = {"gloss": str, "examples": int, "variants": str, "signbank_id": str, "senses": str}
_ON_SCREEN = 3
"""A screen has room for this many fields. A Signbank export has over fifty."""


def field_names(entries: Iterable[DictionaryEntry]) -> list[str]:
    """List the headings of some entries' fields. Spellings of one heading count once."""
    names: dict[str, str] = {}
    for name in (name for entry in entries for fields in entry.fields for name in fields):
        names.setdefault(_heading_key(name), name)
    return list(names.values())


def find_field(name: str, known: Iterable[str]) -> str | None:
    """Find which of the `known` headings a name stands for.

    >>> find_field("handshape", ["Location", "Strong Hand"])
    'Strong Hand'
    """
    by_key, key = {_heading_key(heading): heading for heading in known}, _heading_key(name)
    return next(
        (by_key[alias] for alias in (key, *_HEADINGS.get(key, ())) if alias in by_key), None
    )


def field_values(entry: DictionaryEntry, names: Iterable[str]) -> dict[str, str]:
    """Give an entry's value under each heading. Its examples' values are joined if they differ."""
    values: dict[str, dict[str, None]] = defaultdict(dict)
    for fields in entry.fields:
        for name, value in fields.items():
            values[_heading_key(name)][value] = None
    return {name: "; ".join(values[_heading_key(name)]) for name in names}


def entries_having(
    entries: Sequence[DictionaryEntry], where: Where | None
) -> list[DictionaryEntry]:
    """Keep the entries with an example that meets each FIELD=VALUE, or any of several values."""
    known, listed = field_names(entries), [where] if isinstance(where, str) else where or ()
    allowed: dict[str, set[str]] = defaultdict(set)
    for condition in map(str, parse_conditions(where) if isinstance(where, Mapping) else listed):
        name, equals, value = condition.partition("=")
        if not (name.strip() and equals):
            raise SignlookupError(f"{condition}: write FIELD=VALUE, such as location=chin")
        if not (found := find_field(name, known)):
            has = ", ".join(sorted(known)) or "none; add it from a table or export"
            raise SignlookupError(f"the dictionary has no field {name.strip()!r}; it has {has}")
        values = value, *filter(str.strip, value.split(","))
        allowed[_heading_key(found)].update(map(normalize_name, values))

    def fits(fields: Mapping[str, str]) -> bool:
        cells = {_heading_key(name): normalize_name(value) for name, value in fields.items()}
        return all(cells.get(name, "") in values for name, values in allowed.items())

    return [entry for entry in entries if any(map(fits, entry.fields or [{}]))]


def choose_entries(entries: Sequence[DictionaryEntry], where: Where) -> list[DictionaryEntry]:
    """Do `entries_having` for a job. An empty choice is an error, since it is likely a mistake."""
    if not (chosen := entries_having(entries, where)):
        raise SignlookupError(
            "no entry has what `entries=` asks for; `corpus.dictionary.list()` shows their fields"
        )
    return chosen


def entry_table(entries: Iterable[DictionaryEntry], names: Sequence[str]) -> "pd.DataFrame":
    """Make a table with a row for each entry, and a column for each of the fields named."""
    rows = []
    for entry in entries:
        variants = sorted({example.variant for example in entry.examples if example.variant})
        own = entry.gloss, len(entry.examples), ", ".join(variants), entry.signbank_id
        values = (value or None for value in field_values(entry, names).values())
        rows.append((*own, ", ".join(entry.senses) or None, *values))
    # Fields stay text: the handshape 5 is no more a number than B is.
    return make_table(_COLUMNS | dict.fromkeys(headings(names, _COLUMNS).values(), str), rows)


def main_columns(table: "pd.DataFrame", asked: Iterable[str]) -> "pd.DataFrame":
    """Narrow an `entry_table` to a screen: to the fields asked about, and then the first few."""
    fields = [name for name in table.columns[len(_COLUMNS) :] if table[name].notna().any()]
    wanted = [found for name in asked if (found := find_field(name, fields))]
    usual = [found for name in _HEADINGS if (found := find_field(name, fields))]
    others = [name for name in fields if not senses({name.removeprefix("metadata_"): "any"})]
    shown = list(dict.fromkeys([*wanted, *usual, *others]))[: max(len(wanted), _ON_SCREEN)]
    filled = [name for name in _COLUMNS if table.empty or any(table[name].dropna())]
    return table[[*filled, *shown]]


def _heading_key(heading: str) -> str:
    return normalize_name(re.sub("[_-]", " ", heading))
