"""Comparing all entries with each window at once, to choose the few that the ranker is given."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

import numpy as np

from signlookup.spotting.curves import Features, read_windows
from signlookup.spotting.pooling import CENTRES, OWN
from signlookup.spotting.weighing import Context, Panel
from signlookup.spotting.windows import Window, as_floats, window_count
from signlookup_index.records import TrackRecord

CONTENDERS = 6
"""The entries that are ranked in one window, which holds two or three signs."""
_LEEWAY = 2.0
"""Log-odds that the ranker may add to pooled form."""
_CELLS = 2**23


def contenders(
    features: Features, tracks: Sequence[TrackRecord], contexts: Sequence[Context], least: float
) -> tuple[list[list[Window]], np.ndarray]:
    """For each context: the windows in which it may reach the log-odds `least`, and win.

    With them comes each one's best log-odds in the windows where others were likelier.
    """
    panel, records = Panel(contexts), {track.id: track for track in tracks}
    spoken: dict[Window, list[tuple[int, float]]] = defaultdict(list)
    for number, context in enumerate(contexts):
        for place, gain in context.mentions.windows(tracks).items() if context.mentions else ():
            spoken[place].append((number, gain))
    chosen: list[list[Window]] = [[] for _ in contexts]
    beaten = np.full(len(contexts), -np.inf)
    places = ((t.id, n) for t in records.values() for n in range(window_count(t.frames)))
    size = min(max(_CELLS // (48 * len(panel.signs.vectors)), 1), 64)
    while batch := list(islice(places, size)):
        windows = as_floats(list(read_windows(features, batch)))
        stretches = panel.space.stretches(windows, panel.length)[:, OWN]
        likeness = panel.signs.likeness(stretches)
        likeness[~windows[:, CENTRES[OWN]].any(-1)] = -9
        for place, odds in zip(batch, panel.log_odds(panel.best(likeness.max(1))), strict=True):
            for number, gain in spoken.get(place, ()):
                odds[number] += gain
            best = np.argsort(-odds)[:CONTENDERS]
            for number in best[odds[best] >= least - _LEEWAY].tolist():
                chosen[number].append(place)
            odds[best] = -np.inf
            np.maximum(beaten, odds, out=beaten)
    return chosen, beaten
