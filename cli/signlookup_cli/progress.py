"""Hours done and time left: a bar on a terminal, and a line now and then in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from signlookup_cli.console import err, say

if TYPE_CHECKING:
    from signlookup.indexing.report import OnProgress, Progress

LINE_SECONDS = 30.0


def length(seconds: float) -> str:
    if seconds >= 3600:
        return f"{seconds / 3600:.1f} h"
    return f"{seconds / 60:.1f} min" if seconds >= 60 else f"{seconds:.0f} s"


def status(progress: "Progress", elapsed: float) -> str:
    text = f"{progress.stage}: {length(progress.done)} of {length(progress.total)}"
    fresh = progress.done - progress.resumed
    if fresh < 1 or progress.done >= progress.total:
        return text
    return f"{text}, about {length((progress.total - progress.done) * elapsed / fresh)} left"


@contextmanager
def showing_progress() -> Iterator["OnProgress"]:
    from rich.progress import BarColumn, TextColumn
    from rich.progress import Progress as Bar

    text = TextColumn("{task.description}", markup=False)
    bar = Bar(BarColumn(), text, console=err, transient=True, redirect_stdout=False)
    task = bar.add_task("")
    began: dict[str, float] = {}
    last_line = time.monotonic()

    def show(progress: "Progress") -> None:
        nonlocal last_line
        now = time.monotonic()
        line = status(progress, now - began.setdefault(progress.stage, now))
        if err.is_terminal:
            bar.update(
                task, description=line, completed=progress.done, total=progress.total or None
            )
            bar.start()
        elif now - last_line >= LINE_SECONDS:
            last_line = now
            say(line)

    try:
        yield show
    finally:
        if err.is_terminal:
            bar.stop()
