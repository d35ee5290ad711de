"""The format in which `search` and `link` give their hits."""

from enum import StrEnum
from pathlib import Path

from signlookup import SignlookupError


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    eaf = "eaf"
    vtt = "vtt"


def choose_format(chosen: Format | None, output: Path | None, add_to: list[Path] | None) -> Format:
    if chosen is None and output is not None:
        suffix = output.suffix.lower().lstrip(".")
        chosen = Format(suffix) if suffix in list(Format) else Format.eaf if add_to else Format.csv
    if chosen is Format.table and output is not None:
        raise SignlookupError("a table is for the screen; with --output use csv, json, eaf or vtt")
    if output is None and (add_to or chosen is Format.eaf):
        raise SignlookupError("ELAN files need --output: a folder or a name ending in .eaf")
    if add_to and chosen is not Format.eaf:
        raise SignlookupError("--add-to goes with --format eaf")
    return chosen or Format.table
