"""Results go to stdout; progress and warnings to stderr. Users' text is never read as markup."""

from rich.console import Console

out = Console(markup=False, highlight=False, emoji=False)
err = Console(stderr=True, markup=False, highlight=False, emoji=False)


def say(message: object) -> None:
    """One unwrapped line on stderr."""
    err.print(str(message), soft_wrap=True)
