"""How far long work has got: a bar on a terminal, and a line now and then in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from signlookup.core.progress import OnProgress, Progress
from signlookup.formats.times import length
from signlookup_cli.console import err, escape_controls, say

if TYPE_CHECKING:
    from signlookup import Corpus

LINE_SECONDS = 30.0


def several(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def status(progress: Progress, elapsed: float) -> str:
    done, total = (
        length(n) if progress.seconds else f"{n:,.0f}" for n in (progress.done, progress.total)
    )
    text, fresh = f"{progress.stage}: {done} of {total}", progress.done - progress.resumed
    if fresh < 1 or progress.done >= progress.total:
        return text
    return f"{text}, about {length((progress.total - progress.done) * elapsed / fresh)} left"


@contextmanager
def showing_progress(*, resumable: bool = True) -> Iterator[OnProgress]:
    from rich.progress import BarColumn, TextColumn
    from rich.progress import Progress as Bar

    text = TextColumn("{task.description}", markup=False)
    bar = Bar(BarColumn(), text, console=err, transient=True, redirect_stdout=False)
    task, stage = bar.add_task(""), ""
    began = last_line = time.monotonic()

    def show(progress: Progress) -> None:
        nonlocal began, last_line, stage
        now = time.monotonic()
        if progress.stage != stage:
            began, stage = now, progress.stage
        line = escape_controls(status(progress, now - began))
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
    except KeyboardInterrupt:
        say("stopped; the same command carries on from here" if resumable else "stopped")
        raise typer.Exit(130) from None
    finally:
        if err.is_terminal:
            bar.stop()


def reencode(corpus: "Corpus") -> None:
    """The steps that may take minutes, after new weights or a large import."""
    with showing_progress() as progress:
        corpus.reencode(progress)
        corpus.priors(progress)
