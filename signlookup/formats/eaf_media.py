"""The links from an ELAN file to its videos."""

import mimetypes
import os
import re
import xml.etree.ElementTree as ET
from collections.abc import Sequence
from pathlib import Path

from signlookup.errors import BadFileError
from signlookup.formats.eaf import video_links
from signlookup.formats.eaf_versions import child
from signlookup.formats.video_names import VideoNames

Media = Sequence[tuple[Path, float]]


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
            MEDIA_URL="file:///" + _escaped(video.as_posix().removeprefix("/")),
            MIME_TYPE=kind if kind in ("video/mp4", "video/mpeg", "video/quicktime") else "video/*",
        )
        _set_relative(link, video, path)
        if milliseconds := round(origin * 1000):
            link.set("TIME_ORIGIN", str(milliseconds))


def _escaped(name: str) -> str:
    """ELAN reads spaces and accents as they are, so only what the schema forbids is escaped."""
    return re.sub(r"[%#\[\]]", lambda mark: f"%{ord(mark[0]):02X}", name)


def _set_relative(link: ET.Element, target: Path, path: Path) -> None:
    try:
        name = Path(os.path.relpath(target, path.resolve().parent)).as_posix()
    except ValueError:  # another drive
        return
    link.set("RELATIVE_MEDIA_URL", _escaped(name if name.startswith("../") else f"./{name}"))


def join_timeline(root: ET.Element, base: Path, path: Path, media: Media) -> float:
    """Readies `base`'s links for its copy at `path`. Gives what to add to a recording's times."""
    links = video_links(base, root)
    names = VideoNames((Path(video), (Path(video), offset)) for video, offset in media)
    _move_links(root, base, path)
    if not links:
        link_media(root, path, media)
        return 0.0
    shifts = []
    for link, name, origin in links:
        if found := names.find(name, base):
            video, offset = found
            # A match by stem may be a .pose file or another encoding, and must not replace theirs.
            if name.rpartition("/")[2] == video.name:
                _set_relative(link, video.resolve(), path)
            shifts.append(offset - origin)
    if media and not shifts:
        raise BadFileError(base, f"is not linked to {Path(media[0][0]).name}")
    return shifts[0] if shifts else 0.0


def _move_links(root: ET.Element, base: Path, path: Path) -> None:
    """Relative links lead from the copy to where they led from the original."""
    try:
        way = Path(os.path.relpath(base.resolve().parent, path.resolve().parent)).as_posix()
    except ValueError:  # another drive
        return
    for link in (*root.iterfind("HEADER/*"), *root.iterfind("EXTERNAL_REF")):
        for attribute in ("RELATIVE_MEDIA_URL", "RELATIVE_LINK_URL", "VALUE"):
            if way != "." and (url := link.get(attribute, "")).startswith(("./", "../")):
                start = way if way.startswith("..") else f"./{way}"
                link.set(attribute, f"{_escaped(start)}/{url.removeprefix('./')}")
