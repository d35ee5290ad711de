"""What a file gave when it was last imported, though it or its video has changed since."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from signlookup.formats.annotation import Annotation
from signlookup.names import gloss_key
from signlookup_index.layers import LayerRecord
from signlookup_index.records import VideoRecord

if TYPE_CHECKING:
    from signlookup_index import Store

_ALIKE = 20
"""So many annotations of one value and length are tried as where a mark has gone."""


class Earlier:
    """The layers that were there before an import."""

    def __init__(self, store: "Store") -> None:
        self.store, self.tracks = store, store.snapshot().by_key
        self._of: dict[str, list[LayerRecord]] = defaultdict(list)
        for layer in store.layers.all():
            self._of[layer.source].append(layer)
        self._gone: dict[object, list[LayerRecord]] = defaultdict(list)
        for source, layers in self._of.items():
            for layer in () if os.path.exists(source) else layers:  # noqa: PTH110 (never raises)
                track = self.tracks.get(layer.track_key or "")
                self._gone[track.video.id if track else _name(layer.named)].append(layer)
                self._gone["video", _name(layer.named)].append(layer)
                self._gone["file", _name(source)].append(layer)

    def of(self, path: Path) -> list[LayerRecord]:
        return self._of.get(str(path), [])

    def moved_to(
        self, path: Path, annotations: Sequence[Annotation], videos: Iterable[VideoRecord]
    ) -> set[str]:
        """The files that have gone, and of which this one is the new name.

        They were about one of its videos, and had its name or mostly said what it says.
        """
        named = _name(annotations[0].video)
        keys: list[object] = [video.id for video in videos]
        keys.append(named if keys else ("video", named))
        layers = {layer.id: layer for key in keys for layer in self._gone.get(key, ())}
        said = {(a.gloss, round(a.end - a.start, 2)) for a in annotations if a.timed and layers}
        found = set()
        for layer in layers.values():
            if layer.source in self._of and layer.source not in found:
                marks = self.store.layers.marks(layer)
                same = sum((m.value, round(m.end - m.start, 2)) in said for m in marks)
                namesake = _name(layer.source) == _name(str(path)) and not self.of(path)
                if 2 * same > len(marks) or namesake:
                    found.add(layer.source)
        return found

    def emptied_as(self, path: Path) -> set[str]:
        """For a file that says nothing: the one file of its name that has gone."""
        gone = {layer.source for layer in self._gone.get(("file", _name(str(path))), ())}
        return gone if len(gone) == 1 and not self.of(path) else set()

    def replaced(self, sources: Iterable[str]) -> None:
        for source in sources:
            self._of.pop(source, None)

    def same_clock(
        self, layer: LayerRecord, annotations: Sequence[Annotation], share: float = 0.0
    ) -> bool:
        """Whether the file counts time as it did: more marks stayed than moved, and `share`."""
        starts, alike = set(), defaultdict(list)
        for said in annotations:
            starts.add(round(said.start * 1000))
            alike[said.gloss, round(said.end - said.start, 2)].append(said.start)
        stayed, moves = 0, Counter[float]()
        for mark in (marks := self.store.layers.marks(layer)):
            was = mark.start - layer.shift
            stayed += not starts.isdisjoint(round(was * 1000) + error for error in (-1, 0, 1))
            for start in alike.get((mark.value, round(mark.end - mark.start, 2)), ())[:_ALIKE]:
                moves[round(start - was, 2)] += 1
        return stayed >= max(
            [1, share * len(marks), *(count for move, count in moves.items() if move)]
        )

    def unchanged(self, layer: LayerRecord, annotations: Sequence[Annotation]) -> bool:
        """Whether the file still says all that the layer does."""
        now = Counter(annotation.gloss for annotation in annotations)
        then = Counter(mark.value for mark in self.store.layers.marks(layer))
        return then <= now and self.same_clock(layer, annotations)


def _name(path: str) -> str:
    return gloss_key(path.replace("\\", "/").rpartition("/")[2])
