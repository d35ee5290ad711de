"""Hits as a table for the screen."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.table import Table

from signlookup.formats.times import short_time
from signlookup_cli.console import out, say, show_lines

if TYPE_CHECKING:
    from signlookup import Hit
    from signlookup.spotting.rank import Ranker


def show_hits(query: str, hits: Sequence["Hit"], ranker: "Ranker | None") -> None:
    """With no `ranker`, the scores only rank, and none is called weak."""
    out.print(query, style="bold", soft_wrap=True)
    if not hits:
        show_lines(["No hits.", ""])
        return
    namesakes = Counter(Path(video).name for video in {hit.video for hit in hits})
    people = any(hit.signer or hit.track > 1 for hit in hits)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("rank", justify="right")
    table.add_column("video", overflow="fold")
    for name in ("start", "end", "score"):
        table.add_column(name, no_wrap=True)
    if people:
        table.add_column("signer", overflow="fold")
    glossed, text = any(hit.glossed for hit in hits), any(hit.text for hit in hits)
    if glossed:
        table.add_column("glossed", overflow="fold")
    if text:
        table.add_column("text (* has the word)", overflow="fold", ratio=1)
    for hit in hits:
        name = Path(hit.video).name
        weak = ranker and ranker.calibrated and hit.score < ranker.threshold
        cells = [
            str(hit.rank),
            name if namesakes[name] == 1 else hit.video,
            *map(short_time, (hit.start, hit.end)),
            f"{hit.score:.2f}" + (" weak" if weak else ""),
            *([hit.signer or f"person {hit.track}"] if people else []),
            *([hit.glossed or ""] if glossed else []),
            *(["* " * bool(hit.word) + (hit.text or "")] if text else []),
        ]
        table.add_row(*cells, style="dim" if weak else None)
    out.print(table)
    if note := ranker and _weakness(hits, ranker):
        out.print(note, style="yellow", soft_wrap=True)
    out.print()


def warn_if_weak(hits: Sequence["Hit"], ranker: "Ranker") -> None:
    if note := _weakness(hits, ranker):
        say(note)


def _weakness(hits: Sequence["Hit"], ranker: "Ranker") -> str | None:
    if ranker.calibrated and hits and hits[0].score < ranker.threshold:
        return f"Even the best hit is weak (under {ranker.threshold:g}): the sign may not be here."
    return None
