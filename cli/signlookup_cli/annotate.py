"""This is the `annotate` command."""

from pathlib import Path
from typing import Annotated

import typer

from signlookup_cli import options
from signlookup_cli.console import showing_progress
from signlookup_cli.options import open_corpus


def annotate(
    videos: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="Videos, .pose files, and folders of them."),
    ],
    output: Annotated[
        Path, typer.Option(metavar="PATH", help="A name ending in .eaf, or a folder.")
    ] = Path("pre-annotations"),
    add_to: options.AddTo = None,
    overwrite: options.Overwrite = False,
    min_score: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=1,
            metavar="P",
            help="Leave a sign without a gloss below this. Default: the model's threshold.",
        ),
    ] = None,
    articulators: Annotated[
        bool, typer.Option("--articulators", help="Also write tiers for mouth, head and hands.")
    ] = False,
    model: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE...",
            help="A segmenter, tagger or recogniser from `signlookup train`.",
        ),
    ] = None,
    rule: Annotated[
        bool, typer.Option("--rule", help="Find signs from wrist speed and handshape alone.")
    ] = False,
    unglossed: Annotated[
        bool, typer.Option("--unglossed", help="Leave out the signs that are glossed already.")
    ] = False,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
    device: options.Device = None,
) -> None:
    """Write ELAN files with the signs and their likely glosses.

    This needs no index. If there is one, its landmarks are reused and its dictionary suggests
    glosses.

    \b
    Examples:
      signlookup annotate talk.mp4 --output talk.eaf
      signlookup annotate videos/ --unglossed --add-to elan/ --output drafts/
      signlookup annotate videos/ --model tagger.safetensors --output drafts/
    """
    corpus = open_corpus(index, database, device)
    if index != options.DEFAULT_INDEX and not corpus.exists:
        corpus.info()  # This raises: a mistyped index must not mean a run without the dictionary.
    with showing_progress(resumable=False) as progress:
        report = corpus.annotate(
            videos, output, add_to=add_to, min_score=min_score, articulators=articulators,
            models=model, rule=rule, unglossed=unglossed, overwrite=overwrite, progress=progress,
        )  # fmt: skip
    if report.skipped:
        raise typer.Exit(1)
