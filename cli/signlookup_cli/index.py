"""These commands fill an index: `index` with footage, and `import` with annotations."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from signlookup import SignlookupError
from signlookup.formats.times import format_duration
from signlookup_cli import options
from signlookup_cli.console import say, several, showing_progress
from signlookup_cli.options import open_corpus

if TYPE_CHECKING:
    from signlookup import Corpus
    from signlookup.annotations.file_import import FileReport
    from signlookup.annotations.importer import ImportReport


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
        typer.Option(
            metavar="NAME",
            help="For a new index: pose (the default), i3d, i3d:RECIPE, files:DIR for your own "
            "arrays, or the name of a plugin.",
        ),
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
        float | None,
        typer.Option(
            metavar="FPS", help="Files: rows a second. I3D: 25 (the default), 12.5 or 6.25."
        ),
    ] = None,
    first_row: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            help="Files: the time of row 0. Default: the rows are centred on their video.",
        ),
    ] = None,
    whiten: Annotated[
        bool | None,
        typer.Option(
            "--whiten/--no-whiten",
            help="Whether to whiten other features than pose on the corpus. A new index does.",
            show_default=False,
        ),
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
    workers: options.Workers = None,
    ray: options.Ray = None,
    device: options.Device = None,
    database: options.Database = None,
) -> None:
    """Add footage to an index.

    Run it again at any time: only what is new or changed is done.

    \b
    Examples:
      signlookup index videos/ --metadata videos/signers.csv
      signlookup index videos/ --features files:arrays/ --rate 6.25
    """
    given = {
        "size": size,
        "rate": rate,
        "stride": stride,
        "windows": windows,
        "first_row": first_row,
    }
    settings = {name: value for name, value in given.items() if value is not None}
    corpus = open_corpus(
        index,
        database,
        device,
        features=features,
        weights=weights,
        settings=settings,
        whiten=whiten,
    )
    if not paths and not (
        corpus.exists and (metadata or weights or features or whiten is not None)
    ):
        raise typer.BadParameter("name the videos or folders to index", param_hint="PATH")
    box = None if crop is None else _box(crop)
    if not add_footage(corpus, paths or [], metadata=metadata, crop=box, workers=workers, ray=ray):
        raise typer.Exit(1)


def add_footage(corpus: "Corpus", paths: Sequence[Path], **choices: Any) -> bool:
    """Add footage with progress and a summary, and tell whether every file could be used."""
    with showing_progress() as progress:
        report = corpus.add(paths, progress=progress, **choices)
    counts: dict[str, Sequence[object]] = {
        "added": report.added,
        "redone": report.changed,
        "moved": report.moved,
        "unchanged": report.unchanged,
        "skipped": report.skipped,
    }
    summary = ", ".join(f"{len(files)} {what}" for what, files in counts.items() if files)
    if corpus.exists:
        held = f"{several(report.total_videos, 'video')} ({format_duration(report.total_seconds)})"
        say(f"{summary or 'done'}; the index holds {held}")
    return not report.skipped


def _box(text: str) -> tuple[float, float, float, float]:
    """Read the value of --crop."""
    try:
        left, top, right, bottom = map(float, text.split(","))
    except ValueError:
        raise typer.BadParameter("give four fractions: 0.5,0,1,1", param_hint="--crop") from None
    return left, top, right, bottom


def import_annotations(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH...]",
            help="ELAN files, tables, subtitles, videos with subtitles inside, or their folders."
            " Default: all that was imported before.",
        ),
    ] = None,
    kind: Annotated[
        Literal["glosses", "text"] | None,
        typer.Option("--as", help="What the files hold. Default: known by type, column or tier."),
    ] = None,
    tier: options.Tiers = None,
    text_tier: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="A tier of text. Default: those named as translations."),
    ] = None,
    skip: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="A placeholder: no sign, but its time is glossed."),
    ] = None,
    language: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CODE",
            help="Of the subtitles inside videos, take this language, such as spa. Default: all.",
        ),
    ] = None,
    partial: Annotated[
        bool | None,
        typer.Option(
            "--partial/--complete",
            help="Whether only some signs are glossed, so that they give no rates and no truth.",
            show_default=False,
        ),
    ] = None,
    forget: Annotated[
        bool, typer.Option("--forget", help="Drop what came from these files or folders.")
    ] = False,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
) -> None:
    """Store your glosses, translations and subtitles.

    The index remembers each file and folder with its options. With no path, it brings them all up
    to date. Your files are not touched.

    \b
    Examples:
      signlookup import elan/ subtitles/
      signlookup import elan/ --tier "*IDgloss" --skip "INDECIPHERABLE*"
      signlookup import news.mkv --language spa
      signlookup import
    """
    corpus = open_corpus(index, database)
    if forget:
        if kind or tier or text_tier or skip or language or partial is not None or not paths:
            raise SignlookupError("--forget takes paths, and no option that says what to import")
        say(f"forgot what came from {several(len(corpus.forget_annotations(paths)), 'file')}")
        return
    with showing_progress(resumable=False) as progress:
        report = corpus.import_annotations(
            paths or None, kind, tier, text_tier, skip, progress,
            languages=language, partial=partial,
        )  # fmt: skip
    show_changes(report, everything=bool(paths))
    if paths and len(report.files) + len(report.skipped) > 1:
        skipped = f"; {len(report.skipped)} skipped" if report.skipped else ""
        say(f"imported {_held(report.files)} from {several(len(report.files), 'file')}{skipped}")
    if report.skipped:
        raise typer.Exit(1)
    if not paths:
        say("the index is up to date with your files")


def show_changes(report: "ImportReport", *, everything: bool = False) -> None:
    """Print a line for each file that has changed or gone or, with `everything`, for every file."""
    for file in report.files:
        taken = ", ".join(file.tiers or file.languages)
        line = f"{file.path}: {_held([file])}" + (f" ({taken})" if taken else "")
        if file.added or file.removed:
            say(line if file.new else f"{line}; {file.added} added and {file.removed} removed")
        elif everything:
            say(line if file.new else f"{line}; unchanged")
    for path, count in report.deleted.items():
        say(f"{path}: has been deleted; {several(count, 'annotation')} removed")


def _held(files: "list[FileReport]") -> str:
    """Spell how many glosses, placeholders and pieces of text some files hold."""
    counts = [
        (sum(file.glosses for file in files), "gloss", "glosses"),
        (sum(file.placeholders for file in files), "placeholder", "placeholders"),
        (sum(file.text for file in files), "piece of text", "pieces of text"),
    ]
    return ", ".join(several(*count) for count in counts if count[0]) or "no glosses or text"
