"""The words that the text has unusually often where some signs are made."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from signlookup.annotations.imported import Imported
from signlookup.occurrences import Occurrence
from signlookup.spotting.mentions import Mentions
from signlookup.timeline import FPS
from signlookup.words import terms

_MOST_SIGNS, _MOST_WORDS = 40, 3
_EVIDENCE = 3.0


def suggested_words(
    imported: Imported, mentions: Callable[[str], Mentions | None], signs: Sequence[Occurrence]
) -> tuple[str, ...]:
    """Best first, without case and accents. Of the forms of one word, only the commonest."""
    signs = signs[:_MOST_SIGNS]
    pieces = {piece.id: piece.value for sign in signs for piece in imported.text_at(sign)}
    counts = Counter(word for text in pieces.values() for word in dict(terms(text)))
    rows = [np.array([sum(sign.span) / 2 * FPS - sign.track.first_frame]) for sign in signs]
    evidence: dict[str, float] = {}
    forms: list[frozenset[int]] = []
    for word, count in counts.most_common():
        if count < max(2, len(signs) / 8) or not (found := mentions(word)):
            continue
        own = found.annotation_ids.intersection(pieces)
        if not any(
            own == ids and word[:4] == w[:4] for w, ids in zip(evidence, forms, strict=True)
        ):
            forms.append(own)
            pairs = zip(signs, rows, strict=True)
            evidence[word] = sum(float(found.log_odds(sign.track, row)[0]) for sign, row in pairs)
    best = sorted(evidence, key=lambda word: -evidence[word])[:_MOST_WORDS]
    return tuple(word for word in best if evidence[word] >= _EVIDENCE)
