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
        typer.Argument(metavar="PATH...", help="Videos, .pose files, and folders of them."),
    ],
    output: Annotated[
        Path, typer.Option(metavar="PATH", help="A name ending in .eaf, or a folder.")
    ] = Path("pre-annotations"),
    add_to: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH...", help="Your ELAN files: write copies with the tiers added."),
    ] = None,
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
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
    device: options.Device = None,
) -> None:
    """Write ELAN files to start annotating from: signs, and the glosses that are likely.

    Needs no index. If there is one, its landmarks are reused and its dictionary suggests glosses.

    \b
    Examples:
      signlookup annotate talk.mp4 --output talk.eaf
      signlookup annotate videos/ --add-to elan/ --output drafts/
      signlookup annotate videos/ --model tagger.safetensors --output drafts/
    """
    from signlookup import Corpus
    from signlookup.annotate.annotator import load_annotator
    from signlookup.annotate.drafts import annotate_videos
    from signlookup.formats.outputs import output_format

    output_format(output, ["eaf"], "eaf")  # Before the index is encoded anew.
    skipped = []

    def skip(error: SignlookupError) -> None:
        skipped.append(error)
        say(f"skipping {error}")

    corpus = Corpus(index, database=database, device=device)
    if index != options.DEFAULT_INDEX:
        corpus.store.videos()  # A mistyped index is an error, not a run without the dictionary.
    if corpus.exists and (corpus.store.examples.all() or corpus.store.annotations.sets()):
        reencode(corpus)
    annotator = load_annotator(
        model or [], corpus, rule=rule, articulators=articulators, min_score=min_score
    )
    with showing_progress(resumable=False) as progress:
        for path in annotate_videos(
            annotator, videos, output, skip, progress, add_to=add_to or (), overwrite=overwrite
        ):
            say(f"wrote {path}")
    if skipped:
        raise typer.Exit(1)
