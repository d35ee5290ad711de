"""This module saves a sign that a person has named as an example of its gloss.

Such an example goes again if that person undoes the saving, or takes back the name.
"""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from signlookup import tracking
from signlookup.annotations.gloss_names import GlossNames
from signlookup.annotations.token_table import TokenTable
from signlookup.annotations.tokens import Token, on_opposite_hands
from signlookup.annotations.verdicts import Verdict, VerdictLookup, Verdicts
from signlookup.core.errors import NoSigningError, SignlookupError
from signlookup.core.occurrences import Occurrence, Timeline, recording_key
from signlookup.core.spans import Span, iou
from signlookup.core.text import normalize_name, tidy
from signlookup.core.tracks import Track
from signlookup.features.trim.readings import sign_at, to_arrays
from signlookup.placement.anchors import make_anchor
from signlookup.realign.work import example_on, place_of
from signlookup.spotting.queries import sign_span
from signlookup_index import Store
from signlookup_index.dates import now
from signlookup_index.examples import ExampleRecord
from signlookup_index.files import atomic_write

_FOLDER = "examples"
"""This folder of the index holds uploaded clips, for which the user has no file."""

BY_HAND = "saved by hand"
"""This is the origin of saved examples. No folder or tier has it, so none renames them."""

_SAVED_BY = "saved by"
"""This field of an example names the annotator who saved it."""

_VERDICT_HANDS = ("left", "right", "both")
"""A verdict can name these hands, but not the dominant or the other one, as a tier can."""

S = TypeVar("S", bound=Occurrence)
_StoredExample = tuple[ExampleRecord, Sequence[np.ndarray] | None]


class RejectedSignError(SignlookupError):
    """The annotator has rejected a sign, so it cannot be their example of that gloss."""


@dataclass(frozen=True)
class Edit:
    """An edit records what one action of an annotator has stored, so that it can be undone.

    It has the ids of new `verdicts`, and the examples that were `added` and `removed`.
    """

    annotator: str
    verdicts: Sequence[int] = ()
    added: Sequence[ExampleRecord] = ()
    removed: Sequence[_StoredExample] = ()
    made: str = field(default_factory=now)

    def __add__(self, later: "Edit") -> "Edit":
        return replace(
            self,
            verdicts=(*self.verdicts, *later.verdicts),
            added=(*self.added, *later.added),
            removed=(*self.removed, *later.removed),
        )


def corpus_example(
    store: Store, gloss: str, at: Occurrence, origin: str, signbank_id: str | None = None
) -> tuple[ExampleRecord, Occurrence]:
    """Make an example of the sign in a span of the corpus. Give it with the trimmed span."""
    sign, video = sign_at(store, at), at.track.video
    example = ExampleRecord(
        gloss, None, signbank_id, video.path, video.hash, at.span,
        int(sign.first_frame), len(sign.points), sign.box, video.tracker,
        in_corpus=True, given_gloss=gloss, origin=origin,
    )  # fmt: skip
    trimmed = Occurrence(at.track, *sign_span(sign))
    return example_on(example, make_anchor(store, trimmed)), trimmed


def save_span(store: Store, gloss: str, at: Occurrence, annotator: str = "") -> Edit:
    """Save a sign of the corpus as an example, replacing the gloss's example of that same sign."""
    example, trimmed = corpus_example(store, _present_name(store, gloss), at, BY_HAND)
    if annotator and _answer(store, example.gloss, trimmed, annotator) is False:
        raise RejectedSignError(
            f"you have rejected this sign as {example.gloss}, so it is not kept"
        )
    snapshot = store.snapshot()
    from_corpus = (old for old in store.examples.all(example.gloss) if old.in_corpus)
    same = [old for old in from_corpus if place_of(snapshot, old).same_as(trimmed)]
    return _save(store, (example, None), same, annotator)


def save_clip(
    store: Store, gloss: str, sign: Track, data: bytes, suffix: str, annotator: str = ""
) -> Edit:
    """Save the `sign` in an uploaded clip as an example, replacing any other part of that clip.

    `data` is the content of the clip's file.
    """
    gloss, digest = _present_name(store, gloss), hashlib.sha256(data).hexdigest()
    path = store.path / _FOLDER / f"{digest[:32]}{suffix}"
    with atomic_write(path) as file:
        file.write(data)
    example = ExampleRecord(
        gloss, None, None, path, digest, sign_span(sign),
        int(sign.first_frame), len(sign.points), sign.box, tracking.VERSION,
        given_gloss=gloss, origin=BY_HAND,
    )  # fmt: skip
    same = [old for old in store.examples.all(gloss) if old.hash == digest]
    return _save(store, (example, to_arrays(sign)), same, annotator)


def _save(store: Store, new: _StoredExample, old: Sequence[ExampleRecord], annotator: str) -> Edit:
    example = replace(new[0], fields={_SAVED_BY: annotator} if annotator else {})
    removed = [(e, None if e.in_corpus else store.examples.landmarks(e.id)) for e in old]
    store.examples.add([(example, new[1])], [e.id for e in old])
    return Edit(annotator, added=[example], removed=removed)


def has_example(store: Store, gloss: str) -> bool:
    """Tell whether the dictionary has an example of a gloss."""
    return normalize_name(gloss) in map(normalize_name, store.examples.glosses())


def save_first_example(
    store: Store, gloss: str, signs: Iterable[Occurrence], annotator: str
) -> Edit:
    """If a gloss has no example, save the first of some signs that can be one."""
    for sign in () if has_example(store, gloss) else signs:
        with suppress(NoSigningError, RejectedSignError):
            return save_span(store, gloss, sign, annotator)
    return Edit(annotator)


def judge(
    store: Store,
    hits: Sequence[Occurrence],
    gloss: str,
    accepted: bool,
    annotator: str,
    *,
    span: Span | None = None,
    score: float | None = None,
) -> Edit:
    """Record a verdict on each hit, and remove the annotator's own examples that it contradicts.

    An example is contradicted if its sign is now rejected, or has been given another gloss. The
    options are those of `Verdicts.record`.
    """
    said = [
        Verdict(
            hit.track, *(span or hit.span), gloss,
            accepted=accepted, annotator=annotator, made="", proposed=hit.span, score=score,
        )
        for hit in hits
    ]  # fmt: skip
    return _record(store, said, gloss, accepted, annotator)


def _record(
    store: Store, said: Sequence[Verdict], gloss: str, accepted: bool, annotator: str
) -> Edit:
    """Store one annotator's like verdicts on a gloss, as `judge` describes."""
    snapshot, verdicts, hits = store.snapshot(), Verdicts(store), [v.anchor for v in said]
    key, who = normalize_name(gloss), normalize_name(annotator)
    doubted = _glosses_given(store, hits, who) - {key} if accepted else {key}
    examples = (example for name in doubted for example in store.examples.all(name))
    own = (e for e in examples if normalize_name(e.fields.get(_SAVED_BY, "")) == who)
    places = ((e, place_of(snapshot, e)) for e in own if e.in_corpus)
    here = [(e, at) for e, at in places if at.placed and any(map(at.same_as, hits))]
    before = [_answer(store, e.gloss, at, annotator) for e, at in here]
    ids = [verdicts.record_all([verdict])[0] for verdict in said]
    wrong = [
        example
        for (example, at), answer in zip(here, before, strict=True)
        if _answer(store, example.gloss, at, annotator) not in (True, answer)
    ]
    edit = Edit(annotator, ids, removed=[(example, None) for example in wrong])
    if wrong:
        store.examples.remove(example.id for example in wrong)
    for name in {example.gloss for example in wrong}:
        edit += _keep_entry(store, name)
    return edit


def _glosses_given(store: Store, hits: Sequence[Occurrence], who: str) -> set[str]:
    """Give the keys of the glosses that an annotator has accepted at the time of some hits."""
    near = (Verdicts(store).in_recording(recording_key(h.track.video), [h.moment]) for h in hits)
    return {v.key for verdicts in near for v in verdicts if v.accepted and v.who == who}


def _answer(store: Store, gloss: str, sign: Occurrence, annotator: str) -> bool | None:
    """Tell whether an annotator accepts a sign as a gloss. Give None if they have not said."""
    given = VerdictLookup(Verdicts(store).all(gloss, annotator)).about(gloss, sign)
    return any(verdict.accepted for verdict in given) if given else None


def _keep_entry(store: Store, gloss: str, since: str = "") -> Edit:
    """Give an entry that has lost its last example another, from the signs accepted `since`."""
    for token in TokenTable(store).of_glosses([normalize_name(gloss)]).tokens:
        for verdict in (verdict for verdict in token.verdicts if verdict.made > since):
            edit = save_first_example(store, gloss, [token], verdict.annotator)
            if has_example(store, gloss):
                return edit
    return Edit("")


def accept_as_gloss(store: Store, gloss: str, signs: Sequence[Occurrence], annotator: str) -> Edit:
    """Accept some signs as a gloss, unless the annotator has rejected them.

    If the gloss has no example yet, the first that becomes a token of it is saved as one.
    """
    gloss = _present_name(store, gloss)
    signs = unrejected(store, gloss, signs, annotator)
    edit = judge(store, signs, gloss, True, annotator)
    return edit + save_first_example(store, gloss, tokens_among(store, gloss, signs), annotator)


def regloss(store: Store, gloss: str, tokens: Sequence[Token], annotator: str) -> Edit:
    """Accept some tokens as another gloss. Each keeps its hand, and what says how it was found."""
    gloss, who, said = _present_name(store, gloss), normalize_name(annotator), []
    recordings = {recording_key(token.track.video) for token in tokens}
    given = Timeline((v, v) for name in recordings for v in Verdicts(store).in_recording(name))
    for token in tokens:
        hand = token.hand if token.hand in _VERDICT_HANDS else None
        new = Verdict(
            token.track, *token.span, gloss, hand=hand,
            accepted=True, annotator=annotator, made="", proposed=token.span,
        )  # fmt: skip
        # Under another gloss, only the very span shows that a verdict is about this token.
        earlier = [
            v for v in given.same(token)
            if v.accepted and v.key and not on_opposite_hands(v, token)
            and (v.key == token.key or iou(v.moment, token.moment) > 0.99)
        ]  # fmt: skip
        if old := max(earlier, key=lambda v: (v.key == token.key, v.who == who), default=None):
            proposed = old.proposed if old.track.id == token.track.id else token.span
            new = replace(
                new, hand=hand or old.hand, kind=old.kind, score=old.score, proposed=proposed
            )
        said.append(new)
    return _record(store, said, gloss, True, annotator)


def unrejected(store: Store, gloss: str, signs: Sequence[S], annotator: str) -> list[S]:
    """Keep the signs that an annotator has not rejected as a gloss."""
    earlier = zip(signs, Verdicts(store).of(signs, gloss, annotator), strict=True)
    return [sign for sign, verdict in earlier if verdict is None or verdict.accepted]


def tokens_among(store: Store, gloss: str, signs: Sequence[Occurrence]) -> list[Occurrence]:
    """Keep the signs that count as a gloss. A disputed sign does not."""
    tokens = TokenTable(store).of_glosses([normalize_name(gloss)]).tokens
    timeline = Timeline((token, token) for token in tokens)
    return [sign for sign in signs if timeline.same(sign)]


def undo(store: Store, edit: Edit) -> None:
    """Take back an edit's verdicts and examples, and restore those that it replaced.

    An entry that it began stays if somebody else has accepted signs for it since.
    """
    for verdict_id in reversed(edit.verdicts):
        Verdicts(store).undo(edit.annotator, verdict_id)
    if not (edit.added or edit.removed):
        return

    def identity(example: ExampleRecord) -> object:
        """Tell examples apart without their ids, since a restored example has a new one."""
        return example.given_gloss, example.hash, example.first_frame, example.box, example.fields

    names, added = GlossNames(store), list(map(identity, edit.added))
    gone = [example for example in store.examples.all() if identity(example) in added]
    restored = [
        (replace(example, gloss=names.current_name(example.gloss, edit.made)), arrays)
        for example, arrays in edit.removed
    ]
    store.examples.add(restored, [example.id for example in gone])
    for gloss in {example.gloss for example in gone}:
        _keep_entry(store, gloss, edit.made)
    drop_unused_clips(store)


def drop_unused_clips(store: Store) -> None:
    """Delete the uploaded clips that no example needs any more, since they show people's faces."""
    used = {example.path.name for example in store.examples.all()}
    for path in (store.path / _FOLDER).glob("[0-9a-f]" * 32 + ".*"):
        if path.name not in used:
            path.unlink(missing_ok=True)


def _present_name(store: Store, gloss: str) -> str:
    """Tidy a gloss and resolve a former name. An empty gloss is an error."""
    if not normalize_name(gloss := tidy(gloss)):
        raise SignlookupError("an example needs a gloss")
    return GlossNames(store).current_name(gloss, anew=True)
