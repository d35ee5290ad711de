"""This module gathers what a corpus offers to train on, apart from the held-out signing."""

import logging
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from signlookup.annotations.sources import warn_of_changed_files
from signlookup.annotations.token_table import TokenTable
from signlookup.annotations.tokens import Resolution, Token
from signlookup.core import limits
from signlookup.core.errors import NoSigningError, SignlookupError
from signlookup.core.extractor import SCALE_FRAMES
from signlookup.core.occurrences import Occurrence, Timeline, round_robin, same_person
from signlookup.core.spans import overlap_length, to_frame, to_seconds
from signlookup.core.text import normalize_name
from signlookup.core.tracks import Track
from signlookup.dictionary.entries import Dictionary
from signlookup.evaluation.reference import scored_regions
from signlookup.features.trim.readings import sign_at
from signlookup.formats.annotation import Annotation
from signlookup.realign.work import place_of
from signlookup.spotting.open_index import OpenIndex
from signlookup.training.splits import Split, signer_of, split_tokens
from signlookup_index import Store

log = logging.getLogger(__name__)


def imported_tokens(store: Store, *, placeholders: bool = False) -> list[Token]:
    """List the imported tokens where every sign is glossed, and if asked the placeholders too."""
    warn_of_changed_files(store)
    tokens = [t for t in TokenTable(store).annotated(placeholders=placeholders) if t.in_full]
    if not tokens:
        advice = "import files that are glossed in full, or give `annotations=`"
        raise SignlookupError(f"no glosses to train on: {advice}")
    return tokens


def token_annotation(token: Token) -> Annotation:
    """Convert a token to an annotation that names its track, so that it is placed only there."""
    video, number = str(token.track.video.path), token.track.number
    return Annotation(video, *token.span, token.gloss, signer=token.signer, track=number)


@dataclass(frozen=True, eq=False)
class LabelledClip:
    """A labelled clip is one performance of a gloss, trimmed to the sign.

    `token` says where it is in the corpus. A dictionary clip from elsewhere has none.
    """

    gloss: str
    track: Track
    video: Path
    token: Token | None = None


@dataclass(frozen=True, eq=False)
class Dataset:
    """A dataset holds the split of the annotated signs, and the verdicts that may be trained on.

    `clips` are the training signs, the accepted hits and the dictionary's examples.
    """

    split: Split
    clips: list[LabelledClip]
    accepted: list[Token]
    rejected: list[Token]

    def counts(self) -> dict[str, int]:
        """Count what was trained on, for the provenance in a model file."""
        return self.split.counts() | {
            "accepted": len(self.accepted),
            "rejected": len(self.rejected),
            "examples": len(self.clips),
        }


def build_dataset(
    index: OpenIndex,
    tokens: Sequence[Token],
    test: Sequence[Token] = (),
    *,
    verdicts: bool = False,
    seed: int = 0,
) -> Dataset:
    """Split the tokens, and collect the clips and verdicts that show no held-out signing.

    With `test` given, only validation signs are held out of `tokens`.
    """
    test = _with_times(index, test)
    tested = _Regions(test)
    untested = [token for token in _with_times(index, tokens) if not tested.overlaps(token)]
    split = split_tokens(untested, seed=seed, test=not test)
    if test:
        description = f"{split.description} {len(test)} more were given to test on."
        split = replace(split, test=test, description=description)

    held_out = _Regions([*split.validation, *split.test])
    trained = {signer_of(token) for token in split.train} - {None}
    reserved = {signer_of(token) for token in (*split.validation, *split.test)} - trained
    training = _Regions(split.train)

    def usable(token: Token) -> bool:
        signer = held_out.signers.get(token.track.id) or training.signers.get(token.track.id)
        signer = signer_of(token) or signer
        is_reserved = split.by == "signer" if signer is None else signer in reserved
        return not (is_reserved or held_out.overlaps(token))

    found = TokenTable(index.store).all() if verdicts else Resolution()
    checked = (t for t in found.tokens if not t.placeholder and (t.verdicts or not t.in_full))
    accepted = [token for token in checked if usable(token) and not training.overlaps(token)]
    rejected: list[Token] = [v for v in found.rejections if usable(v) and not training.overlaps(v)]
    if verdicts and not (accepted or rejected):
        log.warning("no verdict lies outside the annotated stretches and the held-out signers")

    clips = list(_token_clips(index, [*split.train, *accepted]))
    for clip in _dictionary_clips(index):
        if clip.token is None or (usable(clip.token) and not training.overlaps(clip.token)):
            clips.append(clip)
    if len({clip.gloss for clip in clips}) < 2:
        raise SignlookupError("training needs at least two glosses in which a hand is raised")
    return Dataset(split, clips, accepted, rejected)


class _Regions:
    """This holds the glossed stretches of some tokens, to test other tokens against."""

    def __init__(self, tokens: Sequence[Token]) -> None:
        tracks = {token.track.id: token.track for token in tokens}
        self.signers = {token.track.id: signer_of(token) for token in tokens}
        self.regions: Timeline[None] = Timeline()
        for track_id, spans in scored_regions(tokens).items():
            track = replace(tracks[track_id], signer=self.signers[track_id])
            for span in spans:
                self.regions.add(Occurrence(track, *span), None)

    def overlaps(self, token: Token) -> bool:
        """Tell whether a token shares more than a frame with a stretch of the same person.

        Any camera of the recording counts.
        """
        track = replace(token.track, signer=signer_of(token))
        return any(
            (region.track.id == track.id or same_person(region.track, track))
            and to_frame(overlap_length(region.moment, token.moment)) > 1
            for region, _ in self.regions.near(token)
        )


def _with_times(index: OpenIndex, tokens: Sequence[Token]) -> list[Token]:
    """Keep the tokens that have times, or can be given them.

    A clip labelled with one gloss and no times is taken to show it while the hands are up.
    """
    in_video = Counter(token.track.video.id for token in tokens)
    kept = []
    for token in tokens:
        if token.timed:
            kept.append(token)
        elif in_video[token.track.video.id] == 1 and (sign := _trimmed(index, token)):
            start, end = to_seconds(sign.first_frame), to_seconds(sign.end_frame)
            kept.append(replace(token, start=start, end=end, timed=True))
    if len(kept) < len(tokens):
        log.warning("%d glosses without times are left out", len(tokens) - len(kept))
    return kept


def _trimmed(index: OpenIndex, token: Token) -> Track | None:
    """Cut out a token's sign, or return None if it is too long or nobody signs in it."""
    if token.end - token.start > limits.MAX_QUERY_SECONDS:
        return None
    try:
        sign = sign_at(index.store, token)
    except NoSigningError:
        return None
    # A copy, since each view of the stored landmarks would keep their file open.
    return replace(sign, points=sign.points.copy())


def _token_clips(index: OpenIndex, tokens: Iterable[Token]) -> Iterator[LabelledClip]:
    for token in tokens:
        if (sign := _trimmed(index, token)) and len(sign.points) > 1:
            yield LabelledClip(normalize_name(token.gloss), sign, token.track.video.path, token)


def _dictionary_clips(index: OpenIndex) -> Iterator[LabelledClip]:
    """Yield the dictionary's examples.

    One that shows indexed footage gets a token, so that it can be held out.
    """
    dictionary, snapshot = Dictionary(index), index.store.snapshot()
    for key, entry in dictionary.entries.items():
        for example in entry.examples:
            sign, at = dictionary.track(example), place_of(snapshot, example)
            token = Token(at.track, *at.span, entry.gloss) if at.placed else None
            yield LabelledClip(key, replace(sign, points=sign.points.copy()), example.path, token)


def choose_queries(
    clips: Iterable[LabelledClip], glosses: Iterable[str], per_gloss: int, limit: int, seed: int
) -> list[LabelledClip]:
    """Choose up to `per_gloss` clips of each gloss as queries, and `limit` in all.

    Dictionary clips come first and then, as in the paper, the signs nearest 16 frames. Signers take
    turns, and every gloss gets one query before any gets two.
    """
    names = sorted(map(normalize_name, glosses))
    groups: dict[str, list[LabelledClip]] = {name: [] for name in names}
    for clip in clips:
        groups.get(clip.gloss, []).append(clip)
    rng, ranked = random.Random(seed), []
    for group in groups.values():
        group.sort(key=lambda c: (c.token is not None, abs(len(c.track.points) - SCALE_FRAMES)))
        best = round_robin(group, lambda c: c.token and (signer_of(c.token) or c.token.track.id))
        ranked += [(turn, rng.random(), clip) for turn, clip in enumerate(best[:per_gloss])]
    return [clip for *_, clip in sorted(ranked, key=lambda entry: entry[:2])[:limit]]


def subsample_tokens(tokens: Sequence[Token], seconds: float, seed: int) -> list[Token]:
    """Draw the tokens of whole minutes of footage, until they last about `seconds`."""
    minutes = defaultdict(list)
    for token in tokens:
        minutes[token.track.id, token.start // 60].append(token)
    groups = list(minutes.values())
    random.Random(seed).shuffle(groups)
    kept: list[Token] = []
    for group in groups:
        if seconds <= 0:
            break
        kept += group
        seconds -= sum(end - start for start, end in scored_regions(group)[group[0].track.id])
    return kept
