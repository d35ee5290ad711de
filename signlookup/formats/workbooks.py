"""This module reads the cells of an Excel workbook as text."""

import re
from collections.abc import Iterator, Mapping
from datetime import timedelta
from pathlib import Path
from typing import TypeVar
from zipfile import BadZipFile, ZipFile
from zlib import error as ZlibError

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from signlookup.core import limits
from signlookup.core.errors import BadFileError, LimitError
from signlookup.formats.files import check_size
from signlookup.formats.times import format_time

T = TypeVar("T")

WORKBOOK_SUFFIXES = frozenset({".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers"})
"""Only .xlsx is read. The other suffixes are known so that they can be refused by name."""
MAX_CELLS = 10_000_000

_FILLED_CELL = re.compile(
    rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,7})(\d{1,10})[^<>]*+(?<!/)>\s*<[^/]"""
)


def read_workbook(path: Path) -> Iterator[tuple[str, list[list[str]]]]:
    """Yield each visible sheet's name and rows, from row 1."""
    check_size(path)
    if path.suffix.lower() != ".xlsx":
        raise BadFileError(path, 'cannot be read in this format; save it as .xlsx or "CSV UTF-8"')
    try:
        _check_extent(path)
        with CalamineWorkbook.from_path(path) as book:
            for sheet in book.sheets_metadata:
                shown = sheet.visible == SheetVisibleEnum.Visible
                if shown and sheet.typ == SheetTypeEnum.WorkSheet:
                    cells = book.get_sheet_by_name(sheet.name, load_merged_cells=True)
                    yield sheet.name, _rows(cells)
    except (BadZipFile, ZlibError, CalamineError) as error:
        reason = f"is damaged, has a password, or is no .xlsx workbook ({error})"
        raise BadFileError(path, reason) from None


def _check_extent(path: Path) -> None:
    """Refuse a workbook that unpacks to too many bytes or spans too many cells.

    A sheet is loaded as a full grid, so one stray cell far down can take all memory.
    """
    with ZipFile(path) as archive:
        parts = [part for part in archive.infolist() if part.filename.endswith(".xml")]
        if sum(part.file_size for part in parts) > limits.MAX_ANNOTATION_BYTES:
            limit = limits.MAX_ANNOTATION_BYTES // 2**20
            raise LimitError(path, f"unpacks to more than the limit of {limit} MB for tables")
        cells = 0
        for part in parts:
            column, height = b"", 0
            for cell in _FILLED_CELL.finditer(archive.read(part)):
                if (len(cell[1]), cell[1]) > (len(column), column):
                    column = cell[1]
                height = max(height, int(cell[2]))
            width = sum((letter - 64) * 26**place for place, letter in enumerate(column[::-1]))
            if (cells := cells + width * height) > MAX_CELLS:
                corner = f"{column.decode()}{height}"
                reason = f"reaches to {corner}, past the limit of {MAX_CELLS:,} cells"
                raise LimitError(path, f"{reason}; delete stray cells, or save it as CSV")


def _rows(sheet: CalamineSheet) -> list[list[str]]:
    """Read a sheet's cells as text."""
    grid = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows = [[_text(cell) for cell in row] for row in grid]
    # A cell merged downwards, such as a video's name, is about each of its rows.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1]:
            if column < len(row) and any(row):
                row[column] = rows[top][column]
    return rows


def _text(cell: object) -> str:
    """Convert a cell's value to text.

    >>> [_text(cell) for cell in (3.0, 0.1 + 0.2, True, timedelta(seconds=62.5))]
    ['3', '0.3', 'True', '00:01:02.500']
    """
    if isinstance(cell, float):
        return f"{cell:.15g}"
    if isinstance(cell, timedelta):
        time = format_time(abs(cell.total_seconds()))
        return f"-{time}" if cell.days < 0 else time
    return cell.value if isinstance(cell, CellError) else " ".join(str(cell).splitlines())


def only_sheet(path: Path, found: Mapping[str, T]) -> T:
    """Give what was `found` on the only sheet that has it, and refuse several such sheets.

    They could be parts of one table, or versions of it.
    """
    if len(found) > 1:
        names = ", ".join(map(repr, found))
        reason = f"has several such sheets ({names}); join them, or hide all but one"
        raise BadFileError(path, reason)
    return next(iter(found.values()))
