"""These routes export verdicts: as a download, or onto copies of the user's own ELAN files."""

import io
import itertools
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal
from urllib.parse import quote

from fastapi import APIRouter, Response
from pydantic import BaseModel

from signlookup.annotations.verdicts import Verdict
from signlookup.core.errors import SignlookupError
from signlookup.review.notices import collect_warnings
from signlookup.review.schemas import Json
from signlookup.verdict_files.export import count_verdicts, verdicts_to_export, write_verdicts
from signlookup.verdict_files.own_tiers import OwnTiers, imported_elan_files
from signlookup_index import Store


class OwnTiersRequest(BaseModel):
    """This asks for copies of the ELAN files that were imported from a `folder`."""

    folder: str
    rejected: bool = True


def export_routes(store: Store) -> APIRouter:
    """Make the routes for exports. The page can name no file but those that were imported."""
    routes = APIRouter()

    def chosen(rejected: bool) -> list[Verdict]:
        if not (verdicts := verdicts_to_export(store, rejected=rejected)):
            raise SignlookupError("there is nothing to export yet: accept a hit first")
        return verdicts

    @routes.get("/export/choices")
    def choices() -> Json:
        every, unplaced = (
            {"accepted": counts[True], "rejected": counts[False]}
            for counts in count_verdicts(store)
        )
        folders = sorted(map(str, imported_elan_files(store)))
        return {"all": every, "unplaced": unplaced, "folders": folders}

    @routes.get("/export")
    def export(format: Literal["csv", "eaf"], rejected: bool = True) -> Response:
        with TemporaryDirectory(prefix="signlookup-") as folder:
            # Named apart from the user's own talk.eaf, beside which it is likely to be saved.
            output = Path(folder, "verdicts.csv") if format == "csv" else Path(folder)
            paths = write_verdicts(store, chosen(rejected), format, output)
            tag = "" if format == "csv" else ".checked"
            return _download({f"{p.stem}{tag}{p.suffix}": p.read_bytes() for p in paths})

    @routes.post("/export/own-tiers")
    def onto_own_tiers(body: OwnTiersRequest) -> Json:
        """Write the copies to a folder. A download would break their relative links."""
        if not (imported := imported_elan_files(store).get(Path(body.folder))):
            raise SignlookupError(f"{body.folder} has no imported ELAN files")
        with collect_warnings() as warnings:
            verdicts, output = chosen(body.rejected), _new_folder(store.path.parent)
            own = OwnTiers(store, imported.files, imported.tiers)
            paths = write_verdicts(store, verdicts, "eaf", output, base=imported.files, own=own)
        return {"folder": str(output), "files": len(paths), "warnings": warnings}

    return routes


def _new_folder(parent: Path) -> Path:
    """Name a folder that does not exist, since the user may have worked in an earlier export."""
    names = itertools.chain(["glossed"], (f"glossed-{number}" for number in itertools.count(2)))
    return next(parent / name for name in names if not (parent / name).exists())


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
