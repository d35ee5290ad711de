"""Learning from tokens, and keeping what was learned. Only a gloss that has changed is redone."""

import json
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from itertools import chain, filterfalse
from pathlib import Path
from statistics import median

import numpy as np

from signlookup.annotations.imported import Imported, distinct
from signlookup.annotations.verdicts import Verdict, Verdicts
from signlookup.knowledge.background import Background, background_stamp, digest
from signlookup.knowledge.calibration import Block, calibrate
from signlookup.knowledge.pooled import REJECTED, Pooled, pool
from signlookup.names import gloss_key
from signlookup.occurrences import Occurrence
from signlookup.progress import OnProgress, counted
from signlookup.spans import Span, merge_spans
from signlookup.spotting.pooling import Space
from signlookup.spotting.weighing import Weights
from signlookup.stays import seen_for
from signlookup.timeline import FPS
from signlookup_index.files import replacing

FILE, _RECIPE = "learned.npz", 2
_BLOCK_SECONDS, _BLOCKS, _UNBROKEN_SECONDS = 60.0, 16, 2.0
_USUAL_FRAMES = (8.0, 20.0)
_FEW_GLOSSES = 100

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
    layers = {n: (n, t.id) for n, (layer, t) in imported.layers.items() if layer.kind == "glosses"}
    stamp = digest(background.stamp, sorted(layers.values()), imported.renamings())
    same, judged = not hidden and before and before.stamp == stamp, store.verdicts.stamps()
    # What the imports add to a stamp is its first half, and need not be read if they are the same.
    if same:
        halves = ((key, sign.stamp.partition(" ")[0]) for key, sign in old.items())
        glossed = {key: half for key, half in halves if half}
    else:
        glossed = {
            k: digest([(layers[n], own[n]) for n in own])
            for k, (_, own) in imported.glosses.items()
        }
    stamps = {k: f"{glossed.get(k, '')} {judged.get(k, '')}" for k in sorted({*glossed, *judged})}
    signs = {key: old[key] for key in stamps if key in old and old[key].stamp == stamps[key]}
    if before and same and signs.keys() == stamps.keys() == old.keys():
        return before
    changed = [key for key in stamps if key not in signs]
    agreed = _agreed(Verdicts(store), [key for key in changed if key in judged])
    for key in counted("learning glosses", changed, progress):
        tokens = imported.tokens(key) if key in glossed else []
        verdicts = agreed[key]
        if hidden:
            tokens, verdicts = (
                list(filterfalse(hidden, tokens)),
                list(filterfalse(hidden, verdicts)),
            )
        accepted = [verdict for verdict in verdicts if verdict.accepted]
        rejected = [(v.track.id, v.span) for v in verdicts if not v.accepted][-REJECTED:]
        gloss = next((token.gloss for token in (*tokens, *verdicts)), key)
        together = distinct([*tokens, *accepted]) if accepted else tokens
        running = sum(not (token.annotation and token.annotation.added) for token in tokens)
        pooled = pool(store.features, space, stamps[key], gloss, together, running)
        signs[key] = replace(pooled, rejected=rejected)
    signs = dict(sorted(signs.items()))
    if before and same:
        return Learned(background, signs, stamp, before.weights, before.total)
    return Learned(background, signs, stamp, *_fitted(imported, space, signs, hidden))


def _agreed(verdicts: Verdicts, keys: Sequence[str]) -> defaultdict[str, list[Verdict]]:
    """Those that are placed, by key. Even to read one gloss's takes a pass over all of them."""
    found = map(verdicts.agreed, keys) if len(keys) <= _FEW_GLOSSES else [verdicts.agreed()]
    agreed = defaultdict(list)
    for verdict in chain.from_iterable(found):
        if verdict.placed:
            agreed[gloss_key(verdict.gloss)].append(verdict)
    return agreed


def _fitted(
    imported: Imported, space: Space, signs: dict[str, Pooled], hidden: Hidden | None
) -> tuple[Weights, float]:
    total = float(sum(sign.glossed for sign in signs.values()))
    if not total:
        return Weights(), 0.0
    # Where only some signs are glossed, about one a second lies between them.
    marked = sum(sum(counts.values()) for _, counts in imported.glosses.values())
    marked -= sum(bool(mark.gloss_key) for own in imported.added.values() for mark in own)
    glossed = ((a, t) for a, t in imported.layers.values() if a.kind == "glosses" and a.covered)
    extents = defaultdict(list)
    for layer, track in glossed:
        extents[track].append((layer.covered[0][0], layer.covered[-1][1]))
    seconds = sum(seen_for(t, span) for t, own in extents.items() for span in merge_spans(own))
    total *= max(1, seconds / marked)
    blocks = _blocks(imported, hidden)
    lengths = [(token.end - token.start) * FPS for block in blocks for token in block.tokens]
    means = [np.exp(s.log_frames / s.count) for s in signs.values() if s.count]
    usual = float(np.clip(median(lengths or means or [Weights.length]), *_USUAL_FRAMES))
    known = {key: sign for key, sign in signs.items() if sign.count}
    features, weights = imported.store.features, Weights(length=usual)
    return calibrate(features, space, blocks, known, total, weights), total


def _blocks(imported: Imported, hidden: Hidden | None) -> list[Block]:
    """An even sample of minutes, each less what is not glossed without a break."""
    minutes = [
        (layer, track, minute * _BLOCK_SECONDS)
        for layer, track in imported.layers.values()
        if layer.kind == "glosses"
        for minute in sorted({time // _BLOCK_SECONDS for time in _times(layer.covered)})
    ]
    blocks = []
    for layer, track, first in minutes[:: len(minutes) // (_BLOCKS + 1) + 1]:
        marks = imported.store.layers.between(layer, first, first + _BLOCK_SECONDS)
        tokens = [(imported.token(mark), mark.gloss_key) for mark in marks if mark.start >= first]
        tokens = [(token, key) for token, key in tokens if not (hidden and hidden(token))]
        spans = merge_spans((token.span for token, _ in tokens), pause=1.0)
        spans = [span for span in spans if span[1] - span[0] >= _UNBROKEN_SECONDS]
        if spans:
            stretches = [Occurrence(track, *span) for span in spans]
            blocks.append(Block(stretches, [token for token, key in tokens if key]))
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
            key: (s.stamp, s.gloss, s.count, s.log_frames, s.glossed, s.examples, s.rejected)
            for key, s in signs.items()
        },
    }
    with suppress(OSError), replacing(folder / FILE) as file:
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
    with suppress(*damage), (folder / FILE).open("rb") as file, np.load(file) as saved:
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
