"""This module shows tables on the screen, or sends them where --format and --output say."""

import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from signlookup import SignlookupError
from signlookup_cli.console import escape_controls, out, say

if TYPE_CHECKING:
    import pandas as pd
    from rich.table import Table

    from signlookup import Corpus

_MANY_ROWS = 200
"""A table with more rows than this is laid out without Rich, which takes 3,000 a second."""


class Output:
    """This is where a command's result goes. Make it first, so that a mistake is reported at once.

    `on_screen` tells whether the command is to print for people. If not, `format` is a file's.
    """

    formats: Sequence[str] = ("csv", "tsv", "json")

    def __init__(
        self,
        corpus: "Corpus",
        format: str | None,
        path: Path | None,
        overwrite: bool,
        *,
        add_to: list[Path] | None = None,
        **checked: Any,
    ) -> None:
        from signlookup.formats.outputs import choose_format

        self.corpus, self.path, self.overwrite, self.add_to = corpus, path, overwrite, add_to
        self.on_screen = format in (None, "table") and path is None and not add_to
        if format == "table" and not self.on_screen:
            raise SignlookupError("a table is for the screen: leave out --format table")
        chosen = None if self.on_screen else format
        self.format: Any = choose_format(self.formats, chosen, path, bool(add_to))
        if path:
            corpus.check_output(path, self.format, add_to=add_to, overwrite=overwrite, **checked)

    def write(self, table: "pd.DataFrame | Mapping[str, Any]") -> None:
        """Write a table to the file, to stdout in the chosen format, or to the screen."""
        if self.on_screen and not isinstance(table, Mapping):
            show_table(table)
            return
        place = self.path or sys.stdout
        self.corpus.write_table(table, place, self.format, overwrite=self.overwrite)
        if self.path:
            say(f"wrote {self.path}")

    def write_report(self, report: Any, **choices: bool) -> None:
        """Write all the figures of a report as JSON, or its table in any other format."""
        self.write(report.as_dict() if self.format == "json" else report.to_dataframe(**choices))


def show_table(table: "pd.DataFrame", digits: int = 2) -> None:
    """Show a DataFrame on the screen."""
    from signlookup.core.tables import rows_of

    show_rows(list(table.columns), rows_of(table), digits=digits)


def show_rows(
    header: Sequence[str],
    rows: Sequence[Sequence[object]],
    *,
    whole: Collection[str] = (),
    dim: Collection[int] = (),
    digits: int = 2,
) -> None:
    """Show rows on the screen, with the row numbers in `dim` dimmed.

    Numbers and the columns in `whole` are never broken, so that they can be pasted. The table is
    wider than the terminal if that needs it.
    """
    from rich import box
    from rich.cells import cell_len
    from rich.table import Table
    from rich.text import Text

    def spell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.{digits}f}"
        return "" if value is None else str(value)

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    columns, widths, needed = [], [], 0
    for place, name in enumerate(header):
        numbers = any(isinstance(row[place], int | float) for row in rows)
        unbroken, title = (
            numbers or name in whole,
            Text("\n").join(map(out.render_str, name.split("\n"))),
        )
        columns.append([spell(row[place]) for row in rows])
        cells = map(escape_controls, set(columns[-1]))
        widths.append(width := max(map(cell_len, [*title.plain.split("\n"), *cells])))
        needed += 2 + (width if unbroken else min(width, 12))
        side: Any = "right" if numbers else "left"
        table.add_column(title, justify=side, no_wrap=unbroken, overflow="fold")
    if len(rows) > _MANY_ROWS and not dim and sum(widths) + 2 * len(widths) <= out.width:
        _show_unwrapped(table, columns, widths)
        return
    for number, row in enumerate(zip(*columns, strict=True)):
        table.add_row(*map(out.render_str, row), style="dim" if number in dim else None)
    table.width = needed if needed > out.width else None
    out.print(table, crop=False)


def _show_unwrapped(table: "Table", columns: Sequence[Sequence[str]], widths: list[int]) -> None:
    """Show a table's heading, and under it some columns of cells that need no wrapping."""
    from rich.cells import cell_len

    padded = []
    for column, cells, width in zip(table.columns, columns, widths, strict=True):
        column.width, shown = width, {}
        for cell in set(cells):
            spaces = " " * (width - cell_len(text := escape_controls(cell)))
            shown[cell] = spaces + text if column.justify == "right" else text + spaces
        padded.append(map(shown.__getitem__, cells))
    out.print(table, crop=False)
    print("\n".join(map("  ".join, zip(*padded, strict=True))), file=out.file)


def short_names(videos: Iterable[str]) -> dict[str, str]:
    """Map each video's path to its file name, unless another video has that name too."""
    by_name: dict[str, set[str]] = {}
    for video in videos:
        by_name.setdefault(Path(video).name, set()).add(video)
    return {v: name if len(own) == 1 else v for name, own in by_name.items() for v in own}
