"""Hits as CSV, JSON, WebVTT and ELAN files."""

import io
import json
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from signlookup.errors import BadFileError, SignlookupError
from signlookup.formats.eaf import parse_xml, video_links
from signlookup.formats.eaf_writing import Entry, Tiers, write_eaf
from signlookup.formats.outputs import BLANK_SEAL, HIT_COLUMNS, output_paths, write_output
from signlookup.formats.subtitles import write_vtt
from signlookup.formats.tables import write_csv
from signlookup.formats.tiers import OUR_PREFIX
from signlookup.formats.video_names import VideoNames
from signlookup.hits import Hit

if TYPE_CHECKING:
    from signlookup.corpus import Corpus

log = logging.getLogger(__name__)


def write_hits(
    corpus: "Corpus",
    hits: Iterable[Hit],
    format: str,
    output: Path | TextIO,
    *,
    vocabulary: Mapping[str, str] | None = None,
    base: Sequence[Path] = (),
) -> list[Path]:
    """Writes "csv", "json", "vtt" (a file per video) or "eaf" (a file per recording).

    `vocabulary` gives each gloss's Signbank id, and `base` is as in `write_recordings`.
    Returns the files written.
    """
    hits = list(hits)
    if not hits and format in ("eaf", "vtt") and isinstance(output, Path):
        log.warning("no hits, so nothing is written to %s", output)
    if format == "eaf":
        if not isinstance(output, Path):
            raise SignlookupError("ELAN files need --output: a folder or a name ending in .eaf")
        tiers, participants = _tiers(corpus, hits, vocabulary or {})
        return write_recordings(corpus, tiers, output, base=base, participants=participants)
    if format == "vtt":
        return _write_subtitles(hits, output)
    text = io.StringIO()
    if format == "csv":
        write_csv(text, HIT_COLUMNS, ([getattr(hit, c) for c in HIT_COLUMNS] for hit in hits))
    elif format == "json":
        rows = ",".join(f"\n  {json.dumps(asdict(hit), ensure_ascii=False)}" for hit in hits)
        text.write(f"[{rows}\n]\n")
    else:
        raise SignlookupError(f"no format {format!r}: choose csv, json, vtt or eaf")
    if isinstance(output, Path):
        write_output(output, text.getvalue())
        return [output]
    output.write(text.getvalue())
    return []


def _write_subtitles(hits: list[Hit], output: Path | TextIO) -> list[Path]:
    cues = defaultdict(list)
    for hit in hits:
        cues[hit.video].append((hit.start, hit.end, hit.query))
    if not isinstance(output, Path):
        if len(cues) > 1:
            raise SignlookupError("WebVTT holds one video's hits: name a folder with --output")
        write_vtt(output, next(iter(cues.values()), []))
        return []
    paths = output_paths(output, [Path(video).stem for video in cues], ".vtt")
    for path, video_cues in zip(paths, cues.values(), strict=True):
        text = io.StringIO()
        write_vtt(text, video_cues)
        write_output(path, text.getvalue() + f"\nNOTE {BLANK_SEAL}\n")
    return paths


def _tiers(
    corpus: "Corpus", hits: list[Hit], vocabulary: Mapping[str, str]
) -> tuple[dict[str, dict[str, list[Entry]]], dict[str, str]]:
    """A tier for each person in each recording, and the signer of each tier that has one."""
    videos = {str(video.path): video for video in corpus.store.videos()}
    videos |= {name: corpus.find_video(name) for name in {hit.video for hit in hits} - set(videos)}
    people = Counter(track.video.recording for track in corpus.store.tracks())
    cameras = Counter(video.recording for video in corpus.store.videos())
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
    corpus: "Corpus",
    recordings: Mapping[str, Tiers],
    output: Path,
    *,
    base: Sequence[Path] = (),
    participants: Mapping[str, str] | None = None,
) -> list[Path]:
    """One ELAN file for each recording, linked to all its cameras. Times are the recording's.

    `output` is a folder or an .eaf file. `base` holds the user's ELAN files, or folders of them:
    a recording that one is linked to gets a copy of it with the tiers added.
    """
    media = defaultdict(list)
    for video in corpus.store.videos():
        media[video.recording].append((video.path, video.offset))
    paths = output_paths(output, list(recordings), ".eaf")
    bases = _bases(corpus, base, {path.resolve() for path in paths}) if base else {}
    for path, (recording, tiers) in zip(paths, recordings.items(), strict=True):
        if base and recording not in bases:
            log.warning("no ELAN file given is linked to %s: writing a new one", recording)
        theirs = bases.get(recording)
        write_eaf(path, media[recording], tiers, base=theirs, participants=participants)
    return paths


def _bases(corpus: "Corpus", given: Sequence[Path], outputs: set[Path]) -> dict[str, Path]:
    """The user's ELAN file for each recording."""
    names = VideoNames((video.path, video.recording) for video in corpus.store.videos())
    bases: dict[str, Path] = {}
    for place in given:
        inside = (p for p in place.rglob("[!.]*.[eE][aA][fF]") if p.resolve() not in outputs)
        for path in sorted(inside) if place.is_dir() else [place]:
            linked = [name for _, name, _ in video_links(path, parse_xml(path))] or [path.stem]
            for recording in filter(None, (names.find(name, path) for name in linked)):
                if not bases.setdefault(recording, path).samefile(path):
                    reason = f"is linked to the same video as {bases[recording]}; give only one"
                    raise BadFileError(path, reason)
    return bases
