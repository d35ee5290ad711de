"""These routes store, list and undo verdicts."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, Query
from pydantic import BaseModel, Field

from signlookup.annotations.gloss_names import GlossNames
from signlookup.annotations.verdicts import Verdicts
from signlookup.core.errors import SignlookupError, for_command_line
from signlookup.core.occurrences import Occurrence
from signlookup.core.text import normalize_name
from signlookup.dictionary import saved_examples
from signlookup.dictionary.saved_examples import Edit, has_example, judge, save_first_example
from signlookup.linking.worklist import Worklist
from signlookup.review.open_queries import Edits, OpenQueries
from signlookup.review.schemas import Json, Name, Seconds, person_by_id, verdict_json
from signlookup_index import Store


class VerdictRequest(BaseModel):
    """This gives a verdict on a hit. `since` is when the list that shows the hit was opened.

    With `new_entry`, a gloss that has no example gets one: the open `query` if that is given and
    can be saved, or else the hit.
    """

    person: int
    proposed: tuple[Seconds, Seconds]
    start: Seconds
    end: Seconds
    score: float | None = Field(allow_inf_nan=False)
    gloss: Name
    annotator: Name
    accepted: bool
    since: Name | None = None
    new_entry: bool = False
    query: int | None = None


class HitsRequest(BaseModel):
    """This asks for the verdicts on hits, each a person with a proposed start and end."""

    hits: list[tuple[int, Seconds, Seconds]]
    gloss: Name
    annotator: Name


class UndoRequest(BaseModel):
    edit: int


def verdict_routes(
    store: Store,
    queries: OpenQueries,
    edits: Edits,
    worklist: Worklist,
    annotator: str | None,
    login: str,
) -> APIRouter:
    """Make the routes for verdicts. The page offers `login` if no `annotator` is given."""
    routes, verdicts = APIRouter(), Verdicts(store)

    @routes.get("/annotator")
    def who() -> Json:
        return {"given": annotator, "login": login}

    @routes.get("/verdicts")
    def count(gloss: Name, annotator: Name) -> Json:
        accepted = [verdict.accepted for verdict in verdicts.all(gloss, annotator)]
        return {"accepted": sum(accepted), "rejected": len(accepted) - sum(accepted)}

    @routes.get("/verdicts/latest")
    def latest(
        annotator: Name,
        most: Annotated[int, Query(ge=1, le=10**6)],
        part: Name = "",
        accepted: bool | None = None,
    ) -> list[Json]:
        return [
            {
                "gloss": verdict.gloss,
                "made": verdict.made,
                "person": verdict.track.id if verdict.placed else None,
                "video": verdict.track.video.path.name,
                "proposed": verdict.proposed,
                **verdict_json(verdict, verdict),
            }
            for verdict in verdicts.latest(annotator, most, part, accepted)
        ]

    @routes.post("/verdicts/of")
    def of_hits(body: HitsRequest) -> list[Json]:
        hits = [Occurrence(person_by_id(store, person), *span) for person, *span in body.hits]
        return list(map(verdict_json, hits, verdicts.of(hits, body.gloss, body.annotator)))

    @routes.post("/verdicts")
    def record(body: VerdictRequest, afterwards: BackgroundTasks) -> Json:
        names = GlossNames(store)
        gloss, listed = (
            names.current_name(body.gloss, when, anew=True) for when in (None, body.since)
        )
        if normalize_name(gloss) != normalize_name(listed):
            raise SignlookupError(f"{body.gloss} has been renamed {listed}: search for {listed}")
        afterwards.add_task(worklist.catch_up)
        track, span = person_by_id(store, body.person), (body.start, body.end)
        hits, answer = [Occurrence(track, *body.proposed)], (gloss, body.accepted, body.annotator)
        edit, about = judge(store, hits, *answer, span=span, score=body.score), Json()
        if body.accepted and body.new_entry and not has_example(store, gloss):
            # The verdict is stored by now, so nothing may be reported as its failure.
            try:
                of_query = save_query(body.query, gloss, body.annotator)
                sign, about = Occurrence(track, *span), {"isQuery": bool(of_query)}
                edit += of_query or save_first_example(store, gloss, [sign], body.annotator)
            except (SignlookupError, OSError) as error:
                about = {"problem": for_command_line(str(error))}
        return edits.report(edit) | about

    def save_query(number: int | None, gloss: str, annotator: str) -> Edit | None:
        """Save an open query as an example, unless it is rejected or no longer to be had."""
        with suppress(SignlookupError):
            if number and (save := queries.get(number).save):
                return save(gloss, annotator)
        return None

    @routes.post("/undo")
    def undo(body: UndoRequest) -> None:
        saved_examples.undo(store, edits.get(body.edit))

    return routes
