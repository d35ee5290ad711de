"""Rows for the screen or for another program."""

import json
import sys
from collections.abc import Sequence
from enum import StrEnum

from signlookup_cli.console import out


class Listing(StrEnum):
    table = "table"
    csv = "csv"
    tsv = "tsv"
    json = "json"


def show_rows(header: Sequence[str], rows: Sequence[Sequence[object]], format: Listing) -> None:
    from rich import box
    from rich.table import Table

    from signlookup.formats.tables import write_csv

    if format in (Listing.csv, Listing.tsv):
        write_csv(sys.stdout, header, rows, format)
    elif format is Listing.json:
        records = [dict(zip(header, row, strict=True)) for row in rows]
        print(json.dumps(records, ensure_ascii=False, indent=2))
    else:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for place, name in enumerate(header):
            numbers = any(isinstance(row[place], int | float) for row in rows)
            table.add_column(name, justify="right" if numbers else "left", overflow="fold")
        for row in rows:
            table.add_row(*map(_cell, row))
        out.print(table)


def _cell(value: object) -> str:
    return f"{value:.2f}" if isinstance(value, float) else "" if value is None else str(value)
