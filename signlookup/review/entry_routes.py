"""These routes rename and remove entries, as `dictionary rename` and `dictionary remove` do."""

from fastapi import APIRouter
from pydantic import BaseModel

from signlookup.core.text import normalize_name
from signlookup.dictionary.entries import Dictionary
from signlookup.review.schemas import Json, Name
from signlookup.spotting.open_index import OpenIndex


class EntryRequest(BaseModel):
    gloss: Name


class RenameRequest(EntryRequest):
    """This gives a gloss a `new` name. A name that is in use is taken only with `merge`."""

    new: Name
    merge: bool = False


def entry_routes(index: OpenIndex) -> APIRouter:
    """Make the routes that describe, rename and remove an entry."""
    routes, glosses = APIRouter(), index.store.glosses

    @routes.get("/entry")
    def uses(gloss: Name) -> Json:
        return glosses.uses(gloss)._asdict()

    @routes.post("/entry/rename")
    def rename(body: RenameRequest) -> Json:
        """Rename a gloss, or else give as `taken` the gloss that has the new name."""
        is_other = normalize_name(body.new) != normalize_name(body.gloss)
        if is_other and not body.merge and (taken := glosses.uses(body.new).name):
            return {"taken": taken}
        Dictionary(index).rename(body.gloss, body.new, merge=body.merge)
        return {"taken": None}

    @routes.post("/entry/remove")
    def remove(body: EntryRequest) -> None:
        Dictionary(index).remove([body.gloss])

    return routes
