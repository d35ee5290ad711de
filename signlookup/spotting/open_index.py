"""An open index is a store together with the extractor, ranker and priors that searches need."""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from signlookup.core.extractor import Extractor
from signlookup.core.progress import OnProgress, silent
from signlookup.features.normalised import NormalisedExtractor
from signlookup.features.plugin import Plugin
from signlookup.formats.files import Name
from signlookup.indexing import reencode
from signlookup.indexing.indexer import Indexer, IndexReport
from signlookup.realign.work import realigning
from signlookup.spotting.priors.corpus_priors import Priors, version_of
from signlookup.spotting.rank import Ranker, load_ranker
from signlookup_index import Store
from signlookup_index.folder import check_vacant, is_index, kept_weights, read_normaliser
from signlookup_index.records import Encoding
from signlookup_index.writer import writing

DEFAULT_WEIGHTS = "default"


class OpenIndex:
    """An open index loads its store, extractor, rankers and priors when each is first needed.

    Every job of the library takes one. `Corpus` is the one that users see, and its docstring
    explains the arguments.
    """

    def __init__(
        self,
        path: Name,
        *,
        features: str | Plugin | None = None,
        weights: Name | None = None,
        settings: Mapping[str, int | float | str] | None = None,
        whiten: bool | None = None,
        database: str | None = None,
        device: str | None = None,
    ) -> None:
        self.path = Path(path).expanduser().resolve()
        self.device = device
        self._features, self._settings, self._database = features, settings, database
        self._new_weights, self._whiten = weights, whiten
        self._lock = threading.RLock()
        self._store: Store | None = None
        self._raw: Extractor | None = None
        self._extractor: Extractor | None = None
        self._encoding: Encoding | None = None
        self._reencoded = False
        self._priors: Priors | None = None
        self._rankers: dict[tuple[object, ...], Ranker] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the index's files and database connections, and free the loaded models.

        Everything is stored already. The next call that needs the index opens it again.
        """
        with self._lock:
            if self._store is not None:
                self._store.close()
            self._store = self._raw = self._extractor = self._priors = None
            self._rankers.clear()

    @property
    def exists(self) -> bool:
        """Tell whether the folder holds an index."""
        return self._store is not None or is_index(self.path)

    @property
    def store(self) -> Store:
        """Open the store. Where there is no index, this raises `NoIndexError` and creates none."""
        if self._store is None:
            self._store = Store(self.path, self._database)
        return self._store

    @property
    def weights(self) -> Path | None:
        """Give the user's weights, of which the index keeps a copy, or None for the standard."""
        if self._new_weights is None:
            return kept_weights(self.path, self.store.encoding) if self.exists else None
        if self._new_weights == DEFAULT_WEIGHTS:
            return None
        return Path(self._new_weights).expanduser().resolve()

    @property
    def raw_extractor(self) -> Extractor:
        """Load the extractor that computes the features, before any normaliser."""
        with self._lock:
            known = self.store.encoding if self.exists else None
            if self._raw is None or (known and known.raw) != (
                self._encoding and self._encoding.raw
            ):
                choices = self._features, self.weights, self._settings, self.device
                # A first run that stored nothing, perhaps for a wrong setting, decides nothing.
                unused = known and self._features and not self._holds_footage()
                self._raw = reencode.load_index_extractor(None if unused else known, *choices)
                self._extractor, self._reencoded = None, False
            if known != self._encoding:
                self._extractor, self._encoding = None, known
            return self._raw

    def _holds_footage(self) -> bool:
        return bool(self.store.videos() or self.store.examples.glosses())

    @property
    def extractor(self) -> Extractor:
        """Load the extractor that encodes queries. This changes nothing in the index."""
        with self._lock:
            raw, known = self.raw_extractor, self._encoding
            if self._extractor is None:
                fits = known and known.weights_hash == raw.spec.weights_hash
                normaliser = read_normaliser(self.path, known) if known and fits else None
                self._extractor = NormalisedExtractor(raw, normaliser) if normaliser else raw
                self._rankers.clear()
            return self._extractor

    def reencode(self, progress: OnProgress = silent) -> None:
        """Compute the stored features again, if other weights made them than the extractor's.

        Every job that compares a query with the features does this first. Another version of your
        own extractor is refused here, and is taken only by `add`.
        """
        with self._lock:
            reencode.check_plugin_version(self.store, self.raw_extractor)
            self._adopt_extractor(progress)

    def _adopt_extractor(self, progress: OnProgress) -> None:
        store, raw = self.store, self.raw_extractor
        if not self._reencoded:
            reencode.set_extractor(store, raw, self.weights, self.device, progress, self._whiten)
            self._encoding, self._extractor = store.encoding, None
            self._reencoded, self._new_weights, self._whiten = True, None, None

    def create(self, progress: OnProgress = silent) -> Store:
        """Make the index if there is none, bring its features up to date, and give its store."""
        with self._lock:
            if not self.exists:
                check_vacant(self.path)
                _ = self.raw_extractor  # First, so that a mistyped recipe leaves no empty index.
                self._store = Store(self.path, self._database, create=True)
            self._adopt_extractor(progress)
            return self.store

    def ranker(self, scorer: str | Ranker | None = None, model: Name | None = None) -> Ranker:
        """Load the ranker that scores hits. Its `threshold` is the score that counts as found.

        Args:
            scorer: "transformer", "dtw" or "cosine". The default is the Transformer.
            model: A file from `train`, whose Transformer ranks in place of the index's own.
        """
        with self._lock:
            if self.exists:
                self.reencode()
            if isinstance(scorer, Ranker):
                return scorer
            extractor = self.extractor  # First, since loading another one clears the rankers.
            path = None if model is None else Path(model).expanduser()
            saved = path.stat().st_mtime_ns if path and path.is_file() else None
            if (key := (scorer, path, saved)) not in self._rankers:
                self._rankers[key] = load_ranker(
                    extractor, scorer, weights=path or self.weights, device=self.device
                )
            return self._rankers[key]

    def priors(self, progress: OnProgress = silent) -> Priors:
        """Give the priors that a search takes from the current glosses, verdicts and text."""
        with self._lock:
            known = self._priors
            if known is None or known.version != version_of(self.store):
                self._priors = known = Priors(self.store, known)
            if not known.empty:
                known.learn(progress)
            return known

    def prepare(self, progress: OnProgress = silent) -> Priors:
        """Re-encode and learn the priors, which can take minutes after new weights or imports."""
        self.reencode(progress)
        return self.priors(progress)


def add_footage(
    index: OpenIndex,
    indexer: Indexer,
    workers: int | None = None,
    ray: str | None = None,
    progress: OnProgress = silent,
) -> IndexReport:
    """Run an indexer on an index, and realign verdicts and examples as their videos change."""
    # If every file is bad, no empty index is left behind.
    if index.exists or indexer.files or not indexer.report.skipped:
        store = index.create(progress)
        with writing(store) as writer, realigning(store, progress) as follow:
            indexer.add(writer, index.raw_extractor, index.device, workers, ray, progress, follow)
        indexer.report.total_videos = len(videos := store.videos())
        indexer.report.total_seconds = sum(video.duration for video in videos)
    return indexer.report
