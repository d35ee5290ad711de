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
from signlookup.formats.outputs import file_identity, output_paths
from signlookup.formats.video_names import VideoNames, names_of
from signlookup_index.matching import absolute

if TYPE_CHECKING:
    from signlookup_index import Store


Media = Sequence[tuple[Path, float]]

_URL_OF = {"MEDIA_DESCRIPTOR": "MEDIA_URL", "LINKED_FILE_DESCRIPTOR": "LINK_URL"}


def link_media(root: ET.Element, path: Path, media: Media) -> None:
    """Links each video, with its origin in seconds, from a document to be saved at `path`."""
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
    """ELAN takes a link as relative only if it starts with ./ or ../."""
    return name if name.startswith("../") else f"./{name}"


def _way(target: Path, path: Path) -> str | None:
    """From the folder of `path`. There is none to another drive."""
    try:
        return Path(os.path.relpath(target, path.resolve().parent)).as_posix()
    except ValueError:
        return None


def _set_relative(link: ET.Element, target: Path, path: Path) -> None:
    url = _URL_OF[link.tag]
    if way := _way(target, path):
        link.set(f"RELATIVE_{url}", _dotted(way))
    else:
        link.set(url, _url(target))


def join_timeline(
    root: ET.Element, base: Path, path: Path, media: Media, renamed: Mapping[Path, Path]
) -> float:
    """Ready `base`'s links for its copy at `path`. Return what to add to a recording's times.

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
            # A match by stem may be a .pose file or another encoding, and must not replace theirs.
            own = {video.name, *(old.name for old, (new, _) in former if new == video)}
            if link not in working and name.rpartition("/")[2] in own:
                _set_relative(link, video.resolve(), path)
            shifts.append(offset - origin)
    if media and not shifts:
        raise BadFileError(base, f"is not linked to {Path(media[0][0]).name}")
    return shifts[0] if shifts else 0.0


def _move_links(root: ET.Element, base: Path, path: Path) -> set[ET.Element]:
    """Links lead from the copy to where they led from the original. Gives those that work."""
    folder, working = base.resolve().parent, set()
    way = _way(folder, path)
    for link in (*root.iterfind("HEADER/*"), *root.iterfind("EXTERNAL_REF")):
        if link.tag in _URL_OF and (target := _target(link, folder)):
            _set_relative(link, target, path)
            working.add(link)
            continue
        for attribute in ("RELATIVE_MEDIA_URL", "RELATIVE_LINK_URL", "VALUE"):
            url = link.get(attribute, "").removeprefix("file:/")
            if way not in (None, ".") and url.startswith(("./", "../")):
                link.set(attribute, _dotted(posixpath.normpath(f"{way}/{url}")))
    return working


def _target(link: ET.Element, folder: Path) -> Path | None:
    """The linked file, looked for where ELAN looks from a document in `folder`."""
    url = _URL_OF[link.tag]
    absolute, relative = (spellings(link.get(name, "")) for name in (url, f"RELATIVE_{url}"))
    for whole, near in zip(absolute, relative, strict=True):
        name = whole.rpartition("/")[2]
        elsewhere = name, near, f"../Media/{name}", f"../media/{name}"
        for place in (near, whole) if is_file(folder / whole) else elsewhere:
            if is_file(folder / place):
                return Path(os.path.normpath(folder / place))
    return None


def elan_files(given: Sequence[Path]) -> dict[Path, Path]:
    """Each file once, with its path from the folder that was given."""
    files: dict[Path, tuple[Path, Path]] = {}
    for place in given:
        folder = place if place.is_dir() else place.parent
        for path in sorted(place.rglob("[!.]*.[eE][aA][fF]")) if place.is_dir() else [place]:
            files.setdefault(path.resolve(), (path, path.relative_to(folder)))
    return dict(files.values())


def bases_of(store: "Store", files: Mapping[Path, Path]) -> dict[str, Path]:
    """The user's ELAN file for each recording."""
    names = names_of(store.videos())
    bases: dict[str, Path] = {}
    for path in files:
        linked = [name for _, name, _ in video_links(path, parse_xml(path))] or [path.stem]
        for recording in {v.recording for name in linked if (v := names.find(name, path))}:
            if file_identity(bases.setdefault(recording, path)) != file_identity(path):
                reason = f"is linked to the same video as {bases[recording]}; give only one"
                raise BadFileError(path, reason)
    return bases


def check_in_step(store: "Store", files: Iterable[Path]) -> None:
    """Refuse to add to a file whose own times are those of its video before an edit."""
    paths, sources = set(map(absolute, files)), store.sources.all()
    for own in store.annotations.sets() if paths else ():
        if abs(own.drift) > 0.1 and (path := sources[own.source_id].path) in paths:
            advice = f"shift all its annotations by {own.drift:+g} s in ELAN, and import it"
            raise BadFileError(path, f"its video has been edited, but its times have not: {advice}")


def is_folder(output: Path) -> bool:
    return output.is_dir() or output.suffix.lower() != ".eaf"


def plan_copies(
    output: Path,
    recordings: Sequence[str],
    files: Mapping[Path, Path],
    bases: Mapping[str, Path],
    *,
    keep_names: bool = False,
) -> dict[Path, tuple[str | None, Path | None]]:
    """What to write, each with its recording and the file that it copies, where it has them.

    A folder gets a copy of every one of the `files`. They are named for their recordings unless
    they `keep_names` or have none.
    """
    if not is_folder(output):
        paths = output_paths(output, list(recordings), ".eaf")
        return {path: (name, bases.get(name)) for path, name in zip(paths, recordings, strict=True)}
    used = {bases.get(name) for name in recordings}
    rest = {path: name for name, path in bases.items() if path not in used}
    names = sorted({*recordings, *rest.values()})
    planned: list[tuple[Path, str | None, Path | None]] = [
        (
            output / files[bases[name]] if keep_names and name in bases else path,
            name,
            bases.get(name),
        )
        for name, path in zip(names, output_paths(output, names, ".eaf"), strict=True)
    ]
    linked = set(bases.values())
    planned += [(output / name, None, path) for path, name in files.items() if path not in linked]
    order = {name: place for place, name in enumerate(recordings)}
    plan, taken = {}, set()
    for path, name, base in sorted(planned, key=lambda one: order.get(one[1] or "", len(order))):
        stem, copy = path.stem, 1
        while str(path).casefold() in taken:
            copy += 1
            path = path.with_stem(f"{stem}-{copy}")
        taken.add(str(path).casefold())
        plan[path] = name, base
    return plan
