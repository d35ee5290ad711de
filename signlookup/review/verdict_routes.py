"""What the page asks in order to store, undo and export verdicts."""

import io
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal
from urllib.parse import quote

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from signlookup.annotations.verdict_files import to_export, write_verdicts
from signlookup.annotations.verdicts import Verdicts
from signlookup.errors import SignlookupError
from signlookup.occurrences import Occurrence
from signlookup.review.search_routes import Json, Name, Seconds
from signlookup_index import Store


class Judgement(BaseModel):
    person: int
    proposed: tuple[Seconds, Seconds]
    start: Seconds
    end: Seconds
    score: float = Field(allow_inf_nan=False)
    gloss: Name
    annotator: Name
    accepted: bool


class Undoing(BaseModel):
    id: int = Field(ge=1, lt=2**31)
    annotator: Name


def verdict_routes(store: Store, annotator: str | None, login: str) -> APIRouter:
    routes, verdicts = APIRouter(), Verdicts(store)

    @routes.get("/annotator")
    def who() -> Json:
        return {"given": annotator, "login": login}

    @routes.get("/verdicts")
    def count(gloss: Name | None = None, annotator: Name | None = None) -> Json:
        accepted = [verdict.accepted for verdict in verdicts.all(gloss, annotator)]
        return {"accepted": sum(accepted), "rejected": len(accepted) - sum(accepted)}

    @routes.post("/verdicts")
    def record(said: Judgement) -> Json:
        hit, span = Occurrence(store.track(said.person), *said.proposed), (said.start, said.end)
        answer = said.gloss, said.accepted, said.annotator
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
