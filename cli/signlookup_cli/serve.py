"""`signlookup serve`."""

from typing import Annotated

import typer

from signlookup_cli import options
from signlookup_cli.console import say
from signlookup_cli.progress import reencode


def serve(
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", help="Default: 8765, or any if that is taken."),
    ] = None,
    annotator: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Whose verdicts these are. Default: your login name."),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
    device: options.Device = None,
) -> None:
    """Search, watch hits and accept or reject them, on a page that only this computer can open.

    \b
    Example:
      signlookup serve --annotator AB
    """
    from signlookup import Corpus
    from signlookup.review.server import Server

    corpus = Corpus(index, database=database, device=device)
    reencode(corpus)
    server = Server(corpus, port, annotator)
    say(f"open {server.url}")
    say("press Ctrl+C to stop")
    server.run(open_browser=browser)
