"""Putting clips, and signs that are already glossed in the corpus, into the dictionary."""

from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING

from signlookup import limits, tracking
from signlookup.dictionary.entries import Dictionary
from signlookup.dictionary.sources import Source, kept_apart, tidy
from signlookup.errors import BadFileError, SignlookupError
from signlookup.features.landmarks import signing_span
from signlookup.formats.annotation import Annotation
from signlookup.formats.glosses import gloss_key
from signlookup.indexing.files import file_hash, find_footage
from signlookup.indexing.workers import Workers
from signlookup.people import in_turns
from signlookup.spotting.queries import signing_track
from signlookup.timeline import to_frame
from signlookup.tracks import Track
from signlookup_index.examples import ExampleRecord, ExampleTable

if TYPE_CHECKING:
    from signlookup.corpus import Corpus
    from signlookup.evaluation.reference import Token

PER_GLOSS = 3


@dataclass
class Added:
    """The gloss of each clip, by what became of it."""

    new: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    skipped: list[SignlookupError] = field(default_factory=list)


def add_clips(
    corpus: "Corpus",
    sources: Sequence[Source],
    *,
    workers: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    on_skip: Callable[[SignlookupError], None] | None = None,
) -> Added:
    """Tracks the clips that are new or changed, on all cores. Each is stored as it is done."""
    store, report = corpus.store if corpus.exists else corpus.create(), Added()
    table = ExampleTable(store.engine)

    def skip(error: SignlookupError) -> None:
        report.skipped.append(error)
        if on_skip:
            on_skip(error)

    examples = table.all()
    sources = kept_apart(sources, ((example.gloss, example.signbank_id) for example in examples))
    stored = _Stored(example for example in examples if not example.in_corpus)
    waiting = []
    for wanted in _identified(sources, skip):
        known = stored.same(wanted)
        if known is None:
            waiting.append(wanted)
            continue
        path = known.path if known.path.is_file() else wanted.path
        about = wanted.variant or known.variant, wanted.signbank_id or known.signbank_id
        current = replace(
            known, gloss=wanted.gloss, path=path, variant=about[0], signbank_id=about[1]
        )
        if current != known:
            table.update(current)
        report.unchanged.append(wanted.gloss)
    with closing(_tracked(waiting, workers)) as tracks:
        for done, (wanted, track) in enumerate(zip(waiting, tracks, strict=True), 1):
            if isinstance(track, SignlookupError):
                named = isinstance(track, BadFileError)
                skip(track if named else BadFileError(wanted.path, str(track)))
            else:
                table.add([(_showing(wanted, track), track.points)], stored.outdated_by(wanted))
                report.new.append(wanted.gloss)
            if progress:
                progress(done, len(waiting))
    return report


def _identified(
    sources: Iterable[Source], skip: Callable[[SignlookupError], None]
) -> Iterator[ExampleRecord]:
    """What each source will be once it is tracked. Copies of one clip count once."""
    hashed, seen = cache(file_hash), set()
    for source in sources:
        for path in find_footage([source.path], skip):
            try:
                identity = gloss_key(source.gloss), hashed(path), source.span
            except BadFileError as error:
                skip(error)
                continue
            if identity not in seen:
                seen.add(identity)
                about = source.gloss, source.variant, source.signbank_id
                yield ExampleRecord(
                    *about, path, *identity[1:], 0, 0, (0, 0, 1, 1), tracking.VERSION
                )


def _tracked(
    examples: Sequence[ExampleRecord], workers: int | None
) -> Generator[Track | SignlookupError, None, None]:
    clips = [(example.path, example.span) for example in examples]
    if all(path.suffix.lower() == ".pose" for path, _ in clips):
        # Reading these is quicker than starting a process.
        yield from map(_track, clips)
        return
    with Workers(workers) as pool:
        yield from pool.map(_track, clips)


def _track(clip: tuple[Path, tuple[float, float] | None]) -> Track | SignlookupError:
    path, span = clip
    try:
        return signing_track(path, *(span or ()))
    except SignlookupError as error:
        return error


def _showing(example: ExampleRecord, track: Track) -> ExampleRecord:
    first, frames = int(track.first_frame), len(track.points)
    return replace(example, first_frame=first, frames=frames, box=track.box)


class _Stored:
    """The examples that were there before, by content and by path."""

    def __init__(self, examples: Iterable[ExampleRecord]) -> None:
        self.like: dict[object, list[ExampleRecord]] = defaultdict(list)
        for example in examples:
            self.like[example.hash, example.span].append(example)
            self.like[example.path, example.span].append(example)

    def same(self, wanted: ExampleRecord) -> ExampleRecord | None:
        for old in self.like[wanted.hash, wanted.span]:
            if (gloss_key(old.gloss), old.tracker) == (gloss_key(wanted.gloss), wanted.tracker):
                return old
        return None

    def outdated_by(self, new: ExampleRecord) -> set[int]:
        """The same clip before it was edited, renamed, or given another gloss in Signbank."""
        return {
            old.id
            for old in (*self.like[new.hash, new.span], *self.like[new.path, new.span])
            if gloss_key(old.gloss) == gloss_key(new.gloss)
            or (old.signbank_id and old.signbank_id == new.signbank_id)
            or not old.path.exists()
        }


def add_annotations(
    corpus: "Corpus", annotations: Iterable[Annotation], per_gloss: int = PER_GLOSS
) -> list[str]:
    """Gives each gloss up to `per_gloss` examples from the corpus. Returns the new ones' glosses.

    They are taken from as many signers as there are, those of the most usual length first.
    """
    from signlookup.evaluation.reference import place

    tokens: dict[str, list[Token]] = defaultdict(list)
    for token in place(corpus, annotations):
        if token.timed and token.end - token.start <= limits.MAX_QUERY_SECONDS:
            tokens[gloss_key(tidy(token.gloss))].append(token)
    if not tokens:
        raise SignlookupError("no timed annotation lies on an indexed video")
    entries = Dictionary(corpus).entries.values()
    there = [(entry.key, e) for entry in entries for e in entry.examples if e.in_corpus]
    counts, taken = Counter(key for key, _ in there), {(key, e.hash, e.span) for key, e in there}
    new = []
    for key, group in tokens.items():
        usual = median(token.end - token.start for token in group)
        group.sort(key=lambda token: abs(token.end - token.start - usual))
        for token in in_turns(group, lambda token: token.signer or token.track.id):
            if counts[key] >= per_gloss:
                break
            example = _from_token(corpus, token)
            if example and (key, example.hash, example.span) not in taken:
                new.append(example)
                counts[key] += 1
    ExampleTable(corpus.store.engine).add((example, None) for example in new)
    return [example.gloss for example in new]


def _from_token(corpus: "Corpus", token: "Token") -> ExampleRecord | None:
    cut = corpus.landmarks(token.track).cut(to_frame(token.start), to_frame(token.end))
    if not (rows := signing_span(cut.points)):
        return None
    video, signbank_id = token.track.video, token.annotation and token.annotation.vocabulary_id
    return ExampleRecord(
        tidy(token.gloss), None, signbank_id or None, video.path, video.hash,
        (token.start, token.end), int(cut.first_frame + rows[0]), int(rows[1] - rows[0]),
        cut.box, video.tracker, in_corpus=True,
    )  # fmt: skip
