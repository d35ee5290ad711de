"""This module handles imported files: their options, their changes and their earlier imports."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from signlookup.core.errors import BadFileError
from signlookup.core.text import normalize_name
from signlookup.formats.annotation import Annotation
from signlookup.formats.annotations import TierChoice
from signlookup.formats.footage_files import file_hash, size_and_mtime
from signlookup.formats.subtitles import is_video
from signlookup_index import Store
from signlookup_index.annotations import AnnotationSet
from signlookup_index.records import VideoRecord
from signlookup_index.sources import SourceRecord, exists

log = logging.getLogger(__name__)

_MAX_CANDIDATES = 20
"""At most this many annotations of one value and length are tried as an old one's new place."""


@dataclass(frozen=True)
class ImportOptions(TierChoice):
    """These options say what to take from some files, and the index remembers them.

    Glosses that match `skip` are placeholders. `partial` files gloss only some of the signs.
    """

    skip: Sequence[str] = ()
    partial: bool | None = None

    def over(self, remembered: dict[str, Any]) -> "ImportOptions":
        """Fill in the options that are not given from the `remembered` ones."""
        options = ImportOptions(**remembered | self.given())
        # Naming tiers of the kind that was left out before lifts that restriction.
        left_out = self.text_tiers if options.kind == "glosses" else self.tiers
        return replace(options, kind=self.kind) if left_out else options

    def given(self) -> dict[str, Any]:
        """Give the options that are set, as they are stored."""
        values = {n: list(v) if isinstance(v, tuple) else v for n, v in asdict(self).items()}
        return {name: value for name, value in values.items() if value not in (None, [])}


def has_changed(source: SourceRecord) -> bool:
    """Tell whether a file's content differs from what was imported, as far as that is known."""
    try:
        size, modified_ns = size_and_mtime(source.path)
        if not source.hash or size != source.size:
            return bool(source.hash)
        # Hashing a copied video would take long, and indexing detects changes in it.
        touched = modified_ns != source.modified_ns and not is_video(source.path)
        return touched and file_hash(source.path) != source.hash
    except BadFileError:
        return False


def changed_files(store: Store) -> dict[Path, Literal["changed", "missing"]]:
    """Find the imported files that have changed or gone since they were imported."""
    found: dict[Path, Literal["changed", "missing"]] = {}
    for source in store.sources.all().values():
        if source.is_folder or source.forgotten:
            continue
        if has_changed(source):
            found[source.path] = "changed"
        elif not (exists(source.path) or is_video(source.path)):
            found[source.path] = "missing"
    return found


def warn_of_changed_files(store: Store) -> None:
    """Warn if any imported file has changed or gone since it was imported."""
    if paths := sorted(changed_files(store)):
        more = f" and {len(paths) - 1} more" if paths[1:] else ""
        advice = "`corpus.import_annotations()` brings the index up to date"
        log.warning("changed or missing since the last import: %s%s; %s", paths[0], more, advice)


class PreviousImport:
    """This holds the sources and annotation sets that were there before an import.

    `sources` is by path. `gone` has, by id, the files that are missing and have no new name yet.
    """

    def __init__(self, store: Store) -> None:
        self.store, self.tracks = store, store.snapshot().by_key
        stored = store.sources.all().values()
        self.sources = {source.path: source for source in stored}
        self.gone = {s.id: s for s in stored if not (s.is_folder or exists(s.path))}
        self._sets: dict[object, list[AnnotationSet]] = defaultdict(list)
        self._gone_like: dict[object, list[int]] = defaultdict(list)
        for source in self.gone.values():
            for key in (file_name(source.path.name), source.size, (source.size, source.hash)):
                self._gone_like[key].append(source.id)
        for old in store.annotations.sets():
            self._sets[old.source_id].append(old)
            self._sets["track", old.track_key].append(old)
            if old.source_id in self.gone:
                self._sets["named", file_name(old.named)].append(old)
                track = self.tracks.get(old.track_key or "")
                self._sets["video", track.video.id if track else file_name(old.named)].append(old)

    def sets_of(self, source: SourceRecord | None) -> list[AnnotationSet]:
        """List the annotation sets that came from a file."""
        return self._sets.get(source.id, []) if source else []

    def sets_on(self, track_key: str) -> list[AnnotationSet]:
        """List the annotation sets on a track."""
        return self._sets.get(("track", track_key), [])

    def renamed_from(self, path: Path) -> SourceRecord | None:
        """Find a missing file that had this file's name or its content."""
        ids = [*self._gone_like.get(file_name(path.name), ())]
        with suppress(BadFileError):
            if (size := size_and_mtime(path)[0]) in self._gone_like and not is_video(path):
                ids += self._gone_like.get((size, file_hash(path)), ())
        return next((self.gone[number] for number in ids if number in self.gone), None)

    def moved_to(
        self, path: Path, annotations: Sequence[Annotation], videos: Iterable[VideoRecord]
    ) -> list[SourceRecord]:
        """Find the missing files that were renamed or moved to `path`.

        They were about one of its videos, and had its name or mostly the same annotations.
        """
        named = file_name(annotations[0].video)
        keys = [("video", video.id) for video in videos]
        lists = [*keys, ("video", named)] if keys else [("named", named)]
        sets = [old for key in lists for old in self._sets.get(key, ())]
        content = {(a.gloss, round(a.end - a.start, 2)) for a in annotations if a.timed and sets}
        found: list[SourceRecord] = []
        for old in sets:
            if (source := self.gone.get(old.source_id)) and source not in found:
                stored = self.store.annotations.of_set(old)
                same = sum((a.value, round(a.end - a.start, 2)) in content for a in stored)
                namesake = file_name(source.path.name) == file_name(path.name)
                if 2 * same > len(stored) or (namesake and path not in self.sources):
                    found.append(source)
        return found

    def same_timeline(
        self, annotation_set: AnnotationSet, annotations: Sequence[Annotation], share: float = 0.0
    ) -> bool:
        """Tell whether a file's times are still on the timeline that a stored set came from.

        They are if some annotations kept their start: at least as many as moved by any one amount,
        and at least `share` of all.
        """
        starts, alike = set(), defaultdict(list)
        for a in annotations:
            starts.add(round(a.start * 1000))
            alike[a.gloss, round(a.end - a.start, 2)].append(a.start)
        unmoved, moves = 0, Counter[float]()
        for old in (stored := self.store.annotations.of_set(annotation_set)):
            was = old.start - annotation_set.shift
            unmoved += not starts.isdisjoint(round(was * 1000) + error for error in (-1, 0, 1))
            candidates = alike.get((old.value, round(old.end - old.start, 2)), ())
            for start in candidates[:_MAX_CANDIDATES]:
                moves[round(start - was, 2)] += 1
        return unmoved >= max([1, share * len(stored), *(n for move, n in moves.items() if move)])

    def unchanged(self, annotation_set: AnnotationSet, annotations: Sequence[Annotation]) -> bool:
        """Tell whether a file still has all of a stored set's values, on the same timeline."""
        now = Counter(annotation.gloss for annotation in annotations)
        then = Counter(old.value for old in self.store.annotations.of_set(annotation_set))
        return then <= now and self.same_timeline(annotation_set, annotations)


def file_name(path: str) -> str:
    """Give the key of the last part of a path, as any system writes it."""
    return normalize_name(path.replace("\\", "/").rpartition("/")[2])
