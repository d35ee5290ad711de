"""This module recalls what a file gave before, though it or its video has moved or changed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from signlookup.errors import BadFileError
from signlookup.footage_files import file_hash, stamp
from signlookup.formats.annotation import Annotation
from signlookup.formats.subtitles import is_video
from signlookup.names import gloss_key
from signlookup_index.annotations import AnnotationSet
from signlookup_index.records import VideoRecord
from signlookup_index.sources import SourceRecord, exists

if TYPE_CHECKING:
    from signlookup_index import Store

_ALIKE = 20
"""So many annotations of one value and length are tried as where one has gone."""


class Earlier:
    """This holds the sources and annotation sets that were there before an import.

    `sources` is by path. `gone` has, by id, the files that are missing and have no new name yet.
    """

    def __init__(self, store: "Store") -> None:
        self.store, self.tracks = store, store.snapshot().by_key
        stored = store.sources.all().values()
        self.sources = {source.path: source for source in stored}
        self.gone = {s.id: s for s in stored if not (s.is_folder or exists(s.path))}
        self._sets: dict[object, list[AnnotationSet]] = defaultdict(list)
        self._gone_like: dict[object, list[int]] = defaultdict(list)
        for source in self.gone.values():
            for key in (file_name(source.path.name), source.size, (source.size, source.hash)):
                self._gone_like[key].append(source.id)
        for own in store.annotations.sets():
            self._sets[own.source_id].append(own)
            self._sets["track", own.track_key].append(own)
            if own.source_id in self.gone:
                self._sets["named", file_name(own.named)].append(own)
                track = self.tracks.get(own.track_key or "")
                self._sets["video", track.video.id if track else file_name(own.named)].append(own)

    def sets_of(self, source: SourceRecord | None) -> list[AnnotationSet]:
        return self._sets.get(source.id, []) if source else []

    def sets_on(self, track_key: str) -> list[AnnotationSet]:
        return self._sets.get(("track", track_key), [])

    def former_self(self, path: Path) -> SourceRecord | None:
        """Find a file that has gone, and had this file's name or its content."""
        ids = [*self._gone_like.get(file_name(path.name), ())]
        with suppress(BadFileError):
            if (size := stamp(path)[0]) in self._gone_like and not is_video(path):
                ids += self._gone_like.get((size, file_hash(path)), ())
        return next((self.gone[number] for number in ids if number in self.gone), None)

    def moved_to(
        self, path: Path, annotations: Sequence[Annotation], videos: Iterable[VideoRecord]
    ) -> list[SourceRecord]:
        """Find the files that have gone, and of which this one is the new name.

        They were about one of its videos, and had its name or mostly said what it says.
        """
        named = file_name(annotations[0].video)
        keys = [("video", video.id) for video in videos]
        lists = [*keys, ("video", named)] if keys else [("named", named)]
        sets = [own for key in lists for own in self._sets.get(key, ())]
        said = {(a.gloss, round(a.end - a.start, 2)) for a in annotations if a.timed and sets}
        found: list[SourceRecord] = []
        for own in sets:
            if (source := self.gone.get(own.source_id)) and source not in found:
                stored = self.store.annotations.of_set(own)
                same = sum((a.value, round(a.end - a.start, 2)) in said for a in stored)
                namesake = file_name(source.path.name) == file_name(path.name)
                if 2 * same > len(stored) or (namesake and path not in self.sources):
                    found.append(source)
        return found

    def same_clock(
        self, annotation_set: AnnotationSet, annotations: Sequence[Annotation], share: float = 0.0
    ) -> bool:
        """Tell whether the file counts time as it did: more stayed than moved, and `share` did."""
        starts, alike = set(), defaultdict(list)
        for said in annotations:
            starts.add(round(said.start * 1000))
            alike[said.gloss, round(said.end - said.start, 2)].append(said.start)
        stayed, moves = 0, Counter[float]()
        for old in (stored := self.store.annotations.of_set(annotation_set)):
            was = old.start - annotation_set.shift
            stayed += not starts.isdisjoint(round(was * 1000) + error for error in (-1, 0, 1))
            for start in alike.get((old.value, round(old.end - old.start, 2)), ())[:_ALIKE]:
                moves[round(start - was, 2)] += 1
        return stayed >= max([1, share * len(stored), *(n for move, n in moves.items() if move)])

    def unchanged(self, annotation_set: AnnotationSet, annotations: Sequence[Annotation]) -> bool:
        """Tell whether the file still says all that the set does."""
        now = Counter(annotation.gloss for annotation in annotations)
        then = Counter(old.value for old in self.store.annotations.of_set(annotation_set))
        return then <= now and self.same_clock(annotation_set, annotations)


def file_name(path: str) -> str:
    """Give the key of the last part of a path, as any system writes it."""
    return gloss_key(path.replace("\\", "/").rpartition("/")[2])
