"""How often `--own-tiers` takes a sign of `aec` for one- or two-handed.

    python benchmarks/hands.py INDEX DATA

INDEX holds DATA/aec/corpus. `aec` does not say which hands sign, so the glosses below are
model-labelled by their usual form, and a signer may depart from it.
"""

import sys
from pathlib import Path

from signlookup.annotations.token_table import place_annotations
from signlookup.annotations.tokens import Token
from signlookup.core.landmarks import signing_hands
from signlookup.core.spans import to_frame
from signlookup.formats.annotations import read_annotations
from signlookup_index import Store

GLOSSES = {
    1: {"tú", "yo", "ese", "pensar", "comer", "ver", "uno"},
    2: {"emoción", "cuánto", "fuerte", "dentro", "cómo", "casa", "ayudar", "diferente"},
}


def hands_of(store: Store, token: Token, usual: int | None) -> tuple[str, ...]:
    first, end = (to_frame(time) - token.track.first_frame for time in token.span)
    return signing_hands(store.landmarks(token.track.id), first, end, usual)


def main(index: str, data: str) -> None:
    store = Store(index)
    for half in ("first-half.csv", "second-half.csv"):
        tokens = place_annotations(store, read_annotations(Path(data, "aec", half)))
        for hands, glosses in GLOSSES.items():
            own = [token for token in tokens if token.gloss in glosses]
            for usual, told in ((None, "landmarks alone"), (hands, "told the usual number")):
                right = sum(len(hands_of(store, token, usual)) == hands for token in own)
                print(f"{half}: {right} of {len(own)} with {hands} hands, {told}")


if __name__ == "__main__":
    main(*sys.argv[1:])
