"""This module works out which videos an ELAN file is about, and links a copy of it to them.

ELAN takes the text of a link as a path and decodes nothing, so `[`, `#` and `%` are written as
they are, as ELAN writes them, although the schema asks for a URI.
"""

import mimetypes
import os
import posixpath
import xml.etree.ElementTree as ET
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from signlookup.core.errors import BadFileError
from signlookup.formats.eaf import child, is_file, parse_xml, spellings, video_links
from signlookup.formats.outputs import file_identity, output_paths, unused_path
from signlookup.formats.video_names import VideoNames, names_of
from signlookup_index.selection import absolute

if TYPE_CHECKING:
    from signlookup_index import Store


Media = Sequence[tuple[Path, float]]
"""These are videos, each with its offset in seconds: media time = annotation time + offset."""

_URL_OF = {"MEDIA_DESCRIPTOR": "MEDIA_URL", "LINKED_FILE_DESCRIPTOR": "LINK_URL"}


def link_media(root: ET.Element, path: Path, media: Media) -> None:
    """Link each video, with its origin in seconds, from a document to be saved at `path`."""
    header = child(root, "HEADER")
    header.attrib.setdefault("MEDIA_FILE", "")
    header.attrib.setdefault("TIME_UNITS", "milliseconds")
    for video, origin in media:
        video = Path(video).resolve()
        kind = mimetypes.guess_type(video.name)[0] or ""
        link = ET.SubElement(
            header,
            "MEDIA_DESCRIPTOR",
            MEDIA_URL=_url(video),
            MIME_TYPE=kind if kind in ("video/mp4", "video/mpeg", "video/quicktime") else "video/*",
        )
        _set_relative(link, video, path)
        if milliseconds := round(origin * 1000):
            link.set("TIME_ORIGIN", str(milliseconds))


def _url(file: Path) -> str:
    name = file.as_posix()
    return f"file:{name}" if name.startswith("//") else f"file:///{name.removeprefix('/')}"


def _dotted(name: str) -> str:
    """Start a relative link with ./ or ../, without which ELAN does not take it as relative."""
    return name if name.startswith("../") else f"./{name}"


def _relative_path(target: Path, path: Path) -> str | None:
    """Give the relative path to `target` from the folder of `path`, or None on another drive."""
    try:
        return Path(os.path.relpath(target, path.resolve().parent)).as_posix()
    except ValueError:
        return None


def _set_relative(link: ET.Element, target: Path, path: Path) -> None:
    """Point a link at `target`: relatively if that is possible, and else absolutely."""
    url = _URL_OF[link.tag]
    if relative := _relative_path(target, path):
        link.set(f"RELATIVE_{url}", _dotted(relative))
    else:
        link.set(url, _url(target))


def join_timeline(
    root: ET.Element, base: Path, path: Path, media: Media, renamed: Mapping[Path, Path]
) -> float:
    """Update `base`'s links for its copy at `path`. Return what to add to a recording's times.

    `renamed` maps the former paths of videos to their present ones.
    """
    links = video_links(base, root)
    cameras = {Path(video): (Path(video), offset) for video, offset in media}
    former = [(old, cameras[new]) for old, new in renamed.items() if new in cameras]
    names = VideoNames(cameras.items(), former)
    working = _move_links(root, base, path)
    if not links:
        link_media(root, path, media)
        return 0.0
    shifts = []
    for link, name, origin in links:
        if found := names.find(name, base):
            video, offset = found
            # A match by stem may be a .pose file or another encoding, so the link is kept.
            file_names = {video.name, *(old.name for old, (new, _) in former if new == video)}
            if link not in working and name.rpartition("/")[2] in file_names:
                _set_relative(link, video.resolve(), path)
            shifts.append(offset - origin)
    if media and not shifts:
        raise BadFileError(base, f"is not linked to {Path(media[0][0]).name}")
    return shifts[0] if shifts else 0.0


def _move_links(root: ET.Element, base: Path, path: Path) -> set[ET.Element]:
    """Make links lead from the copy to where they led from `base`. Return those that work."""
    folder, working = base.resolve().parent, set()
    relative = _relative_path(folder, path)
    for link in (*root.iterfind("HEADER/*"), *root.iterfind("EXTERNAL_REF")):
        if link.tag in _URL_OF and (target := _linked_file(link, folder)):
            _set_relative(link, target, path)
            working.add(link)
            continue
        for attribute in ("RELATIVE_MEDIA_URL", "RELATIVE_LINK_URL", "VALUE"):
            url = link.get(attribute, "").removeprefix("file:/")
            if relative not in (None, ".") and url.startswith(("./", "../")):
                link.set(attribute, _dotted(posixpath.normpath(f"{relative}/{url}")))
    return working


def _linked_file(link: ET.Element, folder: Path) -> Path | None:
    """Find a linked file, in the places where ELAN seeks it from a document in `folder`."""
    url = _URL_OF[link.tag]
    absolute, relative = (spellings(link.get(name, "")) for name in (url, f"RELATIVE_{url}"))
    for full, short in zip(absolute, relative, strict=True):
        name = full.rpartition("/")[2]
        elsewhere = name, short, f"../Media/{name}", f"../media/{name}"
        for place in (short, full) if is_file(folder / full) else elsewhere:
            if is_file(folder / place):
                return Path(os.path.normpath(folder / place))
    return None


def elan_files_at(place: Path) -> list[Path]:
    """List the ELAN files in and below a folder, or else `place` itself."""
    return sorted(place.rglob("[!.]*.[eE][aA][fF]")) if place.is_dir() else [place]


def elan_files(given: Sequence[Path]) -> dict[Path, Path]:
    """Map each ELAN file at these paths, once, to its path relative to the given folder."""
    files: dict[Path, tuple[Path, Path]] = {}
    for place in given:
        folder = place if place.is_dir() else place.parent
        for path in elan_files_at(place):
            files.setdefault(path.resolve(), (path, path.relative_to(folder)))
    return dict(files.values())


def files_by_recording(store: "Store", files: Mapping[Path, Path]) -> dict[str, Path]:
    """Map each recording to the one of the user's ELAN `files` that is linked to it."""
    names = names_of(store.videos())
    bases: dict[str, Path] = {}
    for path in files:
        linked = [name for _, name, _ in video_links(path, parse_xml(path))] or [path.stem]
        for recording in {v.recording for name in linked if (v := names.find(name, path))}:
            if file_identity(bases.setdefault(recording, path)) != file_identity(path):
                reason = f"is linked to the same video as {bases[recording]}; give only one"
                raise BadFileError(path, reason)
    return bases


def check_no_drift(store: "Store", files: Iterable[Path]) -> None:
    """Refuse to add to a file whose times are still those of its video before an edit."""
    paths, sources = set(map(absolute, files)), store.sources.all()
    for stored in store.annotations.sets() if paths else ():
        if abs(stored.drift) > 0.1 and (path := sources[stored.source_id].path) in paths:
            advice = f"shift all its annotations by {stored.drift:+g} s in ELAN, and import it"
            raise BadFileError(path, f"its video has been edited, but its times have not: {advice}")


def is_folder(output: Path) -> bool:
    """Tell whether an output for ELAN files names a folder and not an .eaf file."""
    return output.is_dir() or output.suffix.lower() != ".eaf"


def plan_copies(
    output: Path,
    recordings: Sequence[str],
    files: Mapping[Path, Path],
    bases: Mapping[str, Path],
    *,
    keep_names: bool = False,
) -> dict[Path, tuple[str | None, Path | None]]:
    """Map each output path to its recording and the file that it copies. Either may be None.

    A folder gets a copy of every one of the `files`. Copies are named for their recordings, unless
    they have none or `keep_names` is set.
    """
    if not is_folder(output):
        paths = output_paths(output, list(recordings), ".eaf")
        return {path: (name, bases.get(name)) for path, name in zip(paths, recordings, strict=True)}
    used = {bases.get(name) for name in recordings}
    rest = {path: name for name, path in bases.items() if path not in used}
    names = sorted({*recordings, *rest.values()})
    planned: list[tuple[Path, str | None, Path | None]] = []
    for name, path in zip(names, output_paths(output, names, ".eaf"), strict=True):
        base = bases.get(name)
        planned.append((output / files[base] if keep_names and base else path, name, base))
    linked = set(bases.values())
    planned += [(output / name, None, path) for path, name in files.items() if path not in linked]
    order = {name: place for place, name in enumerate(recordings)}
    planned.sort(key=lambda one: order.get(one[1] or "", len(order)))
    taken: set[str] = set()
    return {unused_path(path, taken): (name, base) for path, name, base in planned}
