"""This module reads tables as people save them, and writes CSV that is safe in a spreadsheet."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, islice
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from signlookup.core.errors import BadFileError
from signlookup.core.tables import spelt_rows
from signlookup.core.text import normalize_name
from signlookup.formats.files import WrongKindError, read_text
from signlookup.formats.workbooks import WORKBOOK_SUFFIXES, only_sheet, read_workbook

if TYPE_CHECKING:
    import pandas as pd

TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".tab", ".txt", ".xlsx"})
SEPARATORS = "\t,;|"
TITLE_LINES = 50
"""A table's header is sought among this many lines at its top."""

Aliases = Mapping[str, Sequence[str]]
RowTest = Callable[[list[str]], bool]
Record = tuple[int, list[str]]
"""A record is the number of the line on which a row starts, and its cells."""

_FORMULA = re.compile(r"'*[=+\-@\t\r\n]| +[=+\-@]")
_ESCAPED_FORMULA = re.compile(r"'+[=+\-@]")


class MissingColumnsError(WrongKindError):
    """A table lacks the columns that were asked for, and so is of another kind."""


class Row(dict[str, str]):
    """A row maps columns to cells, and knows the `line` of the file on which it starts."""

    line = 0
    headings: Mapping[str, str]
    """This maps each column to its heading as the file has it."""


def read_table(
    path: str | Path,
    required: Sequence[str],
    aliases: Aliases | None = None,
    is_data: RowTest | None = None,
) -> list[Row]:
    """Read the rows under the first line that names every `required` column.

    `aliases` gives other headings for a column, required or not: {"video": ["file"]}. Keys are
    case-folded, every row has every key, cells are stripped, and empty rows are left out.
    A line is never taken for the header if its cells, spelt as keys, pass `is_data`.
    """
    path = Path(path)
    names = {name: (name, *(aliases or {}).get(name, ())) for name in (*required, *(aliases or ()))}
    names = {name: tuple(map(_heading_key, spellings)) for name, spellings in names.items()}
    lines, first, separator = _find_table(path, required, names, is_data)
    (_, header), *records = split_lines(path, lines, separator, first)
    columns = _columns(header, names)
    headings = dict(zip(columns, header, strict=True))
    rows = []
    for line, cells in records:
        if cells == header or _is_comment(cells, len(header)):
            continue
        if any(cells[len(columns) :]):
            reason = f"more cells than the header has; put quotes around text with {separator!r}"
            raise BadFileError(path, f"line {line}: {reason}")
        row = Row((column, "") for column in columns if column)
        row.line, row.headings = line, headings
        for column, cell in zip(columns, cells, strict=False):
            if column and cell:
                if row[column] not in ("", cell):
                    raise BadFileError(path, f"line {line}: two columns named {column} disagree")
                row[column] = cell
        rows.append(row)
    return rows


def _is_comment(cells: list[str], width: int) -> bool:
    """Tell whether a row is a comment.

    #JOB and # JOB are glosses of fingerspelled loan signs, so a row that is filled in is data.
    """
    filled_in = width == 1 or (any(cells[1:]) and len(cells) > width / 2)
    return cells[0].startswith("# ") and not filled_in


def read_sheets(path: Path) -> dict[str, list[str]]:
    """Read the lines of a text file, or of each sheet of a workbook as if it were saved as one."""
    if path.suffix.lower() not in WORKBOOK_SUFFIXES:
        return {"": io.StringIO(read_text(path)).readlines()}
    return {name: [_line(row) for row in rows] for name, rows in read_workbook(path)}


def _line(cells: list[str]) -> str:
    """Join a sheet's cells into a line of tab-separated text."""
    return "\t".join('"' + cell.replace('"', '""') + '"' if cell else "" for cell in cells)


def split_lines(path: Path, lines: list[str], separator: str, first: int = 0) -> list[Record]:
    """Split lines[first:] into rows of cells, and leave out the empty rows."""
    records = []
    while first < len(lines):
        try:
            cells, taken = _record(lines, first, separator)
        except csv.Error as error:
            if separator != "\t":
                reason = f"line {first + 1}: a quotation mark is misplaced ({error})"
                raise BadFileError(path, reason) from None
            # ELAN leaves quotation marks in tab-delimited text as they are.
            cells, taken = lines[first].split(separator), 1
        cells = [c[1:] if _ESCAPED_FORMULA.match(c) else c for c in map(str.strip, cells)]
        if any(cells):
            records.append((first + 1, cells))
        first += taken
    return records


def _record(lines: list[str], first: int, separator: str) -> tuple[list[str], int]:
    """Parse the row that starts at lines[first]. Return its cells and its number of lines."""
    rest = map(lines.__getitem__, range(first, len(lines)))
    reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
    cells = next(reader)
    if reader.line_num > 1:
        # Two stray marks pair up, and the rows between would pass for one cell of several lines.
        top, *below = (line.count(separator) for line in lines[first : first + reader.line_num])
        if min(top, max(below)) >= len(cells) - 1 and top + sum(below) > len(cells):
            raise csv.Error(f"it quotes all rows up to line {first + reader.line_num}")
    return cells, reader.line_num


def _find_table(
    path: Path, required: Sequence[str], names: Aliases, is_data: RowTest | None
) -> tuple[list[str], int, str]:
    """Find the one sheet with these columns. Return its lines, header position and separator."""
    found, errors = {}, []
    for name, lines in read_sheets(path).items():
        try:
            found[name] = lines, *_find_header(path, lines, required, names, is_data)
        except MissingColumnsError as error:
            errors.append(error)
    if not found:
        raise errors[0] if errors else MissingColumnsError(path, "is empty")
    return only_sheet(path, found)


def _find_header(
    path: Path, lines: list[str], required: Sequence[str], names: Aliases, is_data: RowTest | None
) -> tuple[int, str]:
    """Find the position of the header in `lines`, and its separator."""
    nearest: tuple[int, int, list[str]] = (0, 0, [])
    filled = (pair for pair in enumerate(lines) if pair[1].strip(SEPARATORS + ' "\n'))
    for number, line in islice(filled, TITLE_LINES):
        line = line[: csv.field_size_limit()]
        splits = {
            s: next(csv.reader([line], delimiter=s, skipinitialspace=True)) for s in SEPARATORS
        }
        for separator, cells in sorted(splits.items(), key=lambda split: -len(split[1])):
            columns = _columns(cells, names)
            found = 0 if is_data and is_data(columns) else sum(n in columns for n in required)
            if found == len(required):
                return number, separator
            if (found, len(cells)) > nearest[:2]:
                nearest = (found, len(cells), columns)
    if not nearest[2]:
        raise MissingColumnsError(path, "is empty")
    missing = ", ".join(name for name in required if name not in nearest[2])
    seen = ", ".join(filter(None, nearest[2]))[:200]
    raise MissingColumnsError(path, f"no column named {missing} (found: {seen!r})")


def _columns(header: list[str], names: Aliases) -> list[str]:
    """Give each heading's key. If several are aliases of one column, the earliest alias wins."""
    columns = [normalize_name(cell) for cell in header]
    loose = [_heading_key(column) for column in columns]
    present = set(loose)
    for name, spellings in names.items():
        if not present.isdisjoint(spellings):
            heading = next(filter(present.__contains__, spellings))
            columns = [name if h == heading else c for c, h in zip(columns, loose, strict=True)]
    return columns


def _heading_key(heading: str) -> str:
    """Reduce a heading to its letters and digits, without letter case."""
    return re.sub(r"[\W_]+", "", normalize_name(heading))


def write_csv(
    file: TextIO,
    header: Sequence[str],
    rows: "Iterable[Sequence[object]] | pd.DataFrame",
    format: str = "csv",
) -> None:
    """Write a table with commas, or with tabs if `format` is "tsv".

    Text that a spreadsheet would run as a formula gets an apostrophe, which `read_table` drops.

    >>> import sys
    >>> write_csv(sys.stdout, ["gloss", "score"], [["=SUM(1)", -0.5]])
    gloss,score
    '=SUM(1),-0.5
    """
    separator = "\t" if format == "tsv" else ","
    spelt = spelt_rows(rows, _cell) if hasattr(rows, "iloc") else (map(_cell, row) for row in rows)
    lines = map(separator.join, chain([map(_cell, header)], spelt))
    while some := list(islice(lines, 1000)):
        file.write("\n".join(some) + "\n")


def _cell(value: object) -> str:
    """Format a value as a CSV cell."""
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"  # R, pandas and spreadsheets all read these.
    if value is None or isinstance(value, Real):
        return "" if value is None else str(value)
    text = str(value)
    if _FORMULA.match(text):
        text = "'" + text
    # csv.writer would not quote at ";" or a tab, where spreadsheets in many locales start a cell.
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text
