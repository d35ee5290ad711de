"""This module takes signs that are already glossed in the corpus as dictionary examples."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from statistics import median

from signlookup.annotations.token_table import TokenTable
from signlookup.annotations.tokens import Token
from signlookup.core import limits
from signlookup.core.errors import NoSigningError, SignlookupError
from signlookup.core.occurrences import Occurrence, Timeline, round_robin
from signlookup.core.spans import iou
from signlookup.core.text import normalize_name, tidy
from signlookup.dictionary.clips import follow_sources
from signlookup.dictionary.saved_examples import corpus_example
from signlookup.formats.tiers import kind_of
from signlookup.realign.work import place_of
from signlookup_index import Store
from signlookup_index.examples import ExampleRecord

log = logging.getLogger(__name__)

PER_GLOSS = 3
_JITTER = 0.15
"""An example and its annotation may drift apart by so many seconds when a video is edited."""


def add_imported(store: Store, per_gloss: int = PER_GLOSS) -> list[str]:
    """Give each imported gloss up to `per_gloss` examples, and list the new ones' glosses.

    An example follows the annotation that it was taken from: it gets that one's new gloss, and is
    replaced if that one has been moved or deleted.
    """
    glossed = [token for token in TokenTable(store).annotated() if token.annotation]
    tokens = [
        replace(token, gloss=tidy(token.gloss))
        for token in glossed
        if token.timed and token.end - token.start <= limits.MAX_QUERY_SECONDS
    ]
    outdated = _sync_with_files(store, tokens)
    if not (glossed or outdated):
        raise SignlookupError("the index holds no glosses: name the files to take them from")
    return _add(store, tokens, per_gloss, outdated)


def _add(store: Store, tokens: list[Token], per_gloss: int, outdated: set[int]) -> list[str]:
    """Store new examples from as many signers as possible, those of the most usual length first."""
    if not (tokens or outdated):
        raise SignlookupError("no timed annotation lies on an indexed video")
    taken: dict[str, list[Occurrence]] = defaultdict(list)
    examples = _in_corpus(store)
    for example, at in examples:
        if example.id not in outdated:  # An unplaced one counts, since it may return.
            taken[normalize_name(example.gloss)].append(at)
    groups, files = defaultdict(list), _SourceFiles(store, tokens)
    for token in tokens:
        groups[token.key].append(token)
    new = []
    for key, group in groups.items():
        usual = median(token.end - token.start for token in group)
        group.sort(key=lambda token: abs(token.end - token.start - usual))
        for token in round_robin(group, lambda token: token.signer or token.track.id):
            if len(taken[key]) >= per_gloss:
                break
            if not any(map(token.same_as, taken[key])) and (made := _example(store, token)):
                new.append(replace(made, source_id=files.source_id(token)))
                taken[key].append(token)
    store.examples.add(((example, None) for example in new), replacing=outdated)
    if outdated:
        log.warning("examples dropped, as their annotations have moved or gone: %d", len(outdated))
    return [example.gloss for example in new]


def _in_corpus(store: Store) -> list[tuple[ExampleRecord, Occurrence]]:
    """List the examples that were taken from the corpus, each with where it lies now."""
    snapshot = store.snapshot()
    return [(e, place_of(snapshot, e)) for e in store.examples.all() if e.in_corpus]


def _sync_with_files(store: Store, tokens: list[Token]) -> set[int]:
    """Rename the examples whose annotations are renamed, and give the ids of outdated ones."""
    glossed, files = Timeline((token, token) for token in tokens), _SourceFiles(store, tokens)
    examples = [(example, at) for example, at in _in_corpus(store) if at.placed]
    given, outdated, adopted = {}, set(), []
    for example, at in examples:
        asked = Occurrence(at.track, *(example.span or at.span))
        there = glossed.same(asked)
        same = [t for t in there if t.key == normalize_name(example.gloss)]
        overlapping = (token for token in there if iou(token.moment, asked.moment) > 0.5)
        from_source = [token for token in overlapping if files.gave(example, token)]
        if from_source and not same:
            same = [max(from_source, key=lambda token: iou(token.moment, asked.moment))]
            given[example.id] = same[0].gloss
        unmoved = [token for token in same if _unmoved(token, asked)]
        sources = [files.source_id(token) for token in unmoved]
        if not sources and files.can_outdate(example):
            outdated.add(example.id)
        elif sources and example.source_id not in sources:
            adopted.append(replace(example, source_id=sources[0], origin=_origin(unmoved[0])))
    store.examples.update(adopted)
    clips = [example for example in store.examples.all() if not example.in_corpus]
    kept = (e for e, _ in examples if e.id in given or e.id not in outdated)
    follow_sources(store, [*clips, *kept], given, {normalize_name(t.gloss) for t in tokens})
    return outdated


def _unmoved(token: Token, asked: Occurrence) -> bool:
    return all(abs(a - b) <= _JITTER for a, b in zip(token.moment, asked.moment, strict=True))


class _SourceFiles:
    """This knows the imported files, and the kinds of tier that each gives."""

    def __init__(self, store: Store, tokens: Iterable[Token]) -> None:
        self._ids = {source.path: number for number, source in store.sources.all().items()}
        self._stored = {s.source_id for s in store.annotations.sets() if s.kind == "glosses"}
        self._unplaced = {s.source_id for s in store.annotations.unplaced_sets()}
        self._kinds = {(self.source_id(token), _origin(token)) for token in tokens}

    def source_id(self, token: Token) -> int | None:
        return self._ids.get(token.source) if token.source else None

    def gave(self, example: ExampleRecord, token: Token) -> bool:
        """Tell whether an example and a token were read from the same file and the same tiers."""
        return (example.source_id, example.origin) == (self.source_id(token), _origin(token))

    def can_outdate(self, example: ExampleRecord) -> bool:
        """Tell whether an example's file is known, is placed and was read for its kind of tier."""
        source = example.source_id
        read = source not in self._stored or (source, example.origin) in self._kinds
        return source is not None and source not in self._unplaced and read


def _origin(token: Token) -> str:
    """Give a token's kind of tier. Another kind, such as in another language, renames nothing."""
    return kind_of(token.annotation.tier or "") if token.annotation else ""


def _example(store: Store, token: Token) -> ExampleRecord | None:
    """Make an example of a token, unless it shows no sign."""
    signbank_id = token.annotation and token.annotation.vocabulary_id
    try:
        return corpus_example(store, token.gloss, token, _origin(token), signbank_id or None)[0]
    except NoSigningError:
        return None
