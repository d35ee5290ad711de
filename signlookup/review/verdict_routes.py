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
from signlookup.dictionary.saved_examples import name_signs
from signlookup.lexicon.groups import kept_groups
from signlookup.linking.worklist import Worklist
from signlookup.review.messages import Json, Name, Seconds, check_span, verdict_on
from signlookup.verdict_files.export import to_export, write_verdicts
from signlookup_index import Store


class Judgement(BaseModel):
    """`since` is when the list was opened on which it was given."""

    person: int
    proposed: tuple[Seconds, Seconds]
    start: Seconds
    end: Seconds
    score: float | None = Field(allow_inf_nan=False)
    gloss: Name
    annotator: Name
    accepted: bool
    since: Name | None = None


class HitsAsked(BaseModel):
    """Each hit is a person, and the start and end that were proposed."""

    hits: list[tuple[int, Seconds, Seconds]]
    gloss: Name
    annotator: Name


class Undoing(BaseModel):
    id: int = Field(ge=1, lt=2**31)
    annotator: Name


def verdict_routes(
    store: Store, worklist: Worklist, annotator: str | None, login: str
) -> APIRouter:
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
                **verdict_on(verdict, verdict),
            }
            for verdict in verdicts.latest(annotator, most, part, accepted)
        ]

    @routes.post("/verdicts/of")
    def of_hits(asked: HitsAsked) -> list[Json]:
        hits = [Occurrence(store.track(person), start, end) for person, start, end in asked.hits]
        return list(map(verdict_on, hits, verdicts.of(hits, asked.gloss, asked.annotator)))

    @routes.post("/verdicts")
    def record(said: Judgement, afterwards: BackgroundTasks) -> Json:
        names = GlossNames(store)
        gloss, listed = (names.meant(said.gloss, when, anew=True) for when in (None, said.since))
        if normalize_name(gloss) != normalize_name(listed):
            raise SignlookupError(f"{said.gloss} has been renamed {listed}: search for {listed}")
        afterwards.add_task(worklist.catch_up)
        hit, span = Occurrence(store.track(said.person), *said.proposed), (said.start, said.end)
        answer = gloss, said.accepted, said.annotator
        return {"id": verdicts.record(hit, *answer, span=span, score=said.score)}

    @routes.post("/undo")
    def undo(asked: Undoing) -> Json:
        return {"undone": verdicts.undo(asked.annotator, asked.id) is not None}

    @routes.get("/export")
    def export(format: Literal["csv", "eaf"], rejected: bool = True) -> Response:
        chosen = to_export(store, rejected=rejected)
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
    """One file as it is, and several in a ZIP archive."""
    name, data = next(iter(files.items()))
    if len(files) > 1:
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            for member, content in files.items():
                archive.writestr(member, content)
        name, data = "checked.zip", packed.getvalue()
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
    return Response(data, headers=headers, media_type="application/octet-stream")


class GroupNamed(BaseModel):
    """Members go by person, start and end, since `discover` may have numbered the groups anew."""

    members: list[tuple[int, Seconds, Seconds]] = Field(min_length=1)
    gloss: Name
    annotator: Name


def group_routes(store: Store) -> APIRouter:
    routes = APIRouter()

    @routes.get("/groups")
    def groups() -> list[Json]:
        table = TokenTable(store)
        return [
            {
                "number": group.number,
                "words": group.words,
                "members": [
                    {
                        "person": m.track.id,
                        "start": m.start,
                        "end": m.end,
                        "gloss": _gloss(table, m),
                    }
                    for m in group.members
                ],
            }
            for group in kept_groups(store)
        ]

    @routes.post("/groups")
    def name(named: GroupNamed) -> Json:
        signs = [Occurrence(store.track(person), *span) for person, *span in named.members]
        for sign in signs:
            check_span(*sign.span)
        return {"named": name_signs(store, named.gloss, signs, named.annotator)}

    return routes


def _gloss(table: TokenTable, sign: Occurrence) -> str | None:
    tokens = (token for token in table.near(sign) if not token.placeholder)
    return next((token.gloss for token in tokens if token.same_as(sign)), None)
