"""This module writes hits as CSV, TSV, JSON, WebVTT and ELAN files."""

import io
import json
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from signlookup.core.errors import SignlookupError
from signlookup.core.hits import COLUMNS, Hit, to_rows
from signlookup.core.tracks import Box
from signlookup.formats import annotation_tables
from signlookup.formats.eaf_media import (
    check_no_drift,
    elan_files,
    files_by_recording,
    is_folder,
    plan_copies,
)
from signlookup.formats.eaf_writing import Entry, Tiers, eaf_text
from signlookup.formats.outputs import check_outputs, corpus_files, output_paths, write_outputs
from signlookup.formats.subtitles import write_vtt
from signlookup.formats.tables import write_csv
from signlookup.formats.tiers import OUR_PREFIX
from signlookup.formats.video_names import find_video
from signlookup_index.selection import metadata_of

if TYPE_CHECKING:
    from signlookup_index import Store, VideoRecord

log = logging.getLogger(__name__)

HIT_FORMATS = ("csv", "tsv", "json", "eaf", "vtt")
_TABLE_COLUMNS = tuple(name for name in COLUMNS if name != "box")
_GLOSS_HEADINGS = ("gloss", *annotation_tables.COLUMNS["gloss"])
_RESERVED_HEADINGS = (*_GLOSS_HEADINGS, "verdict", "annotator", "made", "trace")
"""These headings would mean something else when a judged list of hits is imported."""


def format_box(box: Box) -> str:
    """Format a box for one cell of a table."""
    return " ".join(f"{side:.3f}" for side in box)


def check_hit_files(
    store: "Store | None",
    videos: Sequence["VideoRecord"],
    format: str,
    output: Path,
    *,
    base: Sequence[Path] = (),
    overwrite: bool = False,
    inputs: Iterable[Path] = (),
) -> None:
    """Refuse, before a search of `videos`, an output that `write_hits` might refuse after it."""
    paths, recordings = [output], list(dict.fromkeys(video.recording for video in videos))
    if format in ("eaf", "vtt"):
        names = recordings if format == "eaf" else [video.path.stem for video in videos]
        # Hits in one video alone would go to hits.eaf, and not to hits.NAME.eaf.
        alone = [path for path in output_paths(output, ["_"], f".{format}") if path == output]
        paths = list(dict.fromkeys(alone + output_paths(output, names, f".{format}")))
    user_files = elan_files(base)
    inputs = [*inputs, *user_files, *corpus_files(store)]
    check_outputs(paths, overwrite=overwrite, inputs=inputs)
    if store and videos and user_files:
        copies = plan_copies(output, recordings, user_files, files_by_recording(store, user_files))
        check_outputs(copies, overwrite=overwrite, inputs=inputs)
        check_no_drift(store, user_files)


def write_hits(
    store: "Store",
    hits: Iterable[Hit],
    format: str,
    output: Path | TextIO,
    *,
    vocabulary: Mapping[str, str] | None = None,
    base: Sequence[Path] = (),
    overwrite: bool = False,
) -> list[Path]:
    """Write hits as "csv", "tsv", "json", "vtt" (a file per video) or "eaf" (one per recording).

    `vocabulary` gives each gloss's Signbank id, and `base` is as in `write_recordings`. The result
    lists the files written.
    """
    hits = list(hits)
    if not hits and format in ("eaf", "vtt") and isinstance(output, Path):
        copied = format == "eaf" and base and is_folder(output)
        log.warning("no hits, so nothing is %s %s", "added in" if copied else "written to", output)
    if format == "eaf":
        if not isinstance(output, Path):
            raise SignlookupError("ELAN files need `output=`: a folder or a name ending in .eaf")
        tiers, participants = _tiers(store, hits, vocabulary or {})
        return write_recordings(
            store, tiers, output, base=base, participants=participants, overwrite=overwrite
        )
    if format == "vtt":
        return _write_subtitles(store, hits, output, overwrite)
    text = io.StringIO()
    fields = set[str]().union(*map(metadata_of, store.tracks()))
    if format in ("csv", "tsv"):
        last = "video_hash", "box"
        header, cells = to_rows(hits, _TABLE_COLUMNS, fields, _RESERVED_HEADINGS, last)
        for hit, row in zip(hits, cells, strict=True):
            row[header.index("box")] = format_box(hit.box)
        write_csv(text, header, cells, format)
    elif format == "json":
        header, cells = to_rows(hits, COLUMNS, fields, _RESERVED_HEADINGS)
        records = (dict(zip(header, row, strict=True)) for row in cells)
        rows = ",".join(f"\n  {json.dumps(record, ensure_ascii=False)}" for record in records)
        text.write(f"[{rows}\n]\n")
    else:
        raise SignlookupError(f"no format {format!r}: choose csv, tsv, json, vtt or eaf")
    if isinstance(output, Path):
        texts = {output: text.getvalue()}
        return write_outputs(texts, overwrite=overwrite, inputs=corpus_files(store))
    output.write(text.getvalue())
    return []


def _write_subtitles(
    store: "Store", hits: list[Hit], output: Path | TextIO, overwrite: bool
) -> list[Path]:
    """Write a WebVTT file for each video, or one video's hits to a stream."""
    cues = defaultdict(list)
    for hit in hits:
        cues[hit.video].append((hit.start, hit.end, hit.query))
    if not isinstance(output, Path):
        if len(cues) > 1:
            raise SignlookupError("WebVTT holds one video's hits: name a folder with `output=`")
        write_vtt(output, next(iter(cues.values()), []))
        return []
    paths = output_paths(output, [Path(video).stem for video in cues], ".vtt")
    texts = {}
    for path, video_cues in zip(paths, cues.values(), strict=True):
        text = io.StringIO()
        write_vtt(text, video_cues)
        texts[path] = text.getvalue()
    return write_outputs(texts, overwrite=overwrite, inputs=corpus_files(store))


def _tiers(
    store: "Store", hits: list[Hit], vocabulary: Mapping[str, str]
) -> tuple[dict[str, dict[str, list[Entry]]], dict[str, str]]:
    """Make a tier for each person in each recording, and map each tier to its signer, if known."""
    videos = {str(video.path): video for video in store.videos()}
    videos |= {name: find_video(store, name) for name in {hit.video for hit in hits} - set(videos)}
    people = Counter(track.video.recording for track in store.tracks())
    cameras = Counter(video.recording for video in store.videos())
    recordings: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    participants = {}
    for hit in hits:
        video, name = videos[hit.video], OUR_PREFIX
        if hit.signer:
            name += f" {hit.signer}"
            participants[name] = hit.signer
        elif people[video.recording] > 1:
            camera = f" {video.path.stem}" if cameras[video.recording] > 1 else ""
            name += f"{camera} person {hit.track}"
        start, end = hit.start - video.offset, hit.end - video.offset
        entry = Entry(start, end, hit.query, vocabulary.get(hit.query), hit.score)
        recordings[video.recording][name].append(entry)
    return recordings, participants


def write_recordings(
    store: "Store",
    recordings: Mapping[str, Tiers],
    output: Path,
    *,
    base: Sequence[Path] = (),
    participants: Mapping[str, str] | None = None,
    annotators: Mapping[str, str] | None = None,
    overwrite: bool = False,
    keep_names: bool = False,
) -> list[Path]:
    """Write an ELAN file for each recording, linked to all its cameras and in its times.

    `output` is a folder or an .eaf file. `base` holds the user's ELAN files, or folders of them:
    a recording that one is linked to gets a copy of it with the tiers added, and a folder gets
    copies of the others too. None of them is replaced, even with `overwrite`.
    """
    media = defaultdict(list)
    for video in store.videos():
        media[video.recording].append((video.path, video.offset))
    user_files = elan_files(base)
    inputs = [*user_files, *corpus_files(store)]
    if output.is_file():  # Refused alike whether the tiers go to it or to several beside it.
        check_outputs([output], overwrite=overwrite, inputs=inputs)
    bases, texts = files_by_recording(store, user_files), {}
    plan = plan_copies(output, list(recordings), user_files, bases, keep_names=keep_names)
    check_outputs(plan, overwrite=overwrite, inputs=inputs)
    check_no_drift(store, user_files)
    renamed = {old: video.path for video in store.videos() for old in video.former_paths}
    for place in base:
        if any(place.resolve() in path.resolve().parents for path in plan):
            message = "%s is inside %s: the next run will take the copies as yours"
            log.warning(message, output, place)
    for path, (recording, original) in plan.items():
        if base and not original:
            log.warning("no ELAN file given is linked to %s: writing a new one", recording)
        texts[path] = eaf_text(
            path, media[recording or ""], recordings.get(recording or "", {}),
            base=original, participants=participants, annotators=annotators, renamed=renamed,
        )  # fmt: skip
    return write_outputs(texts, overwrite=overwrite, inputs=inputs)
