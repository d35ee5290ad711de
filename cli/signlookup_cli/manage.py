"""These commands look after an index: `info`, `remove`, `export` and `check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from signlookup.core.errors import for_command_line
from signlookup.formats.times import format_duration, format_spans
from signlookup_cli import options
from signlookup_cli.console import say, several, show_lines, showing_progress
from signlookup_cli.options import open_corpus
from signlookup_cli.tables import Output

if TYPE_CHECKING:
    pass

LISTED_VIDEOS = 20
_VIDEOS_HELP = "Names, paths, folders or globs of indexed videos."


def info(
    video: Annotated[
        str | None,
        typer.Argument(metavar="VIDEO", help="An indexed video, to list its tracks alone."),
    ] = None,
    picture: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw who is which track in VIDEO, as a .png or .jpg."),
    ] = None,
    overwrite: options.Overwrite = False,
    index: options.Index = options.DEFAULT_INDEX,
    everything: Annotated[
        bool,
        typer.Option(
            "--all", help=f"List all videos and unplaced work, not the first {LISTED_VIDEOS}."
        ),
    ] = False,
    format: options.TableFormat = None,
    output: options.Output = None,
    database: options.Database = None,
) -> None:
    """Show what an index holds.

    JSON has everything. CSV and TSV have a row for each person in each video.

    \b
    Examples:
      signlookup info --all
      signlookup info --picture who.png talk.mp4
    """
    if picture and video is None:
        raise typer.BadParameter(
            "name the picture and then the video: --picture who.png talk.mp4", param_hint="VIDEO"
        )
    corpus = open_corpus(index, database)
    destination = Output(corpus, format, output, overwrite)
    summary = corpus.info(video, picture=picture, overwrite=overwrite)
    if picture:
        say(f"wrote {picture}")
    if not destination.on_screen:
        destination.write(summary if destination.format == "json" else corpus.tracks(video))
    elif video is None:
        _show_index(summary, everything)
    else:
        _show_video(summary)


def _show_index(summary: dict[str, Any], everything: bool) -> None:
    """Show the facts about an index, its videos, and what needs the user's attention."""
    videos = summary["videos"]
    tracks = [track for video in videos for track in video["tracks"]]
    absent = sum(not video["present"] for video in videos)
    lost = sum(bool(video["hands_often_lost"]) for video in videos)
    made_by = [
        summary["features"] or "none yet",
        *(f"{name} {value}" for name, value in summary["settings"].items()),
        f"{'your own' if summary['own_weights'] else 'standard'} weights",
    ]
    facts = {
        "index": f"{summary['index']} ({summary['bytes'] / 1e6:,.1f} MB, {summary['catalog']})",
        "features": ", ".join(made_by),
        "search": summary["search"],
        "videos": f"{len(videos)} ({format_duration(summary['seconds'])})"
        + (f", of which {absent} not at their path but still searched" if absent else ""),
        "recordings": len({video["recording"] for video in videos}),
        "tracks": f"{len(tracks)}"
        + (f", with the hands often lost in {several(lost, 'video')}" if lost else ""),
        "signers": len({track["signer"] for track in tracks} - {None}) or "not given",
        "fields": ", ".join(summary["fields"]) or "none",
        **_imported_facts(summary["imported"], summary["seconds"]),
    }
    if subtitled := sum(bool(video["unimported_subtitles"]) for video in videos):
        advice = "`signlookup import` the videos or their folder"
        facts["subtitles"] = f"inside {several(subtitled, 'video')}, not imported: {advice}"
    lines = [f"{name:<11}{value}" for name, value in facts.items()]
    shown = videos if everything else videos[:LISTED_VIDEOS]
    lines += ["", *map(_video_line, shown)] if shown else []
    if len(shown) < len(videos):
        lines.append(f"and {len(videos) - len(shown)} more (--all lists them)")
    if changed := summary["imported"]["changed"]:
        lines += ["", "not as they were imported; `signlookup import` brings them up to date:"]
        lines += [f"  {path}: {how}" for path, how in changed.items()][
            : None if everything else LISTED_VIDEOS
        ]
    if unplaced := _unplaced_lines(summary["unplaced"], everything):
        lines += ["", *unplaced]
    show_lines(lines)


def _show_video(video: dict[str, Any]) -> None:
    """Show one video, with a line for each of its tracks."""
    lines = [_video_line(video).lstrip()]
    for track in video["tracks"]:
        fields = (f"{field}={value}" for field, value in track["metadata"].items())
        who = ", ".join([track["signer"] or "no signer given", *fields])
        when = f"{format_duration(track['seconds'])}, {format_spans(track['turns'])}"
        lines.append(f"track {track['track']}: {who}; seen for {when}")
    show_lines(lines)


def _imported_facts(imported: dict[str, Any], total: float) -> dict[str, str]:
    """Spell how much has been imported, and which share of the footage it covers."""

    def share(seconds: float) -> str:
        return f"{format_duration(seconds)} ({seconds / total:.0%})" if seconds else "none"

    tokens, glosses = imported["tokens"], imported["glosses"]
    counts = f", {several(tokens, 'token')} of {several(glosses, 'gloss', 'glosses')}"
    return {
        "imported": several(len(imported["files"]), "file"),
        "glossed": share(imported["glossed_seconds"]) + (counts if tokens else ""),
        "with text": share(imported["text_seconds"]),
    }


def _unplaced_lines(work: list[dict[str, Any]], everything: bool) -> list[str]:
    """List the work whose signing is not in the index."""
    if not work:
        return []
    shown = work if everything else work[:LISTED_VIDEOS]
    lines = [f"unplaced, and kept until their signing is indexed again: {len(work)}"]
    for piece in shown:
        by = f" by {piece['annotator']}" if piece["annotator"] else ""
        span = f"{piece['video']}@{piece['start']:g}-{piece['end']:g}"
        what = piece["gloss"] or f"from {piece['source']}"
        lines.append(f"  {piece['kind']} {what}{by}, last at {span}")
    if len(shown) < len(work):
        lines.append(f"  and {len(work) - len(shown)} more (`info --all` lists them)")
    return lines


def _video_line(video: dict[str, Any]) -> str:
    """Describe a video in one line."""
    people = ", ".join(
        f"{track['track']}: {track['signer']}" if track["signer"] else str(track["track"])
        for track in video["tracks"]
    )
    notes = f"track {people}" if people else "nobody found"
    for name, key in (("glossed", "glossed_seconds"), ("with text", "text_seconds")):
        notes += f"; {video[key] / video['seconds']:.0%} {name}" if video[key] else ""
    if lost := video["hands_often_lost"]:
        notes += f"; hands lost {lost:.0%} of the time"
    if languages := video["unimported_subtitles"]:
        notes += f"; subtitles not imported: {', '.join(languages)}"
    absent = "" if video["present"] else "; file not found"
    return f"{format_duration(video['seconds']):>9}  {video['path']}  ({notes}{absent})"


def remove(
    videos: Annotated[list[str], typer.Argument(metavar="VIDEO...", help=_VIDEOS_HELP)],
    erase: Annotated[
        bool,
        typer.Option(
            "--erase",
            help="Also delete their verdicts, annotations and examples, and the catalog's backups."
            " This cannot be undone.",
        ),
    ] = False,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
) -> None:
    """Take videos out of an index.

    The video files are not touched.

    \b
    Examples:
      signlookup remove interview-07.mp4 'pilot/*'
      signlookup remove --erase interview-07.mp4
    """
    corpus = open_corpus(index, database)
    if not erase:
        for video in corpus.remove(videos):
            say(f"removed {video.path}")
        return
    erased = corpus.erase(videos)
    for video in erased.videos:
        say(f"erased {video.path}")
    counts = {
        "verdict": erased.verdicts,
        "annotation": erased.annotations,
        "example": erased.examples,
    }
    say(f"deleted {', '.join(several(count, what) for what, count in counts.items())}")
    for path in erased.cameras:
        say(f"another camera of that recording is still in the index: {path}")
    for path in erased.files:
        say(f"this file of yours has annotations of it, and is not touched: {path}")
    say("move such files out of your folders, or `index` and `import` will bring them back")
    say("a published site keeps its clips until you run `dictionary publish` with --overwrite")


def export(
    videos: Annotated[
        list[str] | None, typer.Argument(metavar="[VIDEO...]", help=f"{_VIDEOS_HELP} Default: all.")
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write to.")
    ] = Path("signlookup-export"),
    overwrite: options.Overwrite = False,
    landmarks: Annotated[
        bool, typer.Option("--landmarks", help="Write the landmarks in place of the features.")
    ] = False,
    format: Annotated[
        Literal["npy", "pose"], typer.Option(help="pose writes the landmarks for pose-format.")
    ] = "npy",
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
) -> None:
    """Write each track's features or landmarks to a file.

    A file has a row for every frame, at 25 frames a second.

    \b
    Examples:
      signlookup export --output features/
      signlookup export --format pose --output poses/
    """
    written = open_corpus(index, database).export(
        videos, output, format=format, landmarks=landmarks, overwrite=overwrite
    )
    say(f"wrote {len(written)} .{format} files, listed in {output / 'tracks.csv'}")


def check(
    index: options.Index = options.DEFAULT_INDEX,
    device: options.Device = None,
    database: options.Database = None,
) -> None:
    """Look for damage in an index, and repair it.

    The command fails if damage remains. Verdicts, examples and imported annotations that are
    unplaced are sought in all of the footage.

    \b
    Example:
      signlookup check --index signlookup-index
    """
    with showing_progress() as progress:
        findings = open_corpus(index, database, device).check(progress)
    lines = [
        *(f"not found, but still searched: {path}" for path in findings.absent),
        *(f"changed since it was indexed: {path}" for path in findings.changed),
        *(f"rebuilt {what}" for what in findings.repaired),
        *(f"damaged: {for_command_line(what)}" for what in findings.unrepaired),
        *_unplaced_lines(findings.unplaced, everything=False),
        "damage remains" if findings.unrepaired else "the index is sound",
    ]
    show_lines(lines)
    if findings.unrepaired:
        raise typer.Exit(1)
