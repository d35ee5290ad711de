"""This module finds where the hands keep still in a clip of one sign, and finds its rests."""

from dataclasses import dataclass

import numpy as np

from signlookup.features.trim.postures import CHEST, Postures, stretches

_WINDOW, _PAUSE, _BRIEF, _HOLD, _REST, LONG = 5, 6, 10, 14, 17, 30
"""These are durations of stillness, in frames. The longer one lasts, the likelier it is a rest."""

STILL, DEPARTS, _SAME, _WELL_ABOVE = 0.045, 0.15, 0.22, 0.4
"""These are distances between postures, in shoulder widths."""


@dataclass(frozen=True, eq=False)
class Still:
    """A still is the rows from `first` up to `end`, in which both hands keep one `posture`."""

    first: int
    end: int
    posture: Postures

    def __len__(self) -> int:
        return self.end - self.first

    @property
    def height(self) -> float:
        """Measure how far the higher hand is below the shoulders."""
        return float(self.posture.heights().min())

    @property
    def hangs(self) -> bool:
        """Tell whether both hands hang below signing space."""
        return not self.posture.up.any()

    def resembles(self, other: "Still", within: float = _SAME) -> bool:
        """Tell whether two stills have one posture, with the hands either way round.

        The tracker may take either of two folded hands for the left.
        """
        either = other.posture, other.posture.swapped()
        return any(self.posture.distance(posture) < within for posture in either)


def clip_rests(postures: Postures, absent: np.ndarray) -> list[Still]:
    """Find the stills that are rests, not holds of the sign. `absent` frames show nobody."""
    stills, seen = _find_stills(postures, absent), np.flatnonzero(~absent)
    opening = next((s for s in stills if s.first - seen[0] <= _PAUSE), None)
    closing = next((s for s in stills[::-1] if seen[-1] - s.end < _PAUSE), None)
    clip = _Clip(postures, ~absent, opening, closing)
    rests = [still for still in stills if still.hangs]
    if (
        opening
        and closing
        and len(opening) + len(closing) < 2 * _BRIEF
        and opening.resembles(closing)
    ):
        pass  # Many signs leave a hold and come back to it, as when one hand strikes the other.
    elif opening and closing and clip.returns_to_rest(opening, closing):
        rests += opening, closing
    else:
        if opening and clip.is_rest(opening, _BRIEF):
            rests.append(opening)
        # More signs end in a hold than begin with one.
        if closing and clip.is_rest(closing, _REST if rests or opening else _BRIEF):
            rests.append(closing)
    # The hands may be at the keyboard first and last, or rest only between two performances.
    rests += [
        still
        for still in stills
        if still not in (opening, closing)
        and still.posture.at_ease()
        and clip.is_rest(still, LONG if rests else _REST)
        and (not rests or clip.lift(still) > _WELL_ABOVE)
    ]
    return [
        still
        for still in stills
        if (len(still) >= _WINDOW or still in (opening, closing))
        and any(map(still.resembles, rests))
    ]


def cut_frame(postures: Postures) -> int:
    """Find the frame to which a video cut takes the hands from their first posture.

    Returns 0 if they move there instead. The tracker may take two frames to follow a cut.
    """
    steps = np.pad(postures[:8].steps(), (0, 5), constant_values=np.inf)
    at = int((steps[:3] > DEPARTS).argmax())
    size = steps[at : at + 2].max()
    if steps[at] <= DEPARTS or steps[:at].sum() > DEPARTS / 2 or not _SAME < size < np.inf:
        return 0
    return next((row for row in (at + 1, at + 2) if steps[row] < size / 2), 0)


def _find_stills(postures: Postures, absent: np.ndarray) -> list[Still]:
    """Find a clip's stills. A twitch, of the hands or of the tracker, does not end one."""
    still = postures.still(_WINDOW, STILL).all(1) & ~absent
    # Two postures that a cut joins are two.
    still[1:] &= postures.steps() <= _SAME
    found: list[Still] = []
    for first, end in stretches(still):
        new = Still(first, end, postures[first:end].medoid())
        if found and (old := found[-1]).resembles(new):
            gap, strays = first - old.end, postures[old.end : first].distance(old.posture).max()
            twitch = gap < 4 and min(len(old), len(new)) > 2
            if twitch or strays < (DEPARTS if gap < _PAUSE else 2 * STILL):
                new = Still(old.first, end, max(found.pop(), new, key=len).posture)
        found.append(new)
    return [still for still in found if len(still) > 2]


@dataclass(frozen=True, eq=False)
class _Clip:
    """This holds a clip and the stills that open and close it, to judge which stills are rests.

    Citation forms often open and close on a hold of half a second. A still that brief is a rest
    only if a cut parts it from the sign, or if the sign is made well above it.
    """

    postures: Postures
    seen: np.ndarray
    opening: Still | None
    closing: Still | None

    def lift(self, still: Still) -> float:
        """Measure how far above a still the hands ever get."""
        others = self.seen.copy()
        others[still.first : still.end] = False
        if others.sum() < _PAUSE:
            return -np.inf
        return still.height - float(self.postures[others].heights().min())

    def is_cut_off(self, still: Still) -> bool:
        """Tell whether a video cut, or an end of the clip, lies on both sides of a still."""
        before = still is self.opening or cut_frame(self.postures[: still.first + 1][::-1])
        return bool(before and (still is self.closing or cut_frame(self.postures[still.end - 1 :])))

    def returns_to_rest(self, opening: Still, closing: Still) -> bool:
        """Tell whether the hands leave a rest and come back to one."""
        if opening is closing:
            return False
        shorter, longer = sorted((len(opening), len(closing)))
        cuts = self.is_cut_off(opening) + self.is_cut_off(closing)
        if not opening.resembles(closing):
            # People rest in more than one way, and the tracker misplaces hands that overlap.
            low = min(opening.height, closing.height) > CHEST
            return low and shorter >= _HOLD and longer >= _REST and cuts > 0
        eased, settled = opening.posture.at_ease(), opening.posture.settled()
        if self.lift(opening) > _WELL_ABOVE and (settled or (eased and shorter >= _BRIEF)):
            return True
        if longer >= _REST and (settled or cuts or shorter >= _HOLD):
            return bool(eased) or opening.resembles(closing, DEPARTS)
        return shorter >= _PAUSE and cuts == 2

    def is_rest(self, still: Still, least: int) -> bool:
        """Tell whether a still is a rest by itself. Even the clearest must last `least` frames."""
        if len(still) < _BRIEF:
            return False
        if len(still) >= _REST and still.height > CHEST and self.is_cut_off(still):
            return True
        if (lift := self.lift(still)) < -_WELL_ABOVE:
            return False
        if not still.posture.at_ease():
            if self.is_cut_off(still):
                return len(still) >= _REST and lift > -DEPARTS
            return len(still) >= LONG and lift > DEPARTS
        return bool(
            self.is_cut_off(still)
            or (len(still) >= least and still.posture.settled() and lift > _WELL_ABOVE)
            or (len(still) >= least + _BRIEF and lift > -DEPARTS)
        )
