"""Progress through a number of clips or entries."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer

from signlookup_cli.console import err, say


def several(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


@contextmanager
def counting(label: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function of the number done and the total. The work must be resumable."""
    from rich import progress

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
    bar = progress.Progress(label, *columns, console=err, transient=True, redirect_stdout=False)
    task = bar.add_task("", total=None)

    def show(done: int, total: int) -> None:
        if err.is_terminal:
            bar.update(task, completed=done, total=total)
            bar.start()
        elif done % 100 == 0:
            say(f"{label}: {done} of {total}")

    try:
        yield show
    except KeyboardInterrupt:
        say("stopped; the same command carries on from here")
        raise typer.Exit(130) from None
    finally:
        if err.is_terminal:
            bar.stop()
