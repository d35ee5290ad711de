"""An index of footage, and everything that can be asked of it."""

import threading
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from signlookup.errors import BadFileError
from signlookup.tracks import Box, Track
from signlookup_index import Store, TrackRecord, VideoRecord
from signlookup_index.folder import check_vacant, is_index
from signlookup_index.matching import absolute, fold, matching
from signlookup_index.records import Encoding

if TYPE_CHECKING:
    from signlookup.features.protocol import Extractor
    from signlookup.hits import Hit
    from signlookup.indexing.report import OnProgress, OnSkip, Report
    from signlookup.indexing.tasks import Recipe
    from signlookup.spotting.queries import Query
    from signlookup.spotting.rank import Ranker

Name = str | PathLike[str]
DEFAULT_WEIGHTS = "default"


class Corpus:
    """The index in the folder `path`, which the first `add` creates.

    `features` and `settings` choose the extractor of a new index. `weights` become the index's own,
    re-encoding it if need be, and "default" goes back to the extractor's own weights.
    """

    def __init__(
        self,
        path: Name,
        *,
        features: str | None = None,
        weights: Name | None = None,
        settings: Mapping[str, int | float | str] | None = None,
        database: str | None = None,
        device: str | None = None,
    ) -> None:
        self.path = Path(path).expanduser().resolve()
        self.device = device
        self._features, self._settings, self._database = features, settings, database
        self._new_weights = weights
        self._lock = threading.RLock()
        self._store: Store | None = None
        self._extractor: Extractor | None = None
        self._encoding: Encoding | None = None
        self._rankers: dict[tuple[str | None, Path | None], Ranker] = {}

    @property
    def exists(self) -> bool:
        return self._store is not None or is_index(self.path)

    @property
    def store(self) -> Store:
        """Raises `NoIndexError`, and creates nothing, where there is no index."""
        if self._store is None:
            self._store = Store(self.path, self._database)
        return self._store

    def create(self, progress: "OnProgress | None" = None) -> Store:
        """The store, made if need be, with its features up to date."""
        with self._lock:
            if not self.exists:
                check_vacant(self.path)
                # Loaded first, so that a mistyped recipe leaves no empty index behind.
                self._prepare(progress)
                self._store = Store(self.path, self._database, create=True)
            self._prepare(progress)
            return self.store

    @property
    def extractor(self) -> "Extractor":
        """What made the index's features. They are made anew here if its weights have changed."""
        with self._lock:
            return self._prepare(None)

    def _prepare(self, progress: "OnProgress | None") -> "Extractor":
        from signlookup.indexing import encoding

        known = self.store.encoding if self.exists else None
        if self._extractor is None or known != self._encoding:
            self._extractor, _ = self.load_extractor()
            self._encoding = None
            self._rankers.clear()
        if self.exists and self._encoding is None:
            recipe = self._recipe(self._extractor)
            self._encoding = encoding.adopt(self.store, self._extractor, recipe, progress)
            self._new_weights = None
        return self._extractor

    def load_extractor(self) -> "tuple[Extractor, Recipe]":
        """A fresh extractor, leaving the index as it is even if its features are out of date."""
        from signlookup.indexing import encoding

        known = self.store.encoding if self.exists else None
        extractor = encoding.load(known, self._features, self.weights, self._settings, self.device)
        return extractor, self._recipe(extractor)

    @property
    def weights(self) -> Path | None:
        """A user's weights, of which the index keeps a copy; None for the extractor's own."""
        from signlookup.indexing.encoding import kept_weights

        if self._new_weights is None:
            return kept_weights(self.path, self.store.encoding) if self.exists else None
        if self._new_weights == DEFAULT_WEIGHTS:
            return None
        return Path(self._new_weights).expanduser().resolve()

    @property
    def recipe(self) -> "Recipe":
        """What a worker needs to load the same extractor."""
        return self._recipe(self.extractor)

    def _recipe(self, extractor: "Extractor") -> "Recipe":
        from signlookup.indexing.tasks import Recipe

        return Recipe(extractor.spec, self.weights, self.device)

    def add(
        self,
        paths: Name | Iterable[Name],
        *,
        metadata: Name | None = None,
        crop: Box | None = None,
        workers: int | None = None,
        ray: str | None = None,
        progress: "OnProgress | None" = None,
        on_skip: "OnSkip | None" = None,
    ) -> "Report":
        """Index what is new or changed among these videos, .pose files and folders.

        A bad file does not stop the rest: it is logged, or passed to `on_skip`, and reported.
        """
        from signlookup.indexing.adding import add

        return add(
            self,
            _several(paths),
            metadata=None if metadata is None else Path(metadata).expanduser(),
            crop=crop,
            workers=workers,
            ray=ray,
            progress=progress,
            on_skip=on_skip,
        )

    def remove(self, names: Name | Iterable[Name]) -> list[VideoRecord]:
        """Forget videos by name, path, folder or glob. The files themselves are not touched."""
        with self.store.writing() as writer:
            videos = self.select(names)
            writer.remove(video.id for video in videos)
            writer.refresh()
        return videos

    def select(self, names: Name | Iterable[Name]) -> list[VideoRecord]:
        """The videos meant by names, paths, folders or globs, each of which must mean some."""
        videos: dict[int, VideoRecord] = {}
        for name in map(str, _several(names)):
            found = self._matching(name)
            wild = "*" in name or "?" in name
            if not wild and len(found) > 1 and all(_is_called(v.path, name) for v in found):
                raise _ambiguous(name, found)
            videos.update((video.id, video) for video in found)
        return list(videos.values())

    def find_video(self, name: Name) -> VideoRecord:
        """The one indexed video with this path, name or stem."""
        found = self._matching(str(name))
        if len(found) > 1:
            raise _ambiguous(name, found)
        return found[0]

    def _matching(self, name: str) -> list[VideoRecord]:
        videos = self.store.videos()
        found = matching(videos, name, loose=False)
        if not found:
            raise BadFileError(name, "is not in the index")
        here = absolute(name)
        return [video for video in found if video.path == here] or found

    def has_changed(self, video: VideoRecord) -> bool:
        """Whether the file now holds something other than what was indexed."""
        from signlookup.indexing.files import has_changed

        return has_changed(video)

    def landmarks(self, record: TrackRecord) -> Track:
        """A track as it was stored, read-only."""
        return Track(self.store.landmarks(record.id), record.first_frame, record.box)

    def ranker(self, scorer: str | None = None, model: Name | None = None) -> "Ranker":
        """`model` is a file whose Transformer ranks in place of the index's own."""
        from signlookup.spotting.rank import load_ranker

        with self._lock:
            extractor = self.extractor
            key = scorer, None if model is None else Path(model)
            if key not in self._rankers:
                weights = key[1] or self.weights
                self._rankers[key] = load_ranker(
                    extractor, scorer, weights=weights, device=self.device
                )
            return self._rankers[key]

    def search(
        self, query: "str | Path | Query", top: int | None = 20, **options: Any
    ) -> "list[Hit]":
        """Hits for a clip, a span such as "talk.mp4@1:02-1:03" or a gloss, best first.

        The options are those of `signlookup.spotting.search.search`.
        """
        from signlookup.spotting.queries import read_query
        from signlookup.spotting.search import search

        self.store.snapshot()  # Without an index, say so before the clip is tracked.
        return search(self, read_query(self, query), top=top, **options)


def _several(names: Name | Iterable[Name]) -> list[Name]:
    return [names] if isinstance(names, str | PathLike) else list(names)


def _is_called(path: Path, name: str) -> bool:
    return fold(Path(name).name) in (fold(path.name), fold(path.stem))


def _ambiguous(name: Name, found: list[VideoRecord]) -> BadFileError:
    return BadFileError(name, f"could be {found[0].path} or {found[1].path}; give its path")
