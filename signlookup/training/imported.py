"""The imported glosses, as what to train on."""

from typing import TYPE_CHECKING

from signlookup.annotations.sources import warn_of_changed_files
from signlookup.annotations.token_table import TokenTable
from signlookup.annotations.tokens import Token
from signlookup.errors import SignlookupError
from signlookup.formats.annotation import Annotation

if TYPE_CHECKING:
    from signlookup_index import Store


def imported_tokens(store: "Store", *, placeholders: bool = False) -> list[Token]:
    """List the imported tokens where every sign is glossed, and if asked the placeholders too."""
    warn_of_changed_files(store)
    tokens = [t for t in TokenTable(store).annotated(placeholders=placeholders) if t.in_full]
    if not tokens:
        advice = "`signlookup import` files that are glossed in full, or give --annotations"
        raise SignlookupError(f"no glosses to train on: {advice}")
    return tokens


def pinned(token: Token) -> Annotation:
    """An annotation that can only be placed where the token is."""
    video, number = str(token.track.video.path), token.track.number
    return Annotation(video, *token.span, token.gloss, signer=token.signer, track=number)
