"""These routes list, prune and name the groups that `discover` has found."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, repeat

from fastapi import APIRouter
from pydantic import BaseModel, Field

from signlookup.annotations.gloss_names import GlossNames
from signlookup.annotations.token_table import TokenTable
from signlookup.annotations.tokens import Token, on_opposite_hands, resolve
from signlookup.annotations.verdicts import Verdict
from signlookup.core.occurrences import Occurrence, Timeline, recording_key, same_person
from signlookup.core.spans import shifted
from signlookup.core.text import normalize_name
from signlookup.dictionary.saved_examples import (
    Edit,
    accept_as_gloss,
    regloss,
    save_first_example,
    tokens_among,
    unrejected,
)
from signlookup.lexicon.groups import kept_groups, prune, read_pruning
from signlookup.review.open_queries import Edits
from signlookup.review.schemas import Json, Name, Seconds, check_span, person_by_id
from signlookup_index import Store


class NameGroupRequest(BaseModel):
    """This gives a gloss to the members of a group.

    They go by person, start and end, since `discover` may have numbered the groups again. If they
    are tokens already, `variant_of` is the gloss that they have had, and `hands` has the hand of
    each. Such tokens are named despite the annotator's own rejection if `overturn` is set.
    """

    members: list[tuple[int, Seconds, Seconds]] = Field(min_length=1)
    gloss: Name
    annotator: Name
    variant_of: Name | None = None
    hands: list[Name | None] = []
    overturn: bool = False


class PruneRequest(BaseModel):
    """This leaves the member at a `position` out of the `group` with a key, or takes it back."""

    group: Name
    position: int
    left_out: bool
    annotator: Name


def group_routes(store: Store, edits: Edits) -> APIRouter:
    """Make the routes for groups."""
    routes, pruning = APIRouter(), threading.Lock()

    @routes.get("/groups")
    def groups(annotator: Name) -> list[Json]:
        found, left_out = kept_groups(store), read_pruning(store, annotator)
        tokens, verdicts = _claims_around(store, [m for group in found for m in group.members])
        gloss = GlossNames(store).current_name(found[0].gloss) if found and found[0].gloss else None
        return [
            {
                "number": group.number,
                "key": group.key,
                "words": group.words,
                "leftOut": left_out.get(group.key, []),
                "variantOf": gloss,
                "members": [
                    _member(sign, tokens.same(sign), verdicts.same(sign), annotator, gloss)
                    for sign in _as_tokens(group.members, gloss or "", group.hands)
                ],
            }
            for group in found
        ]

    @routes.post("/groups/pruning")
    def leave_out(body: PruneRequest) -> None:
        with pruning:
            prune(store, body.annotator, body.group, body.position, body.left_out)

    @routes.post("/groups")
    def name(body: NameGroupRequest) -> Json:
        signs = [Occurrence(person_by_id(store, person), *span) for person, *span in body.members]
        for sign in signs:
            check_span(*sign.span)
        gloss = GlossNames(store).current_name(body.gloss, anew=True)
        if body.variant_of:
            tokens = _as_tokens(signs, body.variant_of, body.hands)
            if not body.overturn:
                tokens = unrejected(store, gloss, tokens, body.annotator)
            edit, counts = _name_variant(store, gloss, tokens, body.annotator)
        else:
            edit, counts = accept_as_gloss(store, gloss, signs, body.annotator), {}
        counts |= {"accepted": len(edit.verdicts), "tokens": len(tokens_among(store, gloss, signs))}
        return edits.report(edit) | counts | {"gloss": gloss}

    return routes


def _as_tokens(signs: Sequence[Occurrence], gloss: str, hands: Sequence[str | None]) -> list[Token]:
    """Make tokens of a gloss from a group's members, and from their hands if it has any."""
    paired = zip(signs, chain(hands, repeat(None)), strict=False)
    return [Token(sign.track, *sign.span, gloss, hand=hand) for sign, hand in paired]


def _name_variant(
    store: Store, gloss: str, tokens: Sequence[Token], annotator: str
) -> tuple[Edit, dict[str, int]]:
    """Give tokens of one gloss another, and count those that are `imported` and so keep theirs."""
    edit = regloss(store, gloss, tokens, annotator)
    if not tokens or tokens[0].key == normalize_name(gloss):
        return edit, {"imported": 0}
    left = TokenTable(store).of_glosses([tokens[0].key]).tokens
    in_files = Timeline((token, token) for token in left if token.annotation)
    imported = [token for token in tokens if in_files.same(token)]
    # An imported gloss outranks the verdicts, but the variant must still get its entry.
    examples = [*tokens_among(store, gloss, tokens), *imported]
    return edit + save_first_example(store, gloss, examples, annotator), {"imported": len(imported)}


def _claims_around(
    store: Store, signs: Sequence[Occurrence]
) -> tuple[Timeline[Token], Timeline[Verdict]]:
    """Read the tokens and the verdicts around some signs, once for each recording."""
    table, by_recording = TokenTable(store), defaultdict(list)
    for sign in signs:
        by_recording[recording_key(sign.track.video)].append(sign)
    tokens, verdicts = list[Token](), list[Verdict]()
    for recording, own in by_recording.items():
        moments, track = [time for sign in own for time in sign.moment], own[0].track
        reach = Occurrence(track, *shifted((min(moments), max(moments)), track.video.offset))
        tokens += table.around(reach, accepted=False).tokens
        verdicts += table.verdicts_in(recording)
    return Timeline((t, t) for t in tokens), Timeline((v, v) for v in verdicts)


def _member(
    sign: Token,
    imported: Sequence[Token],
    verdicts: Sequence[Verdict],
    annotator: str,
    variant_of: str | None,
) -> Json:
    """Describe a member, with the gloss that it has been given and the annotator's `own` answer.

    Its `status` is "imported", "accepted" or "disputed", or None if it has no gloss. The gloss that
    the group is a `variant_of` counts as none, and to give it again is to answer no. A member that
    has been given another is "overruled" while an imported file still has that gloss.
    """
    who = normalize_name(annotator)
    imported = [t for t in imported if same_person(t.track, sign.track, same_sign=False)]
    verdicts = [verdict for verdict in verdicts if not on_opposite_hands(verdict, sign)]
    there = (t for t in resolve(imported, verdicts).tokens if not on_opposite_hands(t, sign))
    glossed = (t for t in there if not t.placeholder and t.same_as(sign))
    token = max(glossed, key=lambda t: t.key == sign.key, default=None)
    status = "disputed" if not token else "imported" if token.annotation else "accepted"
    restored = ""
    if variant_of:
        again = (v for v in verdicts if v.key == sign.key and v.who == who and v.accepted)
        restored = max((verdict.made for verdict in again), default="")
        verdicts = [verdict for verdict in verdicts if verdict.key != sign.key]
        if token and token.key == sign.key:
            status = "overruled" if token.annotation else "disputed"
            token = None
    own = [verdict for verdict in verdicts if verdict.who == who]
    named = token or next((v for v in (*reversed(own), *verdicts) if v.accepted), None)
    answer = next((v for v in reversed(own) if named and v.key == named.key), None)
    agrees = answer and answer.accepted
    if not answer and isinstance(named, Verdict) and restored > named.made:
        agrees = False
    return {
        "person": sign.track.id,
        "start": sign.start,
        "end": sign.end,
        "hand": sign.hand,
        "gloss": named and named.gloss,
        "status": named and status,
        "own": agrees,
        "made": answer.made if answer else "",
    }
