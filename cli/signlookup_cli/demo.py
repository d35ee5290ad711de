"""`signlookup demo`: the ordinary commands, run on footage that is drawn on the spot."""

import os
import shlex
import shutil
from pathlib import Path
from typing import Annotated

import typer

from signlookup.core.errors import BadFileError
from signlookup_cli.console import out, say, show_lines

_NOTICE = """\
The signers in this demo are drawn and their signs are invented. They show how signlookup is
used, not how well it does on real signing."""
_MARKER = "ABOUT-THIS-DEMO.txt"


def demo(
    context: typer.Context,
    folder: Annotated[
        Path, typer.Argument(help="Where the videos and their index go.", metavar="FOLDER")
    ] = Path("signlookup-demo"),
) -> None:
    """Try signlookup on a few drawn signers.

    They are indexed, searched and evaluated. This needs no footage, download or GPU.

    \b
    Example:
      signlookup demo
    """
    from signlookup.demo.footage import write_footage

    _claim(folder)
    show_lines(_NOTICE.splitlines())
    say(f"Drawing a dictionary of six signs, and two other people who use them, in {folder}")
    footage = write_footage(folder)
    index = ["--index", folder / "index"]
    steps = {
        "Index the footage. This is the slow step, and it is done once.": [
            *("index", footage.corpus, "--metadata", footage.metadata)
        ],
        "Find a dictionary clip. BIRD is signed three times, once by a left-handed signer.": [
            *("search", footage.dictionary / "BIRD.mp4", "--top", "5")
        ],
        "Keep the dictionary in the index, so that a gloss is enough as a query.": [
            *("dictionary", "add", footage.dictionary)
        ],
        "Search for every sign of the dictionary, and score the hits against annotations.": [
            *("evaluate", "--annotations", footage.annotations, "--queries", footage.dictionary)
        ],
    }
    for caption, arguments in steps.items():
        out.print()
        out.print(caption, style="bold", soft_wrap=True)
        _run(context, [*arguments, *index])

    show_lines(["", *_NOTICE.splitlines(), "", "To try next:"])
    suggestions: dict[str, list] = {
        "watch the hits in a browser": ["serve", *index],
        "search by gloss": ["search", "RAIN", *index],
        "write ELAN files with the signs marked": ["annotate", footage.corpus, *index],
        "search your own videos": ["search", "my-sign.mp4", "--corpus", "my-videos"],
    }
    for purpose, suggestion in suggestions.items():
        show_lines([f"  # {purpose}", f"  {_command_line(suggestion)}"])


def _claim(folder: Path) -> None:
    """Write only into a folder that is empty or an earlier demo's."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / _MARKER).exists() and any(folder.iterdir()):
        raise BadFileError(folder, "holds other files; give the demo a new folder")
    (folder / _MARKER).write_text(_NOTICE + "\n", encoding="utf-8")


def _command_line(arguments: list) -> str:
    """Spell a command to type. After `make demo`, the program is not on PATH."""
    program = "signlookup"
    if not shutil.which(program) and Path(".venv/bin/signlookup").exists():
        program = ".venv/bin/signlookup"
    return shlex.join([program, *map(str, arguments)])


def _run(context: typer.Context, arguments: list) -> None:
    out.print(f"$ {_command_line(arguments)}", style="cyan", soft_wrap=True)
    # Drawn signers must not end up in the catalog of a real corpus.
    os.environ.pop("SIGNLOOKUP_DATABASE", None)
    root = context.find_root().command
    if code := root.main(list(map(str, arguments)), "signlookup", standalone_mode=False):
        raise typer.Exit(code)
