"""How `search` and `link` give their hits."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

from signlookup import SignlookupError
from signlookup_cli.console import say
from signlookup_cli.progress import showing_progress

if TYPE_CHECKING:
    from signlookup import Corpus, Hit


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


def cut_clips(
    corpus: "Corpus", hits: "Sequence[Hit]", folder: Path, overwrite: bool, inputs: Sequence[Path]
) -> bool:
    """False if some video could not be cut."""
    from signlookup.clips import write_clips

    skipped: list[SignlookupError] = []
    with showing_progress() as progress:
        written = write_clips(
            corpus.store, hits, folder, progress,
            overwrite=overwrite, inputs=inputs, on_skip=skipped.append,
        )  # fmt: skip
    for error in skipped:
        say(f"skipping {error}")
    if written:
        say(f"wrote clips to {folder}")
    return not skipped


def warn_of_changes(corpus: "Corpus", hits: "Sequence[Hit]") -> None:
    from signlookup.footage_files import has_changed

    named = {hit.video for hit in hits}
    for video in corpus.store.videos():
        if str(video.path) in named and has_changed(video):
            say(f"{video.path} has changed: its hits have the old times until you index it again")
