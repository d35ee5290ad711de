"""Taking signs that are already glossed in the corpus as the dictionary's examples."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from statistics import median
from typing import TYPE_CHECKING

from signlookup import limits
from signlookup.annotations.imported import Imported
from signlookup.annotations.keeping import example_on, place_of
from signlookup.dictionary.renaming import Aliases, follow_sources
from signlookup.errors import NoSigningError, SignlookupError
from signlookup.formats.annotation import Annotation
from signlookup.formats.tiers import kind_of
from signlookup.names import gloss_key, tidy
from signlookup.occurrences import Occurrence, Timeline, in_turns
from signlookup.placing.anchors import anchored
from signlookup.placing.tokens import Token, place
from signlookup.spans import iou
from signlookup.spotting.queries import sign_at
from signlookup.timeline import to_seconds
from signlookup_index.examples import ExampleRecord

if TYPE_CHECKING:
    from signlookup_index import Store

PER_GLOSS = 3


def add_imported(store: "Store", per_gloss: int = PER_GLOSS) -> list[str]:
    """`add_tokens` for the glosses that the index holds."""
    if not (tokens := Imported(store).tokens()):
        raise SignlookupError("the index holds no glosses: name the files to take them from")
    return add_tokens(store, tokens, per_gloss)


def add_annotations(
    store: "Store", annotations: Iterable[Annotation], per_gloss: int = PER_GLOSS
) -> list[str]:
    """`add_tokens` for annotations that are not to be stored."""
    return add_tokens(store, place(store, annotations), per_gloss)


def add_tokens(store: "Store", glossed: Iterable[Token], per_gloss: int) -> list[str]:
    """Gives each gloss up to `per_gloss` examples from the corpus. Returns the new ones' glosses.

    They are taken from as many signers as there are, those of the most usual length first. An
    example whose annotation has been given another gloss since gets that gloss.
    """
    tokens = [
        replace(token, gloss=tidy(token.gloss))
        for token in glossed
        if token.timed and token.end - token.start <= limits.MAX_QUERY_SECONDS
    ]
    if not tokens:
        raise SignlookupError("no timed annotation lies on an indexed video")
    _follow(store, tokens)
    taken: dict[str, list[Occurrence]] = defaultdict(list)
    examples = _placed(store)
    for example, at in examples:
        taken[gloss_key(example.gloss)].append(at)
    aliases, groups = Aliases(example for example, _ in examples), defaultdict(list)
    for token in tokens:
        groups[gloss_key(aliases.gloss(_origin(token), token.gloss))].append(token)
    new = []
    for key, group in groups.items():
        usual = median(token.end - token.start for token in group)
        group.sort(key=lambda token: abs(token.end - token.start - usual))
        for token in in_turns(group, lambda token: token.signer or token.track.id):
            if len(taken[key]) >= per_gloss:
                break
            if not any(map(token.same_as, taken[key])) and (made := _example(store, token)):
                new.append(replace(made, gloss=aliases.gloss(made.origin, made.gloss)))
                taken[key].append(token)
    store.examples.add((example, None) for example in new)
    return [example.gloss for example in new]


def _placed(store: "Store") -> list[tuple[ExampleRecord, Occurrence]]:
    snapshot = store.snapshot()
    places = ((e, place_of(snapshot, e)) for e in store.examples.all() if e.in_corpus)
    return [(example, at) for example, at in places if at.placed]


def _follow(store: "Store", tokens: list[Token]) -> None:
    glossed, examples, given = Timeline((token, token) for token in tokens), _placed(store), {}
    for example, at in examples:
        there = [t for t in glossed.same(at) if example.origin in (None, _origin(t))]
        if there and gloss_key(example.given_gloss) not in {gloss_key(t.gloss) for t in there}:
            given[example.id] = max(there, key=lambda token: iou(token.moment, at.moment)).gloss
    clips = [example for example in store.examples.all() if not example.in_corpus]
    keys = {gloss_key(token.gloss) for token in tokens}
    follow_sources(store, [*clips, *(example for example, _ in examples)], given, keys)


def _origin(token: Token) -> str:
    """Another kind of tier, such as the glosses in another language, renames nothing."""
    return kind_of(token.annotation.tier or "") if token.annotation else ""


def _example(store: "Store", token: Token) -> ExampleRecord | None:
    try:
        sign = sign_at(store, token)
    except NoSigningError:
        return None
    video, signbank_id = token.track.video, token.annotation and token.annotation.vocabulary_id
    example = ExampleRecord(
        token.gloss, None, signbank_id or None, video.path, video.hash, token.span,
        int(sign.first_frame), len(sign.points), sign.box, video.tracker,
        in_corpus=True, given_gloss=token.gloss, origin=_origin(token),
    )  # fmt: skip
    at = Occurrence(token.track, to_seconds(sign.first_frame), to_seconds(sign.end_frame))
    return example_on(example, anchored(store, at))
