"""This module learns statistics and weights from a corpus's tokens, and caches them on disk.

Only a gloss that has changed is learned again. A stamp is a hash that detects such a change.
"""

import json
import math
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from operator import attrgetter
from pathlib import Path
from statistics import median
from typing import TypeVar

import numpy as np

from signlookup.annotations.imported import ImportedAnnotations
from signlookup.annotations.token_table import TokenTable
from signlookup.annotations.tokens import Resolution, Token, join_tokens
from signlookup.core.occurrences import Occurrence
from signlookup.core.progress import OnProgress, counted
from signlookup.core.spans import FPS, Span, merge_spans
from signlookup.core.tracks import seen_for
from signlookup.spotting.context import Weights
from signlookup.spotting.pooling import PoolingSpace
from signlookup.spotting.priors.calibration import COUNTED, Block, Records, calibrate
from signlookup.spotting.priors.prototypes import (
    MAX_REJECTED,
    Background,
    GlossStats,
    background_stamp,
    digest,
    pool,
)
from signlookup.spotting.windows import Features
from signlookup_index.files import atomic_write
from signlookup_index.folder import LEARNED
from signlookup_index.records import TrackRecord

T = TypeVar("T")

_RECIPE = 7
_GROWTH = 1.25
"""An amount that has grown by this factor is always in another `size_class`."""
_BLOCK_SECONDS, _BLOCKS, _UNBROKEN_SECONDS = 60.0, 16, 2.0
_USUAL_FRAMES = (8.0, 20.0)
"""The usual length of a sign is kept within these bounds."""
_SAVED = (
    "stamp", "gloss", "count", "log_frames", "glossed", "examples", "rejected", "rivals", "record",
    "tokens", "places",
)  # fmt: skip
_JUDGED_PRIOR, _HELD_OUT_PRIOR = 3.0, 10.0
"""A record starts with so many right hits, as promised, so that a short one says little.

Held-out tokens say less than verdicts, since their hits are scored without the ranker or text.
"""
_MOST_MOVED = 2.0
"""A record multiplies or divides the odds by at most this, since people may judge only one kind."""

Hidden = Callable[[Occurrence], bool]
"""This function tells whether a token or a verdict is held out from learning."""


@dataclass(frozen=True, eq=False)
class Learned:
    """This holds all that is learned from a corpus. `signs` is by the keys of glosses.

    About `total` signs lie where the corpus is glossed. `stamp` changes with the imported glosses,
    and as the finished stretches grow; the `weights` are then fitted again. `finished` changes with
    each of those stretches. `records` are as a gloss's own `record`, but are of its hits in glossed
    signing that was held out.
    """

    background: Background
    signs: dict[str, GlossStats]
    stamp: str
    weights: Weights
    total: float
    records: Records
    finished: str = ""

    def bias(self, key: str) -> float:
        """Give the log-odds by which a gloss's hits have been better or worse than their scores."""
        judged = np.add(sign.record if (sign := self.signs.get(key)) else (0, 0), _JUDGED_PRIOR)
        right, promised = judged * np.add(self.records.get(key, (0, 0)), _HELD_OUT_PRIOR)
        return float(np.log(np.clip(right / promised, 1 / _MOST_MOVED, _MOST_MOVED)))


def size_class(amount: float) -> int:
    """Round an amount so coarsely that a small change seldom shows.

    >>> size_class(2), size_class(3), size_class(100), size_class(101), size_class(126)
    (4, 6, 20, 20, 21)
    """
    return int(math.log(1 + amount, _GROWTH))


def learn(
    imported: ImportedAnnotations,
    before: Learned | None,
    hidden: Hidden | None,
    progress: OnProgress,
) -> Learned:
    """Learn from all tokens that are not `hidden`. Return `before` itself if nothing changed."""
    store = imported.store
    current = before and before.background.stamp == background_stamp(store.snapshot())
    background = before.background if before and current else Background.of(store)
    space, old = background.space, before.signs if before and current and not hidden else {}
    table, sets = TokenTable(store, imported), _stamps_of_sets(imported)
    seconds = sum(end - start for spans in imported.finished.values() for start, end in spans)
    growth, finished = size_class(seconds), str(store.verdicts.version("finished"))
    stamp = digest(background.stamp, sorted(sets.items()), store.snapshot().renames, growth)
    same, judged = not hidden and before and before.stamp == stamp, store.verdicts.stamps()
    # What the imports add to a stamp is its first half, and need not be read if they are the same.
    if same:
        halves = ((key, sign.stamp.partition(" ")[0]) for key, sign in old.items())
        glossed = {key: half for key, half in halves if half}
    else:
        glossed = {
            key: digest([(count, sets[count.set_id]) for count in counts])
            for key, counts in imported.glosses.items()
        }
    # Any annotation may outrank a verdict.
    judged = {key: digest(verdicts, stamp) for key, verdicts in judged.items()}
    stamps = {k: f"{glossed.get(k, '')} {judged.get(k, '')}" for k in sorted({*glossed, *judged})}
    signs = {key: old[key] for key in stamps if key in old and old[key].stamp == stamps[key]}
    recount = bool(before and old and before.finished != finished)
    if before and same and not recount and signs.keys() == stamps.keys() == old.keys():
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
        signs[key] = _gloss_stats(
            store.features, space, key, stamps[key], by_gloss[key], old.get(key)
        )
    signs = dict(sorted(signs.items()))
    if recount:  # Finishing a stretch changes no gloss's own stamp.
        in_full = Counter(token.key for token in table.annotated() if token.in_full)
        signs = {key: replace(sign, glossed=in_full[key]) for key, sign in signs.items()}
    if before and same:
        total = _total_of(imported, signs) if seconds else before.total
        return replace(before, signs=signs, total=total, finished=finished)
    if not (total := _total_of(imported, signs)):
        return Learned(background, signs, stamp, Weights(), 0.0, {}, finished)
    fitted = _fit_to_blocks(store.features, space, signs, _blocks(table, hidden), total)
    return Learned(background, signs, stamp, *fitted, finished)


def learn_from(features: Features, background: Background, found: Resolution) -> Learned:
    """Learn from some tokens and rejections, as `learn` would if the index held just those."""
    space, by_gloss = background.space, sorted(_by_gloss(found, None).items())
    signs = {key: _gloss_stats(features, space, key, "", own) for key, own in by_gloss}
    minutes, tracks = defaultdict(list), defaultdict(list)
    for token in (token for token in found.tokens if token.in_full):
        minutes[token.track.id, token.start // _BLOCK_SECONDS].append(token)
        if not token.finished:
            tracks[token.track].append(token.span)
    if not minutes:
        return Learned(background, signs, "", Weights(), 0.0, {})
    seconds = sum(seen_for(t, (min(spans)[0], max(spans)[1])) for t, spans in tracks.items())
    total = _total(sum(map(len, minutes.values())), sum(map(len, tracks.values())), seconds)
    blocks = list(filter(None, map(_block, _some(list(minutes.values())))))
    return Learned(background, signs, "", *_fit_to_blocks(features, space, signs, blocks, total))


def _stamps_of_sets(imported: ImportedAnnotations) -> dict[int, str]:
    """Map each set of glosses, by id, to a hash of all such sets in its recording."""
    stamps: dict[int, str] = {}
    saved = {number: source.modified_ns for number, source in imported.sources.items()}
    for recording in imported.recordings:
        sets = imported.gloss_sets(recording)
        facts = [(s.id, t.id, t.signer, t.video.offset, saved[s.source_id]) for s, t in sets]
        stamps |= dict.fromkeys((gloss_set.id for gloss_set, _ in sets), digest(facts))
    return stamps


def _by_gloss(found: Resolution, hidden: Hidden | None) -> dict[str, Resolution]:
    """Split tokens, rejections and conflicts by the key of their gloss."""
    by_gloss: dict[str, Resolution] = defaultdict(Resolution)
    for token in (token for token in found.tokens if not (hidden and hidden(token))):
        by_gloss[token.key].tokens.append(token)
    for verdict in (v for v in found.rejections if not (hidden and hidden(v))):
        by_gloss[verdict.key].rejections.append(verdict)
    for conflict in found.conflicts:
        for side in conflict[:2]:
            by_gloss[side.key].conflicts.append(conflict)
    return by_gloss


def _gloss_stats(
    features: Features,
    space: PoolingSpace,
    key: str,
    stamp: str,
    found: Resolution,
    old: GlossStats | None = None,
) -> GlossStats:
    """Compute the statistics of one gloss from its tokens, rejections and conflicts.

    Its tokens are pooled again only if they are others than those of its `old` statistics.
    """
    sides = [side for conflict in found.conflicts for side in conflict[:2]]
    named: list[Token] = [*found.tokens, *found.rejections, *sides]
    gloss = next((token.gloss for token in named if token.key == key), key)
    in_full = sum(token.in_full for token in found.tokens)
    latest = sorted(found.rejections, key=attrgetter("made", "id"))[-MAX_REJECTED:]
    judged = [*found.rejections, *(token.verdicts[0] for token in found.tokens if token.verdicts)]
    scored = [verdict for verdict in judged if verdict.score and COUNTED <= verdict.score < 1]
    # In a fixed order, so that it makes no difference which file was imported last.
    tokens = sorted(found.tokens, key=lambda token: (_in_order(token.track), token.span))
    places = digest([(t.track.id, t.track.key, t.span, t.signer) for t in tokens])
    return replace(
        old if old and old.places == places else pool(features, space, tokens),
        stamp=stamp,
        gloss=gloss,
        glossed=in_full,
        places=places,
        rejected=[(verdict.track.id, verdict.span) for verdict in latest],
        tokens=len(found.tokens),
        rivals=sorted({side.key for side in sides} - {key}),
        record=(sum(v.accepted for v in scored), sum(v.score or 0 for v in scored)),
    )


def _in_order(track: TrackRecord) -> tuple[str, int]:
    return str(track.video.path), track.number


def _total(in_full: int, imported: int, seconds: float) -> float:
    """Estimate how many signs lie where a corpus is glossed, from its tokens that are `in_full`.

    Files have `imported` tokens, which reach over so many `seconds`. Where they gloss only some
    signs, about one a second lies between them. A finished stretch has no others.
    """
    between = max(seconds - imported, 0.0) * min(in_full / imported, 1.0) if imported else 0.0
    return in_full + between


def _total_of(imported: ImportedAnnotations, signs: dict[str, GlossStats]) -> float:
    """Estimate the `total` of `Learned` for an index."""
    counts = (count for by_set in imported.glosses.values() for count in by_set)
    annotated = sum(count.annotations for count in counts if not count.partial)
    extents = defaultdict(list)
    for gloss_set, track in imported.sets.values():
        if gloss_set.kind == "glosses" and gloss_set.covered:
            extents[track].append((gloss_set.covered[0][0], gloss_set.covered[-1][1]))
    seconds = sum(seen_for(t, span) for t, runs in extents.items() for span in merge_spans(runs))
    return _total(sum(sign.glossed for sign in signs.values()), annotated, seconds)


def _fit_to_blocks(
    features: Features,
    space: PoolingSpace,
    signs: dict[str, GlossStats],
    blocks: list[Block],
    total: float,
) -> tuple[Weights, float, Records]:
    """Fit the weights to some blocks, in a corpus whose glossed parts hold `total` signs."""
    lengths = [(token.end - token.start) * FPS for block in blocks for token in block.tokens]
    means = [np.exp(s.log_frames / s.count) for s in signs.values() if s.count]
    usual = float(np.clip(median(lengths or means or [Weights.length]), *_USUAL_FRAMES))
    known = {key: sign for key, sign in signs.items() if sign.count}
    weights, records = calibrate(features, space, blocks, known, total, Weights(length=usual))
    return weights, total, records


def _blocks(table: TokenTable, hidden: Hidden | None) -> list[Block]:
    """Take an even sample of glossed minutes, and keep the unbroken stretches of each."""
    imported, tracks = table.imported, table.store.snapshot().by_key
    glossed = [(t, s.covered) for s, t in imported.sets.values() if s.kind == "glosses"]
    finished = [track for key, track in tracks.items() if key in imported.finished]
    glossed += [(track, imported.glossed_in_full(track)) for track in finished]
    starts = (
        (track, time // _BLOCK_SECONDS * _BLOCK_SECONDS)
        for track, spans in sorted(glossed, key=lambda pair: (_in_order(pair[0]), pair[1]))
        for time in _sample_times(spans)
    )
    blocks = []
    for track, first in _some(list(dict.fromkeys(starts))):
        near = table.near(Occurrence(track, first, first + _BLOCK_SECONDS), accepted=bool(finished))
        tokens = [t for t in near if t.in_full and t.track.id == track.id and t.start >= first]
        blocks.append(_block([token for token in tokens if not (hidden and hidden(token))]))
    return list(filter(None, blocks))


def _some(minutes: list[T]) -> list[T]:
    """Take an even sample of at most `_BLOCKS` minutes."""
    return minutes[:: len(minutes) // (_BLOCKS + 1) + 1]


def _block(tokens: list[Token]) -> Block | None:
    """Make a block of one track's tokens, unless they hold no unbroken stretch."""
    spans = join_tokens(tokens, pause=1.0)
    stretches = [Occurrence(tokens[0].track, a, b) for a, b in spans if b - a >= _UNBROKEN_SECONDS]
    return Block(stretches, [t for t in tokens if not t.placeholder]) if stretches else None


def _sample_times(covered: list[Span]) -> Iterator[float]:
    for start, end in covered:
        if end - start >= _UNBROKEN_SECONDS:
            yield from np.arange(start, end, _BLOCK_SECONDS / 2).tolist()


def save(folder: Path, learned: Learned) -> None:
    """Cache what was learned. A read-only index does without, since it can be learned again."""
    background, signs = learned.background, learned.signs
    facts = {
        "recipe": _RECIPE,
        "stamps": (background.stamp, learned.stamp),
        "weights": astuple(learned.weights),
        "total": learned.total,
        "records": learned.records,
        "finished": learned.finished,
        "signs": {key: attrgetter(*_SAVED)(sign) for key, sign in signs.items()},
    }
    with suppress(OSError), atomic_write(folder / LEARNED) as file:
        np.savez(
            file,
            facts=np.frombuffer(json.dumps(facts).encode(), np.uint8),
            mean=background.space.mean,
            matrix=background.space.matrix,
            stretches=background.stretches,
            means=background.means,
            totals=np.array([sign.total for sign in signs.values()], np.float32),
        )


def load(folder: Path) -> Learned | None:
    """Read the cache. Give None if it is missing, damaged or of another format."""
    damage = OSError, ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile
    with suppress(*damage), (folder / LEARNED).open("rb") as file, np.load(file) as saved:
        facts = json.loads(saved["facts"].tobytes())
        space = PoolingSpace(saved["mean"], saved["matrix"])
        background = Background(facts["stamps"][0], space, saved["stretches"], saved["means"])
        rows = zip(facts["signs"].items(), saved["totals"], strict=True)
        signs = {key: GlossStats(row[0], row[1], total, *row[2:]) for (key, row), total in rows}
        if facts["recipe"] == _RECIPE:
            weights = Weights(*facts["weights"])
            stamp, total, records = facts["stamps"][1], facts["total"], facts["records"]
            return Learned(background, signs, stamp, weights, total, records, facts["finished"])
    return None
