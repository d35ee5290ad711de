"""The indexed videos that a user means by a name, a path, a folder or a glob."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from signlookup.errors import BadFileError
from signlookup_index.matching import absolute, fold, matching
from signlookup_index.records import VideoRecord

if TYPE_CHECKING:
    from signlookup_index import Store


def select_videos(
    store: "Store", names: Iterable[str | PathLike[str]], removed: Sequence[VideoRecord] = ()
) -> list[VideoRecord]:
    """List the videos that the names mean, indexed or `removed`. Each name must mean some."""
    everything = [*removed, *store.videos()]
    videos: dict[VideoRecord, None] = {}
    at = {video.path: video for video in everything}
    for name in map(str, names):
        # A shell's glob gives thousands of paths, and matching each would look at every video.
        found = [at[path]] if (path := absolute(name)) in at else _matching(everything, name)
        found = list({video.path: video for video in found}.values())
        wild = "*" in name or "?" in name
        if not wild and len(found) > 1 and all(_is_called(v.path, name) for v in found):
            raise _ambiguous(name, found)
        videos |= dict.fromkeys(found)
    return list(videos)


def find_video(store: "Store", name: str | PathLike[str]) -> VideoRecord:
    """Find the one video with this path, name or stem."""
    found = _matching(store.videos(), str(name))
    if len(found) > 1:
        raise _ambiguous(str(name), found)
    return found[0]


def _matching(videos: Sequence[VideoRecord], name: str) -> list[VideoRecord]:
    found = matching(videos, name, loose=False)
    if not found:
        raise BadFileError(name, "is not in the index")
    here = absolute(name)
    return [video for video in found if video.path == here] or found


def _is_called(path: Path, name: str) -> bool:
    return fold(Path(name).name) in (fold(path.name), fold(path.stem))


def _ambiguous(name: str, found: list[VideoRecord]) -> BadFileError:
    return BadFileError(name, f"could be {found[0].path} or {found[1].path}; give its path")
