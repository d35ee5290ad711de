"""`signlookup info`, `remove`, `export` and `check`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from signlookup.formats.times import length
from signlookup_cli import options
from signlookup_cli.console import say, show_lines
from signlookup_cli.progress import several, showing_progress

if TYPE_CHECKING:
    from signlookup import Corpus

LISTED_VIDEOS = 20
_VIDEOS_HELP = "Names, paths, folders or globs of indexed videos."


class InfoFormat(StrEnum):
    table = "table"
    json = "json"


class ExportFormat(StrEnum):
    npy = "npy"
    pose = "pose"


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
    format: Annotated[InfoFormat, typer.Option(help="How to print it.")] = InfoFormat.table,
    database: options.Database = None,
) -> None:
    """Show what an index holds: videos, people, imported annotations and what made the features.

    \b
    Examples:
      signlookup info --all
      signlookup info --picture who.png talk.mp4
    """
    from signlookup import Corpus
    from signlookup.summary import summarise

    if picture and video is None:
        raise typer.BadParameter(
            "name the picture and then the video: --picture who.png talk.mp4", param_hint="VIDEO"
        )
    corpus = Corpus(index, database=database)
    if video is not None:
        _video_info(corpus, video, picture, overwrite, format)
        return
    summary = summarise(corpus.store)
    if format is InfoFormat.json:
        typer.echo(json.dumps(summary, indent=2, ensure_ascii=False))
        return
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
        "videos": f"{len(videos)} ({length(summary['seconds'])})"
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


def _video_info(
    corpus: "Corpus", name: str, picture: Path | None, overwrite: bool, format: InfoFormat
) -> None:
    from signlookup.formats.video_names import find_video
    from signlookup.indexing.track_picture import spell_turns, write_picture
    from signlookup.summary import summarise_video

    record = find_video(corpus.store, name)
    if picture:
        write_picture(corpus.store, record, picture, overwrite=overwrite)
        say(f"wrote {picture}")
    video = summarise_video(corpus.store, record)
    if format is InfoFormat.json:
        typer.echo(json.dumps(video, indent=2, ensure_ascii=False))
        return
    lines = [_video_line(video).lstrip()]
    for track in video["tracks"]:
        fields = (f"{field}={value}" for field, value in track["metadata"].items())
        who = ", ".join([track["signer"] or "no signer given", *fields])
        when = f"{length(track['seconds'])}, {spell_turns(track['turns'])}"
        lines.append(f"track {track['track']}: {who}; seen for {when}")
    show_lines(lines)


def _imported_facts(imported: dict[str, Any], total: float) -> dict[str, str]:
    def share(seconds: float) -> str:
        return f"{length(seconds)} ({seconds / total:.0%})" if seconds else "none"

    tokens, glosses = imported["tokens"], imported["glosses"]
    counts = f", {several(tokens, 'token')} of {several(glosses, 'gloss', 'glosses')}"
    return {
        "imported": several(len(imported["files"]), "file"),
        "glossed": share(imported["glossed_seconds"]) + counts * bool(tokens),
        "with text": share(imported["text_seconds"]),
    }


def _unplaced_lines(work: list[dict[str, Any]], everything: bool) -> list[str]:
    shown = work if everything else work[:LISTED_VIDEOS]
    lines = [f"unplaced, and kept until their signing is indexed again: {len(work)}"] * bool(work)
    for piece in shown:
        by = f" by {piece['annotator']}" if piece["annotator"] else ""
        span = f"{piece['video']}@{piece['start']:g}-{piece['end']:g}"
        what = piece["gloss"] or f"from {piece['source']}"
        lines.append(f"  {piece['kind']} {what}{by}, last at {span}")
    if len(shown) < len(work):
        lines.append(f"  and {len(work) - len(shown)} more (`info --all` lists them)")
    return lines


def _video_line(video: dict[str, Any]) -> str:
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
    return f"{length(video['seconds']):>9}  {video['path']}  ({notes}{absent})"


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
    """Take videos out of an index. The video files are not touched.

    \b
    Examples:
      signlookup remove interview-07.mp4 'pilot/*'
      signlookup remove --erase interview-07.mp4
    """
    from signlookup import Corpus

    corpus = Corpus(index, database=database)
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
        ExportFormat, typer.Option(help="pose writes the landmarks for pose-format.")
    ] = ExportFormat.npy,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
) -> None:
    """Write each track's features as a .npy file, with a row for every frame at 25 a second.

    \b
    Examples:
      signlookup export --output features/
      signlookup export --format pose --output poses/
    """
    from signlookup import Corpus
    from signlookup.formats.outputs import check_output_folder
    from signlookup.formats.video_names import select_videos
    from signlookup.indexing import export as exporting

    check_output_folder(output)
    store = Corpus(index, database=database).store
    chosen = select_videos(store, videos) if videos else store.videos()
    written = exporting.export(
        store,
        chosen,
        output,
        landmarks=landmarks,
        pose=format is ExportFormat.pose,
        overwrite=overwrite,
    )
    say(f"wrote {len(written)} .{format} files, listed in {output / exporting.LISTING}")


def check(
    index: options.Index = options.DEFAULT_INDEX,
    device: options.Device = None,
    database: options.Database = None,
) -> None:
    """Look for damage in an index, and rebuild what can be rebuilt. Fails if any remains.

    Verdicts, examples and imported annotations that are unplaced are sought in all of the footage.

    \b
    Example:
      signlookup check --index signlookup-index
    """
    from signlookup import Corpus
    from signlookup.summary import unplaced

    corpus = Corpus(index, database=database, device=device)
    with showing_progress() as progress:
        findings = corpus.check(progress)
    lines = [
        *(f"not found, but still searched: {path}" for path in findings.absent),
        *(f"changed since it was indexed: {path}" for path in findings.changed),
        *(f"rebuilt {what}" for what in findings.repaired),
        *(f"damaged: {what}" for what in findings.unrepaired),
        *_unplaced_lines(unplaced(corpus.store), everything=False),
        "damage remains" if findings.unrepaired else "the index is sound",
    ]
    show_lines(lines)
    if findings.unrepaired:
        raise typer.Exit(1)
