"""`signlookup annotate`."""

from pathlib import Path
from typing import Annotated

import typer

from signlookup import SignlookupError
from signlookup_cli import options
from signlookup_cli.console import say
from signlookup_cli.progress import reencode, showing_progress


def annotate(
    videos: Annotated[
        list[Path],
        typer.Argument(metavar="VIDEO...", help="Videos, .pose files, and folders of them."),
    ],
    output: Annotated[
        Path, typer.Option(metavar="PATH", help="A name ending in .eaf, or a folder.")
    ] = Path("pre-annotations"),
    overwrite: options.Overwrite = False,
    model: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="A segmenter, tagger or recogniser from `signlookup train`. May be repeated.",
        ),
    ] = None,
    rule: Annotated[
        bool, typer.Option("--rule", help="Find signs from wrist speed and handshape alone.")
    ] = False,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
    device: options.Device = None,
) -> None:
    """Write ELAN files to start annotating from: signs, mouthing, head and hands.

    Needs no index. If there is one, its landmarks are reused and its dictionary suggests glosses.

    \b
    Examples:
      signlookup annotate talk.mp4 --output talk.eaf
      signlookup annotate videos/ --model tagger.safetensors --output drafts/
    """
    from signlookup import Corpus
    from signlookup.annotate.annotator import annotate_videos, load_annotator

    skipped = []

    def skip(error: SignlookupError) -> None:
        skipped.append(error)
        say(f"skipping {error}")

    corpus = Corpus(index, database=database, device=device)
    if index != options.DEFAULT_INDEX:
        corpus.store.videos()  # A mistyped index is an error, not a run without the dictionary.
    if corpus.exists and corpus.store.examples.all():
        reencode(corpus)
    annotator = load_annotator(model or [], corpus, rule=rule)
    with showing_progress(resumable=False) as progress:
        for path in annotate_videos(annotator, videos, output, skip, progress, overwrite=overwrite):
            say(f"wrote {path}")
    if skipped:
        raise typer.Exit(1)
