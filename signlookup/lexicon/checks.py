"""This module says down to which score people have checked the hits of each gloss."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from math import inf
from typing import NamedTuple

from signlookup.annotations.token_table import TokenTable
from signlookup.annotations.tokens import Token
from signlookup.core.hits import Hit
from signlookup.core.text import normalize_name
from signlookup.lexicon.unglossed import within
from signlookup.spotting.scope import Scope
from signlookup_index import TrackRecord

GroupOf = Callable[[TrackRecord], int]
"""This function numbers the group that a track is counted in, from 0."""


class Depth(NamedTuple):
    """Hits have been checked down to `score`, if any. If `complete`, no link is left to check.

    This holds for the tracks that `link` has searched for the gloss, which are those up to a
    `wave`. They have this `share` of the group's unglossed signs.
    """

    score: float | None = None
    complete: bool = True
    wave: int = 0
    share: float = 0.0


class Checks:
    """This knows the scores of the judged hits and unjudged `links` outside the glossed parts.

    `unglossed` has each track with the number of its signs that lie there.
    """

    def __init__(
        self,
        table: TokenTable,
        scope: Scope,
        group_of: GroupOf,
        links: Iterable[Hit],
        unglossed: Iterable[tuple[TrackRecord, float]],
    ) -> None:
        tracks = {track.id: track for track in scope.tracks}
        self._linked = table.store.links.entries()
        # A track that is new since the last `link` has no wave yet.
        self._waves = defaultdict[int, float](lambda: inf, table.store.links.waves({}, 1))
        self._judged = defaultdict[tuple[str, int], list[float]](list)
        self._unjudged = defaultdict[tuple[str, int], list[float]](list)
        for recording in filter(table.verdicts_in, scope.recordings):
            found = table.in_recording(recording)
            in_full = {t.id: table.imported.glossed_in_full(t) for t in scope.recordings[recording]}
            accepted = (token.verdicts[0] for token in found.tokens if token.verdicts)
            for verdict in filter(None, map(scope.seen, (*accepted, *found.rejections))):
                linked, track = self._linked.get(verdict.key), tracks[verdict.track.id]
                if not linked or self._waves[track.id] > linked.wave:
                    continue
                # A hit below the links' lowest score says nothing of the hits in between.
                score = verdict.score or 0
                if score >= linked.min_score and not within(
                    in_full[track.id], sum(verdict.span) / 2
                ):
                    self._judged[verdict.key, group_of(track)].append(score)
        numbered = {(str(track.video.path), track.number): track for track in tracks.values()}
        for hit in links:
            # An accepted link scores 1.
            if hit.score < 1 and (shown := numbered.get((hit.video, hit.track))):
                self._unjudged[normalize_name(hit.query), group_of(shown)].append(hit.score)
        self._signs_by_wave = defaultdict[int, dict[float, float]](lambda: defaultdict(float))
        for track, signs in unglossed:
            self._signs_by_wave[group_of(track)][self._waves[track.id]] += signs

    def depth(self, key: str, group: int) -> Depth:
        """Say how far a gloss's hits in a group have been checked."""
        if not (linked := self._linked.get(key)):
            return Depth()
        signs = self._signs_by_wave[group]
        unsearched = sum(some for wave, some in signs.items() if wave > linked.wave)
        share = 1 - unsearched / max(sum(signs.values()), 1e-9)
        judged, unjudged = (some.get((key, group), []) for some in (self._judged, self._unjudged))
        if not unjudged:
            return Depth(linked.min_score, True, linked.wave, share)
        # Somebody who has skipped links has checked as many, but has not got as far down.
        ranked = sorted([*judged, *unjudged], reverse=True)
        return Depth(ranked[len(judged) - 1] if judged else None, False, linked.wave, share)

    def found(self, depth: Depth, tokens: Iterable[Token]) -> int:
        """Count the tokens that came from the checked hits, and not from glossing or elsewhere."""
        return sum(
            any(
                depth.complete if verdict.score is None else verdict.score >= depth.score
                for verdict in token.verdicts
                if verdict.kind == "hit"
            )
            for token in tokens
            if depth.score is not None and self._waves[token.track.id] <= depth.wave
        )
