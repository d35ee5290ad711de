"""The imported glosses, as what to train on."""

from typing import TYPE_CHECKING

from signlookup.annotations.imported import Imported
from signlookup.errors import SignlookupError
from signlookup.formats.annotation import Annotation
from signlookup.placing.tokens import Token

if TYPE_CHECKING:
    from signlookup_index import Store


def imported_tokens(store: "Store", *, placeholders: bool = False) -> list[Token]:
    """A placeholder names no sign, but shows where one is."""
    imported = Imported(store)
    tokens = imported.tokens()
    for layer, _ in imported.layers.values() if placeholders else ():
        marks = store.layers.marks(layer) if layer.kind == "glosses" else []
        tokens += [imported.token(mark) for mark in marks if not mark.gloss_key]
    if not tokens:
        raise SignlookupError(
            "no glosses to train on: run `signlookup import`, or give --annotations"
        )
    return tokens


def pinned(token: Token) -> Annotation:
    """An annotation that can only be placed where the token is."""
    video, number = str(token.track.video.path), token.track.number
    return Annotation(video, *token.span, token.gloss, signer=token.signer, track=number)
