"""Learning from tokens, and keeping what was learned. Only a gloss that has changed is redone."""

import json
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from statistics import median

import numpy as np

from signlookup.annotations.imported import Imported
from signlookup.annotations.token_table import TokenTable
from signlookup.annotations.tokens import Resolution, Token
from signlookup.core.occurrences import Occurrence
from signlookup.core.progress import OnProgress, counted
from signlookup.core.spans import FPS, Span, merge_spans
from signlookup.core.tracks import seen_for
from signlookup.spotting.context import Weights
from signlookup.spotting.pooling import Space
from signlookup.spotting.priors.calibration import Block, calibrate
from signlookup.spotting.priors.prototypes import (
    REJECTED,
    Background,
    Pooled,
    background_stamp,
    digest,
    pool,
)
from signlookup_index.files import replacing
from signlookup_index.folder import LEARNED

_RECIPE = 3
_BLOCK_SECONDS, _BLOCKS, _UNBROKEN_SECONDS = 60.0, 16, 2.0
_USUAL_FRAMES = (8.0, 20.0)

Hidden = Callable[[Occurrence], bool]


@dataclass(frozen=True, eq=False)
class Learned:
    """`signs` is by the keys of glosses. About `total` signs lie where the corpus is glossed.

    `stamp` changes with the imported glosses, on which `weights` and `total` rest.
    """

    background: Background
    signs: dict[str, Pooled]
    stamp: str
    weights: Weights
    total: float


def learn(
    imported: Imported, before: Learned | None, hidden: Hidden | None, progress: OnProgress
) -> Learned:
    """Gives `before` itself if nothing has changed. Tokens that are `hidden` teach nothing."""
    store = imported.store
    current = before and before.background.stamp == background_stamp(store.snapshot())
    background = before.background if before and current else Background.of(store)
    space, old = background.space, before.signs if before and current and not hidden else {}
    table, sets = TokenTable(store, imported), _stamps_of_sets(imported)
    stamp = digest(background.stamp, sorted(sets.items()), store.snapshot().renames)
    same, judged = not hidden and before and before.stamp == stamp, store.verdicts.stamps()
    # What the imports add to a stamp is its first half, and need not be read if they are the same.
    if same:
        halves = ((key, sign.stamp.partition(" ")[0]) for key, sign in old.items())
        glossed = {key: half for key, half in halves if half}
    else:
        glossed = {
            k: digest([(c, sets[c.set_id]) for c in own]) for k, own in imported.glosses.items()
        }
    # Any annotation may outrank a verdict.
    judged = {key: digest(own, stamp) for key, own in judged.items()}
    stamps = {k: f"{glossed.get(k, '')} {judged.get(k, '')}" for k in sorted({*glossed, *judged})}
    signs = {key: old[key] for key in stamps if key in old and old[key].stamp == stamps[key]}
    if before and same and signs.keys() == stamps.keys() == old.keys():
        return before
    changed = stamps.keys() - signs.keys()
    found = table.of_glosses(changed)
    # A verdict on one gloss may take a token from another, or give it back.
    rivals = {side.key for conflict in found.conflicts for side in conflict[:2]}
    rivals.update(*(old[key].rivals for key in old.keys() - signs.keys()))
    if rivals := rivals & signs.keys():
        found.extend(table.of_glosses(rivals))
    by_gloss = _by_gloss(found, hidden)
    for key in counted("learning glosses", sorted(changed | rivals), progress):
        signs[key] = _pooled(table, space, key, stamps[key], by_gloss[key])
    signs = dict(sorted(signs.items()))
    if before and same:
        return Learned(background, signs, stamp, before.weights, before.total)
    return Learned(background, signs, stamp, *_fitted(table, space, signs, hidden))


def _stamps_of_sets(imported: Imported) -> dict[int, str]:
    """Map each set of glosses, by id, to what changes with any such set in its recording."""
    stamps: dict[int, str] = {}
    saved = {number: source.modified_ns for number, source in imported.sources.items()}
    for recording in imported.recordings:
        sets = imported.gloss_sets(recording)
        stamp = digest(
            [(own.id, t.id, t.signer, t.video.offset, saved[own.source_id]) for own, t in sets]
        )
        stamps |= {own.id: stamp for own, _ in sets}
    return stamps


def _by_gloss(found: Resolution, hidden: Hidden | None) -> dict[str, Resolution]:
    by_gloss: dict[str, Resolution] = defaultdict(Resolution)
    for token in (token for token in found.tokens if not (hidden and hidden(token))):
        by_gloss[token.key].tokens.append(token)
    for verdict in (v for v in found.rejections if not (hidden and hidden(v))):
        by_gloss[verdict.key].rejections.append(verdict)
    for conflict in found.conflicts:
        for side in conflict[:2]:
            by_gloss[side.key].conflicts.append(conflict)
    return by_gloss


def _pooled(table: TokenTable, space: Space, key: str, stamp: str, own: Resolution) -> Pooled:
    sides = [side for conflict in own.conflicts for side in conflict[:2]]
    named: list[Token] = [*own.tokens, *own.rejections, *sides]
    gloss = next((token.gloss for token in named if token.key == key), key)
    in_full = sum(token.in_full for token in own.tokens)
    latest = sorted(own.rejections, key=lambda verdict: (verdict.made, verdict.id))[-REJECTED:]
    return replace(
        pool(table.store.features, space, stamp, gloss, own.tokens, in_full),
        rejected=[(verdict.track.id, verdict.span) for verdict in latest],
        rivals=sorted({side.key for side in sides} - {key}),
    )


def _fitted(
    table: TokenTable, space: Space, signs: dict[str, Pooled], hidden: Hidden | None
) -> tuple[Weights, float]:
    imported, total = table.imported, float(sum(sign.glossed for sign in signs.values()))
    if not total:
        return Weights(), 0.0
    # Where only some signs are glossed, about one a second lies between them.
    annotated = sum(
        c.annotations for own in imported.glosses.values() for c in own if not c.partial
    )
    extents = defaultdict(list)
    for own, track in imported.sets.values():
        if own.kind == "glosses" and own.covered:
            extents[track].append((own.covered[0][0], own.covered[-1][1]))
    seconds = sum(seen_for(t, span) for t, own in extents.items() for span in merge_spans(own))
    total *= max(1, seconds / annotated)
    blocks = _blocks(table, hidden)
    lengths = [(token.end - token.start) * FPS for block in blocks for token in block.tokens]
    means = [np.exp(s.log_frames / s.count) for s in signs.values() if s.count]
    usual = float(np.clip(median(lengths or means or [Weights.length]), *_USUAL_FRAMES))
    known = {key: sign for key, sign in signs.items() if sign.count}
    features, weights = imported.store.features, Weights(length=usual)
    return calibrate(features, space, blocks, known, total, weights), total


def _blocks(table: TokenTable, hidden: Hidden | None) -> list[Block]:
    """Take an even sample of minutes, each less what is not glossed without a break."""
    starts = (
        (track, time // _BLOCK_SECONDS * _BLOCK_SECONDS)
        for own, track in table.imported.sets.values()
        if own.kind == "glosses"
        for time in _times(own.covered)
    )
    minutes, blocks = list(dict.fromkeys(starts)), []
    for track, first in minutes[:: len(minutes) // (_BLOCKS + 1) + 1]:
        near = table.near(Occurrence(track, first, first + _BLOCK_SECONDS), accepted=False)
        tokens = [t for t in near if t.in_full and t.track.id == track.id and t.start >= first]
        tokens = [token for token in tokens if not (hidden and hidden(token))]
        spans = merge_spans((token.span for token in tokens), pause=1.0)
        spans = [span for span in spans if span[1] - span[0] >= _UNBROKEN_SECONDS]
        if spans:
            stretches = [Occurrence(track, *span) for span in spans]
            blocks.append(Block(stretches, [token for token in tokens if not token.placeholder]))
    return blocks


def _times(covered: list[Span]) -> Iterator[float]:
    for start, end in covered:
        if end - start >= _UNBROKEN_SECONDS:
            yield from np.arange(start, end, _BLOCK_SECONDS / 2).tolist()


def save(folder: Path, learned: Learned) -> None:
    """It can always be learned again, so an index that cannot be written to does without."""
    background, signs = learned.background, learned.signs
    facts = {
        "recipe": _RECIPE,
        "stamps": (background.stamp, learned.stamp),
        "weights": astuple(learned.weights),
        "total": learned.total,
        "signs": {
            key: (
                s.stamp,
                s.gloss,
                s.count,
                s.log_frames,
                s.glossed,
                s.examples,
                s.rejected,
                s.rivals,
            )
            for key, s in signs.items()
        },
    }
    with suppress(OSError), replacing(folder / LEARNED) as file:
        np.savez(
            file,
            facts=np.frombuffer(json.dumps(facts).encode(), np.uint8),
            mean=background.space.mean,
            matrix=background.space.matrix,
            stretches=background.stretches,
            totals=np.array([sign.total for sign in signs.values()], np.float32),
        )


def load(folder: Path) -> Learned | None:
    damage = OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile
    with suppress(*damage), (folder / LEARNED).open("rb") as file, np.load(file) as saved:
        facts = json.loads(saved["facts"].tobytes())
        space = Space(saved["mean"], saved["matrix"])
        background = Background(facts["stamps"][0], space, saved["stretches"])
        signs = {
            key: Pooled(stamp, gloss, total, *rest)
            for (key, (stamp, gloss, *rest)), total in zip(
                facts["signs"].items(), saved["totals"], strict=True
            )
        }
        if facts["recipe"] == _RECIPE:
            weights = Weights(*facts["weights"])
            return Learned(background, signs, facts["stamps"][1], weights, facts["total"])
    return None
