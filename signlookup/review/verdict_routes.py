"""These routes store, undo and export verdicts, and name the groups that `discover` has found."""

import io
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import APIRouter, BackgroundTasks, Query, Response
from pydantic import BaseModel, Field

from signlookup.annotations.gloss_names import GlossNames
from signlookup.annotations.token_table import TokenTable
from signlookup.annotations.verdicts import Verdicts
from signlookup.core.errors import SignlookupError
from signlookup.core.occurrences import Occurrence
from signlookup.core.text import normalize_name
from signlookup.dictionary.saved_examples import accept_as_gloss
from signlookup.lexicon.groups import Group, kept_groups
from signlookup.linking.worklist import Worklist
from signlookup.review.schemas import Json, Name, Seconds, check_span, verdict_json
from signlookup.verdict_files.export import verdicts_to_export, write_verdicts
from signlookup_index import Store


class VerdictRequest(BaseModel):
    """This gives a verdict on a hit. `since` is when the list that shows the hit was opened."""

    person: int
    proposed: tuple[Seconds, Seconds]
    start: Seconds
    end: Seconds
    score: float | None = Field(allow_inf_nan=False)
    gloss: Name
    annotator: Name
    accepted: bool
    since: Name | None = None


class HitsRequest(BaseModel):
    """This asks for the verdicts on hits, each a person with a proposed start and end."""

    hits: list[tuple[int, Seconds, Seconds]]
    gloss: Name
    annotator: Name


class UndoRequest(BaseModel):
    id: int = Field(ge=1, lt=2**31)
    annotator: Name


def verdict_routes(
    store: Store, worklist: Worklist, annotator: str | None, login: str
) -> APIRouter:
    """Make the routes for verdicts. The page offers `login` if no `annotator` is given."""
    routes, verdicts = APIRouter(), Verdicts(store)

    @routes.get("/annotator")
    def who() -> Json:
        return {"given": annotator, "login": login}

    @routes.get("/verdicts")
    def count(gloss: Name | None = None, annotator: Name | None = None) -> Json:
        if gloss is None and annotator is None:
            counts = store.verdicts.counts()
            return {"accepted": counts[True], "rejected": counts[False]}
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
        hits = [Occurrence(store.track(person), start, end) for person, start, end in body.hits]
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
        hit, span = Occurrence(store.track(body.person), *body.proposed), (body.start, body.end)
        answer = gloss, body.accepted, body.annotator
        return {"id": verdicts.record(hit, *answer, span=span, score=body.score)}

    @routes.post("/undo")
    def undo(body: UndoRequest) -> Json:
        return {"undone": verdicts.undo(body.annotator, body.id) is not None}

    @routes.get("/export")
    def export(format: Literal["csv", "eaf"], rejected: bool = True) -> Response:
        chosen = verdicts_to_export(store, rejected=rejected)
        if not chosen:
            raise SignlookupError("there is nothing to export yet: accept a hit first")
        with TemporaryDirectory(prefix="signlookup-") as folder:
            # Named apart from the user's own talk.eaf, beside which it is likely to be saved.
            output = Path(folder, "verdicts.csv") if format == "csv" else Path(folder)
            paths = write_verdicts(store, chosen, format, output)
            tag = "" if format == "csv" else ".checked"
            return _download({f"{p.stem}{tag}{p.suffix}": p.read_bytes() for p in paths})

    return routes


def _download(files: dict[str, bytes]) -> Response:
    """Send one file as it is, or several in a ZIP archive."""
    name, data = next(iter(files.items()))
    if len(files) > 1:
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            for member, content in files.items():
                archive.writestr(member, content)
        name, data = "checked.zip", packed.getvalue()
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
    return Response(data, headers=headers, media_type="application/octet-stream")


class NameGroupRequest(BaseModel):
    """This gives a gloss to the members of a group.

    They go by person, start and end, since `discover` may have numbered the groups again.
    """

    members: list[tuple[int, Seconds, Seconds]] = Field(min_length=1)
    gloss: Name
    annotator: Name


def group_routes(store: Store) -> APIRouter:
    """Make the routes that list and name the groups that `discover` has found."""
    routes = APIRouter()

    @routes.get("/groups")
    def groups() -> list[Json]:
        table = TokenTable(store)
        return [
            {"number": g.number, "words": g.words, "members": _members(table, g)}
            for g in kept_groups(store)
        ]

    @routes.post("/groups")
    def name(body: NameGroupRequest) -> Json:
        signs = [Occurrence(store.track(person), *span) for person, *span in body.members]
        for sign in signs:
            check_span(*sign.span)
        return {"named": accept_as_gloss(store, body.gloss, signs, body.annotator)}

    return routes


def _members(table: TokenTable, group: Group) -> list[Json]:
    """Describe a group's members, each with the gloss that it has by now, if any."""
    rows = []
    for sign in group.members:
        tokens = (token for token in table.near(sign) if not token.placeholder)
        gloss = next((token.gloss for token in tokens if token.same_as(sign)), None)
        rows.append({"person": sign.track.id, "start": sign.start, "end": sign.end, "gloss": gloss})
    return rows
