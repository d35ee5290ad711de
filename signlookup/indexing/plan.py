"""This module sorts the files to be indexed into unchanged, moved, changed and new ones."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from signlookup.core.errors import BadFileError
from signlookup.core.tracks import WHOLE_PICTURE, Box
from signlookup.formats.footage_files import identify, size_and_mtime
from signlookup_index.records import VideoFile, VideoRecord
from signlookup_index.selection import fold_filename


@dataclass(frozen=True)
class Job:
    """A job is a file to index. `duplicate` is an indexed copy of it, which saves tracking it."""

    path: Path
    crop: Box | None = None
    replaces: VideoRecord | None = None
    duplicate: VideoRecord | None = None


@dataclass
class IndexPlan:
    """A plan says what an indexing run has to do.

    `relocated` maps video ids to their files now, and `displaced` are the ids of videos that those
    overwrote. `upgrades` are the unchanged and moved files that an earlier tracker did.
    """

    jobs: list[Job] = field(default_factory=list)
    upgrades: list[Job] = field(default_factory=list)
    unchanged: list[Path] = field(default_factory=list)
    moved: list[Path] = field(default_factory=list)
    relocated: dict[int, VideoFile] = field(default_factory=dict)
    displaced: list[int] = field(default_factory=list)


def make_plan(
    paths: Sequence[Path],
    videos: Sequence[VideoRecord],
    crop: Box | None,
    skip: Callable[[BadFileError], None],
    version_of: Callable[[Path], int],
) -> IndexPlan:
    """Compare files with the indexed videos. With no `crop`, a video keeps the one that it has.

    `version_of` gives the version of what would make a file's tracks now.
    """
    by_path = {video.path: video for video in videos}
    copies: dict[str, list[VideoRecord]] = defaultdict(list)
    for video in videos:
        copies[video.hash].append(video)

    # Only a file as big as an indexed one can be that one, so no other is read here.
    sizes = {video.size for video in videos}
    plan, readable = IndexPlan(), []
    known: dict[Path, VideoRecord] = {}
    files: dict[Path, VideoFile] = {}
    versions: dict[Path, int] = {}
    for path in paths:
        try:
            versions[path] = version_of(path)
            now, old = size_and_mtime(path), by_path.get(path)
            if old and now == (old.size, old.modified_ns):
                known[path] = old
            elif now[0] in sizes:
                files[path] = identify(path)
            readable.append(path)
        except BadFileError as error:
            skip(error)

    def has_left(video: VideoRecord, file: VideoFile) -> bool:
        if video.id in plan.relocated or known.get(video.path) is video:
            return False
        if video.path in files:
            return files[video.path].hash != video.hash
        # In a copy of the project, the original still has the file under its old name.
        return video.left_behind or _is_gone(video, file.path)

    for path, file in files.items():
        if (old := by_path.get(path)) and old.hash == file.hash:
            known[path], plan.relocated[old.id] = old, file
    for path, file in files.items():
        free = [] if path in known else [v for v in copies[file.hash] if has_left(v, file)]
        if free:
            video = max(free, key=lambda video: video.path.name == path.name)
            known[path], plan.relocated[video.id] = video, file

    for path in readable:
        same, old = known.get(path), by_path.get(path)
        if old and old is not same and old.id in plan.relocated:
            old = None
        if same and old and old is not same:
            plan.displaced.append(old.id)
        old = same or old
        wanted = old.crop if old and crop is None else None if crop == WHOLE_PICTURE else crop
        if same and same.crop == wanted and (same.tracked or same.tracker == versions[path]):
            (plan.unchanged if same.path == path else plan.moved).append(path)
            if same.tracker < versions[path]:
                plan.upgrades.append(Job(path, wanted, same))
            continue
        duplicates = copies[files[path].hash] if path in files else []
        reusable = (v for v in duplicates if v.crop == wanted and v.tracker == versions[path])
        plan.jobs.append(Job(path, wanted, old, next(reusable, None)))
    return plan


def _is_gone(video: VideoRecord, found: Path) -> bool:
    """Tell whether a video has left its path, so that the file `found` may be it."""
    try:
        # On macOS and Windows, a path spelled in another case still leads to the same file.
        respelled = fold_filename(str(video.path)) == fold_filename(str(found)) and found.samefile(
            video.path
        )
        return respelled or video.path.stat().st_size != video.size
    except OSError:
        return True
