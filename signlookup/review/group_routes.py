"""These routes list, prune and name the groups that `discover` has found."""

import threading
from collections.abc import Sequence

from fastapi import APIRouter
from pydantic import BaseModel, Field

from signlookup.annotations.gloss_names import GlossNames
from signlookup.annotations.token_table import TokenTable
from signlookup.annotations.tokens import resolve
from signlookup.annotations.verdicts import Verdict
from signlookup.core.occurrences import Occurrence, Timeline, recording_key
from signlookup.core.text import normalize_name
from signlookup.dictionary.saved_examples import accept_as_gloss, save_first_example, tokens_among
from signlookup.lexicon.groups import kept_groups, prune, read_pruning
from signlookup.review.open_queries import Edits
from signlookup.review.schemas import Json, Name, Seconds, check_span, person_by_id
from signlookup_index import Store


class NameGroupRequest(BaseModel):
    """This gives a gloss to the members of a group.

    They go by person, start and end, since `discover` may have numbered the groups again. If they
    are tokens already, `variant_of` is the gloss that they have had.
    """

    members: list[tuple[int, Seconds, Seconds]] = Field(min_length=1)
    gloss: Name
    annotator: Name
    variant_of: Name | None = None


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
        table, found, left_out = (
            TokenTable(store),
            kept_groups(store),
            read_pruning(store, annotator),
        )
        recordings = {recording_key(m.track.video) for group in found for m in group.members}
        verdicts = Timeline((v, v) for name in recordings for v in table.verdicts_in(name))
        gloss = GlossNames(store).current_name(found[0].gloss) if found and found[0].gloss else None
        return [
            {
                "number": group.number,
                "key": group.key,
                "words": group.words,
                "leftOut": left_out.get(group.key, []),
                "variantOf": gloss,
                "members": [
                    _member(table, m, verdicts.same(m), annotator, gloss) for m in group.members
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
        edit = accept_as_gloss(store, gloss, signs, body.annotator)
        counts = {"accepted": len(edit.verdicts), "tokens": len(tokens_among(store, gloss, signs))}
        if body.variant_of and normalize_name(body.variant_of) != normalize_name(gloss):
            # An imported gloss outranks the verdicts, but the variant must still get its entry.
            tokens = TokenTable(store).of_glosses([normalize_name(body.variant_of)]).tokens
            in_files = Timeline((token, token) for token in tokens if token.annotation)
            imported = [sign for sign in signs if in_files.same(sign)]
            edit += save_first_example(store, gloss, imported, body.annotator)
            counts["imported"] = len(imported)
        return edits.report(edit) | counts | {"gloss": gloss}

    return routes


def _member(
    table: TokenTable,
    sign: Occurrence,
    verdicts: Sequence[Verdict],
    annotator: str,
    variant_of: str | None,
) -> Json:
    """Describe a member, with the gloss that it has been given and the annotator's `own` answer.

    Its `status` is "imported", "accepted" or "disputed", or None if it has no gloss. The gloss that
    the group is a `variant_of` counts as none. A member that has been given another is "overruled"
    while an imported file still has that gloss.
    """
    tokens = resolve(table.near(sign, accepted=False), verdicts).tokens
    token = next((t for t in tokens if not t.placeholder and t.same_as(sign)), None)
    status = "disputed" if not token else "imported" if token.annotation else "accepted"
    if variant_of:
        verdicts = [verdict for verdict in verdicts if verdict.key != normalize_name(variant_of)]
        if token and token.key == normalize_name(variant_of):
            status = "overruled" if token.annotation else "disputed"
            token = None
    own = [verdict for verdict in verdicts if verdict.who == normalize_name(annotator)]
    named = token or next((v for v in (*reversed(own), *verdicts) if v.accepted), None)
    answer = next((v for v in reversed(own) if named and v.key == named.key), None)
    return {
        "person": sign.track.id,
        "start": sign.start,
        "end": sign.end,
        "gloss": named and named.gloss,
        "status": named and status,
        "own": answer and answer.accepted,
        "made": answer.made if answer else "",
    }
