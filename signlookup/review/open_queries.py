"""This module holds what the page names by number: its open queries, and its edits."""

import itertools
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

from signlookup.annotations.verdicts import Verdicts
from signlookup.core.errors import NoSigningError, SignlookupError
from signlookup.core.occurrences import Occurrence
from signlookup.core.spans import Span
from signlookup.core.text import normalize_name, tidy
from signlookup.core.tracks import Track
from signlookup.dictionary.entries import Dictionary, DictionaryEntry, UnknownGlossError
from signlookup.dictionary.query_parser import QueryParser
from signlookup.dictionary.saved_examples import Edit, save_clip, save_span
from signlookup.dictionary.sources import gloss_of_file
from signlookup.features.trim.readings import TrimmedSign, examples_of
from signlookup.formats.times import short_time
from signlookup.formats.video_names import parse_clip
from signlookup.review import media
from signlookup.review.media import Upload
from signlookup.review.schemas import Json, person_by_id
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.queries import Query, example_at
from signlookup.spotting.sequences import SequenceQuery
from signlookup_index.examples import ExampleRecord

T = TypeVar("T")

_OUT_OF_DATE = "this search is out of date: start it again"
_FEWEST_FRAMES, _FEWEST_PER_SECOND = 6, 5
"""A clip with a shorter sign, or with a lower frame rate, is searched for with a warning."""


@dataclass(frozen=True)
class OpenQuery:
    """An open query is a query with the `clips` that the page shows for it.

    Verdicts are filed under `gloss` unless the user gives another. `save` makes the query an
    annotator's example of a gloss, and is None for an entry. `about` holds further JSON.
    """

    query: Query
    gloss: str
    clips: tuple[Callable[[], media.Mp4], ...]
    save: Callable[[str, str], Edit] | None = None
    about: Json = field(default_factory=dict)


class _LruStore(Generic[T]):
    """This numbers items and keeps the `most` recently used. `gone` is the error for others."""

    def __init__(self, most: int, gone: str) -> None:
        self._most, self._gone = most, gone
        self._items: dict[int, T] = {}
        self._numbers, self._lock = itertools.count(1), threading.Lock()

    def add(self, item: T) -> int:
        with self._lock:
            self._items[number := next(self._numbers)] = item
            if len(self._items) > self._most:
                del self._items[next(iter(self._items))]
        return number

    def get(self, number: int) -> T:
        with self._lock:
            if number not in self._items:
                raise SignlookupError(self._gone)
            self._items[number] = item = self._items.pop(number)
        return item


class Edits(_LruStore[Edit]):
    """This keeps the latest edits by number, so that the page can undo them."""

    def __init__(self) -> None:
        super().__init__(10**5, "it was too long ago")

    def report(self, edit: Edit) -> Json:
        """Keep an edit. Give its number, and the glosses that have gained and lost an example."""
        gained, lost = ([e.gloss for e in edit.added], [e.gloss for e, _ in edit.removed])
        return {"edit": self.add(edit), "gained": gained, "lost": lost}


class OpenQueries:
    """This makes the page's queries, and keeps the latest queries and uploads by number."""

    def __init__(self, index: OpenIndex) -> None:
        self.index = index
        self.uploads = _LruStore[Upload](20, "this clip is no longer held: drop or record it again")
        self._open = _LruStore[tuple[OpenQuery, object]](100, _OUT_OF_DATE)

    def keep(self, shown: OpenQuery) -> int:
        """Keep a query, and give the number by which the page names it."""
        return self._open.add((shown, self.index.store.encoding))

    def get(self, number: int) -> OpenQuery:
        """Give a kept query, unless the index has been encoded differently since."""
        shown, encoding = self._open.get(number)
        if encoding != self.index.store.encoding:
            raise SignlookupError(_OUT_OF_DATE)
        return shown

    def of_gloss(self, gloss: str, *, exact: bool = False) -> OpenQuery:
        """Make a gloss's query. If `exact`, one with verdicts does not stand for its variants."""
        dictionary, key = Dictionary(self.index), normalize_name(gloss)
        known = key in dictionary.entries or key in self.index.priors().signs
        if exact and not known and (shown := self._from_verdicts(gloss)):
            return shown
        try:
            query = dictionary.query_of(entry := dictionary.entry(gloss))
        except (UnknownGlossError, NoSigningError):
            if shown := self._from_verdicts(gloss) or self._of_sequence(dictionary, gloss):
                return shown
            raise
        return OpenQuery(query, entry.gloss, self._clips_of(dictionary, entry))

    def _of_sequence(self, dictionary: Dictionary, text: str) -> OpenQuery | None:
        """Make the query for several glosses in a row, if that is what some text is."""
        # The parser would also read a file, which the page may never name.
        query = (
            QueryParser(self.index).parse(text) if " " in text and not parse_clip(text) else None
        )
        if not isinstance(query, SequenceQuery):
            return None
        entries = (dictionary.entry(sign.name) for sign in query.signs)
        clips = [clip for entry in entries for clip in self._clips_of(dictionary, entry)[:1]]
        return OpenQuery(query, "", tuple(clips), about={"sequence": True})

    def _clips_of(
        self, dictionary: Dictionary, entry: DictionaryEntry
    ) -> tuple[Callable[[], media.Mp4], ...]:
        def clip(example: ExampleRecord) -> media.Mp4:
            track, person = dictionary.track(example), dictionary.person(example)
            return media.example_clip(example, track, person)

        examples = (partial(clip, example) for example in entry.examples)
        return *examples, *map(self._footage, dictionary.tokens_of(entry))

    def _from_verdicts(self, gloss: str) -> OpenQuery | None:
        """Make an empty query for a gloss that has verdicts but nothing to search with."""
        given = Verdicts(self.index.store).all(gloss)
        return OpenQuery(Query(given[0].gloss, ()), given[0].gloss, ()) if given else None

    def of_word(self, word: str) -> OpenQuery:
        """Make the query for a word of the text."""
        if not (word := tidy(word)):
            raise SignlookupError("give a word")
        return OpenQuery(Query(word, (), words=(word,)), "", ())

    def _footage(self, at: Occurrence) -> Callable[[], media.Mp4]:
        store = self.index.store
        return lambda: media.footage_clip(
            store, person_by_id(store, at.track.id), *at.span, whole=False
        )

    def of_span(self, at: Occurrence) -> OpenQuery:
        """Make the query for a span of the corpus."""
        store, time = self.index.store, short_time(at.start)
        example = example_at(store, self.index.extractor, at)
        query = Query(f"{at.track.video.path.name} at {time}", (example,))

        def save(gloss: str, annotator: str) -> Edit:
            return save_span(
                store, gloss, Occurrence(person_by_id(store, at.track.id), *at.span), annotator
            )

        return OpenQuery(query, "", (self._footage(at),), save)

    def of_upload(self, number: int, part: Span | None = None) -> OpenQuery:
        """Make the query for an upload, or for a `part` of it.

        The file's name becomes its gloss only if that is an entry, since most names are a camera's.
        """
        upload, store = self.uploads.get(number), self.index.store
        sign = upload.sign(*(part := part or upload.found))
        with upload.file() as path:
            query = Query(upload.name, examples_of(self.index.extractor, sign, path))
        entries = {normalize_name(gloss): gloss for gloss in store.examples.glosses()}
        name = Path(upload.name)
        gloss = entries.get(normalize_name(gloss_of_file(name.stem)), "") if name.suffix else ""
        clip = partial(upload.mp4, *part, whole=False)

        def save(gloss: str, annotator: str) -> Edit:
            return save_clip(store, gloss, sign, upload.data, upload.suffix, annotator)

        about = {"upload": number, "duration": upload.duration, "used": part}
        return OpenQuery(query, gloss, (clip,), save, about | {"doubt": _doubt(upload, sign)})


def _doubt(upload: Upload, sign: Track) -> str:
    """Say why the sign that was cut from an upload may make a poor query, if it may."""
    if upload.pictures is not None and upload.pictures < _FEWEST_PER_SECOND * upload.duration:
        counted = f"{upload.pictures} frames in {upload.duration:.1f} s"
        return f"This clip has only {counted}, too few to follow a sign. Record it again."
    if len(sign.points) < _FEWEST_FRAMES:
        counted = f"{len(sign.points)} frames"
        return f"Only {counted} are searched for, too few for a sign. Trim it, or record it again."
    if isinstance(sign, TrimmedSign) and sign.motionless:
        return "The hands never move, so only their posture is searched for."
    return ""
