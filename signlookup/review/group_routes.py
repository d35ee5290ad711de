"""What the page asks in order to watch and name the groups that `discover` has kept."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from signlookup.annotations.token_table import TokenTable
from signlookup.dictionary.saving import name_signs
from signlookup.lexicon.groups import kept_groups
from signlookup.occurrences import Occurrence
from signlookup.review.messages import Json, Name, Seconds, check_span
from signlookup_index import Store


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
