"""`signlookup index`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from signlookup.formats.times import length
from signlookup_cli import options
from signlookup_cli.console import say
from signlookup_cli.progress import showing_progress

if TYPE_CHECKING:
    from signlookup import Corpus


def index(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PATH...", help="Videos, .pose files, and folders of them."),
    ] = None,
    index: options.Index = options.DEFAULT_INDEX,
    metadata: Annotated[
        Path | None,
        typer.Option(
            metavar="TABLE",
            help="A table with a video column, and any of recording, offset, track, signer and "
            "your own columns, for `search --where`.",
        ),
    ] = None,
    crop: Annotated[
        str | None,
        typer.Option(
            metavar="L,T,R,B",
            help="Look only inside this part, in fractions of the picture: 0.5,0,1,1 is the right "
            "half. A video keeps its crop until you give another.",
        ),
    ] = None,
    features: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="For a new index: pose (the default) or i3d:RECIPE."),
    ] = None,
    weights: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="A model from `signlookup train`, or an I3D checkpoint. The index keeps a copy "
            "and is encoded anew with it. The word `default` goes back to the standard weights.",
        ),
    ] = None,
    size: Annotated[
        int | None, typer.Option(metavar="PIXELS", help="I3D: picture size. Default: 224.")
    ] = None,
    rate: Annotated[
        float | None, typer.Option(metavar="FPS", help="I3D: 25 (the default), 12.5 or 6.25.")
    ] = None,
    stride: Annotated[
        int | None,
        typer.Option(metavar="FRAMES", help="I3D: frames from one window to the next. Default: 4."),
    ] = None,
    windows: Annotated[
        str | None,
        typer.Option(
            metavar="shared|exact",
            help="I3D: run the network once along time, or on each window alone. Default: "
            "exact, unless the weights suit shared.",
        ),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Processes. Default: one for each core.")
    ] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Spread the work over a Ray cluster.")
    ] = None,
    device: options.Device = None,
    database: options.Database = None,
) -> None:
    """Add footage to an index. Run it again at any time: only what is new or changed is done.

    \b
    Example:
      signlookup index videos/ --metadata videos/signers.csv
    """
    from signlookup import Corpus

    given = {"size": size, "rate": rate, "stride": stride, "windows": windows}
    settings = {name: value for name, value in given.items() if value is not None}
    corpus = Corpus(
        index,
        features=features,
        weights=weights,
        settings=settings,
        database=database,
        device=device,
    )
    if not paths and not (corpus.exists and (metadata or weights)):
        raise typer.BadParameter("name the videos or folders to index", param_hint="PATH")
    box = None if crop is None else _box(crop)
    if not add_footage(corpus, paths or [], metadata=metadata, crop=box, workers=workers, ray=ray):
        raise typer.Exit(1)


def add_footage(corpus: "Corpus", paths: Sequence[Path], **choices: Any) -> bool:
    """`Corpus.add` with progress, a line for each bad file and a summary. False if any was bad."""
    with showing_progress() as progress:
        report = corpus.add(
            paths, progress=progress, on_skip=lambda error: say(f"skipping {error}"), **choices
        )
    counts: dict[str, Sequence[object]] = {
        "added": report.added,
        "redone": report.changed,
        "moved": report.moved,
        "unchanged": report.unchanged,
        "skipped": report.skipped,
    }
    summary = ", ".join(f"{len(files)} {what}" for what, files in counts.items() if files)
    if corpus.exists:
        videos = corpus.store.videos()
        held = f"{len(videos)} video{'s' * (len(videos) != 1)}"
        total = length(sum(video.duration for video in videos))
        say(f"{summary or 'done'}; the index holds {held} ({total})")
    return not report.skipped


def _box(text: str) -> tuple[float, float, float, float]:
    try:
        left, top, right, bottom = map(float, text.split(","))
    except ValueError:
        raise typer.BadParameter("give four fractions: 0.5,0,1,1", param_hint="--crop") from None
    return left, top, right, bottom
