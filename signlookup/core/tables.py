"""This module makes every table that the library returns, as a DataFrame with typed columns."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

Columns = Mapping[str, type | None]
"""This maps a table's headings to their types. A field of the user's metadata has None."""

_ROWS_AT_ONCE = 10_000
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,8})\.(0|[0-9]{0,5}[1-9])")


def make_table(columns: Columns, rows: Iterable[Sequence[object]]) -> "pd.DataFrame":
    """Make a DataFrame in which numbers are numbers, even where some cells or all are empty.

    A field of the metadata holds numbers if each of its values is one, and would be written the
    same again. An id such as 007 therefore stays text.

    >>> table = make_table({"gloss": str, "age": None, "id": None}, [("1", "34", "007")])
    >>> table.to_dict("records")
    [{'gloss': '1', 'age': 34, 'id': '007'}]
    """
    import pandas as pd  # It takes a third of a second, which a search need not spend.

    cells = list(zip(*rows, strict=True)) or [()] * len(columns)
    series, text = {}, pd.Series([""]).dtype  # The type of text depends on the pandas version.
    for (name, kind), values in zip(columns.items(), cells, strict=True):
        if kind is None:
            kind = _kind_of([str(value) for value in values if value])
            values = tuple(kind(value) if value else None for value in values)
        gaps = None in values
        types = {int: "Int64" if gaps else "int64", bool: "boolean", float: "float64", str: text}
        series[name] = pd.Series(values, dtype=types.get(kind, object))
    return pd.DataFrame(series)


def side_by_side(parts: Iterable["pd.DataFrame | Mapping[str, np.ndarray]"]) -> "pd.DataFrame":
    """Join the columns of some tables and arrays that have the same number of rows."""
    import pandas as pd

    tables = (
        pd.DataFrame(part, copy=False).reset_index(drop=True) for part in parts if len(part.keys())
    )
    return pd.concat(tables, axis=1)


def distinct(values: "np.ndarray") -> tuple["np.ndarray", "np.ndarray"]:
    """Give an array's distinct values, and an array of its shape with their positions."""
    import pandas as pd  # Its hash table is ten times as quick as NumPy's sort.

    positions, found = pd.factorize(values.ravel(), use_na_sentinel=False, size_hint=1)
    return found, positions.reshape(values.shape)


def _kind_of(values: Sequence[str]) -> type:
    """Tell whether some values of the metadata are all integers, all numbers, or text."""
    others = {value for value in set(values) if not _INTEGER.fullmatch(value)}
    if not values or not all(map(_DECIMAL.fullmatch, others)):
        return str
    return float if others else int


def rows_of(table: "pd.DataFrame") -> list[list[object]]:
    """Give a table's rows as plain Python values, with None for each empty cell."""
    return list(table.astype(object).where(table.notna(), None).to_numpy().tolist())


def spelt_rows(table: "pd.DataFrame", spell: Callable[[object], str]) -> Iterator[Sequence[str]]:
    """Give the `rows_of` a table as text. A column's repeated values are spelt only once.

    >>> [*spelt_rows(make_table({"n": int, "gloss": str}, [(1, "A"), (None, "A")]), repr)]
    [('1', "'A'"), ('None', "'A'")]
    """
    import numpy as np
    import pandas as pd

    columns = []
    for column in (table.iloc[:, [n]] for n in range(table.shape[1])):
        values, which = column.iloc[:, 0], np.arange(len(table))
        # Equal values may be spelt differently, as True and 1 are, or 0.0 and -0.0.
        if values.dtype == np.float64:
            which = distinct(values.to_numpy().view(np.int64))[1]
        elif values.dtype.kind in "biu" or isinstance(values.dtype, pd.StringDtype):
            which = values.factorize(use_na_sentinel=False)[0]
        sample = np.zeros(which.max(initial=-1) + 1, int)
        sample[which] = np.arange(len(table))
        spelt = [spell(value) for (value,) in rows_of(column.iloc[sample])]
        columns.append((np.array(spelt, object), which))
    for first in range(0, len(table), _ROWS_AT_ONCE):
        some = (spelt[which[first : first + _ROWS_AT_ONCE]].tolist() for spelt, which in columns)
        yield from zip(*some, strict=True)


def headings(names: Iterable[str], taken: Iterable[str]) -> dict[str, str]:
    """Give each field of the metadata a heading that is not `taken` already.

    >>> headings(["region", "Score"], ["rank", "score"])
    {'region': 'region', 'Score': 'metadata_Score'}
    """
    names, used = list(dict.fromkeys(names)), {name.casefold() for name in taken}
    found = {name: name for name in names if name.casefold() not in used}
    used |= {name.casefold() for name in names}
    for name in names:
        if name not in found:
            heading = name
            while heading.casefold() in used:
                heading = f"metadata_{heading}"
            found[name] = heading
            used.add(heading.casefold())
    return {name: found[name] for name in names}
