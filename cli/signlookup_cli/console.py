"""This module prints results to stdout, and progress and warnings to stderr.

Users' text is never read as markup, and its control characters never reach the terminal.
"""

import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import typer
from rich.console import Console
from rich.text import Text

from signlookup.core.progress import OnProgress, Progress
from signlookup.formats.times import format_duration

LINE_SECONDS = 30.0
"""Where stderr is no terminal, progress is a line this often."""

# The surrogates stand for those bytes of a file name that are not UTF-8.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\udc80-\udcff]")


def escape_controls(text: str) -> str:
    r"""Spell out each control character, so that ESC is shown as `\x1b`."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]) & 0xFF:02x}", text)


class _EscapingConsole(Console):
    """This console escapes every string, in tables too. A `Text` is printed as it is."""

    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(escape_controls(text), **options)


out = _EscapingConsole(markup=False, highlight=False, emoji=False)
err = _EscapingConsole(stderr=True, markup=False, highlight=False, emoji=False)


def say(message: object) -> None:
    """Print one unwrapped line on stderr."""
    err.print(str(message), soft_wrap=True)


def show_lines(lines: Iterable[str]) -> None:
    """Print unwrapped lines on stdout."""
    out.print(*lines, sep="\n", soft_wrap=True)


def several(count: int, one: str, many: str | None = None) -> str:
    """Spell a count with its noun, such as "1 video" or "2 videos"."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


class StageClock:
    """This says how far one stage of work has got, and how long the rest will take.

    The pace is measured from the first advance on, since models are loaded before that. There is
    no estimate until the pace rests on a fiftieth of what is left, or on a minute of work.
    """

    def __init__(self) -> None:
        self._first: tuple[float, float] | None = None

    def status(self, progress: Progress, now: float) -> str:
        """Spell the progress that was reported at the time `now`, in seconds."""
        amounts = progress.done, progress.total
        done, total = (format_duration(n) if progress.seconds else f"{n:,.0f}" for n in amounts)
        text = f"{progress.stage}: {done} of {total}"
        fresh, left = progress.done - progress.resumed, progress.total - progress.done
        if fresh <= 0 or left <= 0:
            return text
        self._first = self._first or (now, fresh)
        elapsed, advance = now - self._first[0], fresh - self._first[1]
        if advance <= 0 or elapsed < 2 or (advance < left / 50 and elapsed < 60):
            return text
        return f"{text}, about {format_duration(left * elapsed / advance)} left"


@contextmanager
def showing_progress(*, resumable: bool = True) -> Iterator[OnProgress]:
    """Show progress as a bar on a terminal, and as a line now and then in a log."""
    from rich.progress import BarColumn, TextColumn
    from rich.progress import Progress as Bar

    text = TextColumn("{task.description}", markup=False)
    bar = Bar(BarColumn(), text, console=err, transient=True, redirect_stdout=False)
    task, stage = bar.add_task(""), ""
    clock, last_line = StageClock(), time.monotonic()

    def show(progress: Progress) -> None:
        nonlocal clock, last_line, stage
        now = time.monotonic()
        if progress.stage != stage:
            clock, stage = StageClock(), progress.stage
        line = escape_controls(clock.status(progress, now))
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
        say("stopped; the same command carries on from what is saved" if resumable else "stopped")
        raise typer.Exit(130) from None
    finally:
        if err.is_terminal:
            bar.stop()
