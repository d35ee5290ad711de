"""This module knows the imported files: their options, their changes and what they gave before."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from signlookup.core.errors import BadFileError
from signlookup.core.text import normalize_name
from signlookup.formats.annotation import Annotation
from signlookup.formats.annotations import TierChoice
from signlookup.formats.footage_files import file_hash, stamp
from signlookup.formats.subtitles import is_video
from signlookup_index.annotations import AnnotationSet
from signlookup_index.records import VideoRecord
from signlookup_index.sources import SourceRecord, exists

if TYPE_CHECKING:
    from signlookup_index import Store


log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ImportOptions(TierChoice):
    """These options say what to take from some files, and the index remembers them.

    Glosses that match `skip` are placeholders. `partial` files gloss only some of the signs.
    """

    skip: Sequence[str] = ()
    partial: bool | None = None

    def over(self, remembered: dict[str, Any]) -> "ImportOptions":
        """Fill the options that are not given from those that were given before."""
        options = ImportOptions(**remembered | self.given())
        # Whoever now names tiers of the kind that was left out wants them.
        left_out = self.text_tiers if options.kind == "glosses" else self.tiers
        return replace(options, kind=self.kind) if left_out else options

    def given(self) -> dict[str, Any]:
        """Give the options that are set, as they are stored."""
        values = {n: list(v) if isinstance(v, tuple) else v for n, v in asdict(self).items()}
        return {name: value for name, value in values.items() if value not in (None, [])}


def has_changed(source: SourceRecord) -> bool:
    """Tell whether a file's content differs from what was imported, as far as that is known."""
    try:
        size, modified_ns = stamp(source.path)
        if not source.hash or size != source.size:
            return bool(source.hash)
        # To hash a copied video would take long, and `index` sees to changes in it.
        touched = modified_ns != source.modified_ns and not is_video(source.path)
        return touched and file_hash(source.path) != source.hash
    except BadFileError:
        return False


def changed_files(store: "Store") -> dict[Path, Literal["changed", "missing"]]:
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


def warn_of_changed_files(store: "Store") -> None:
    """Say so if a result rests on files that are no longer as they were imported."""
    if paths := sorted(changed_files(store)):
        more = f" and {len(paths) - 1} more" if paths[1:] else ""
        advice = "`signlookup import` brings the index up to date"
        log.warning("changed or missing since the last import: %s%s; %s", paths[0], more, advice)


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
    return normalize_name(path.replace("\\", "/").rpartition("/")[2])
