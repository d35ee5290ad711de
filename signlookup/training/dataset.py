"""This module gathers what a corpus offers to train on, apart from the held-out signing."""

import logging
import random
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from signlookup.annotations.sources import warn_of_changed_files
from signlookup.annotations.token_table import TokenTable
from signlookup.annotations.tokens import Resolution, Token
from signlookup.core import limits
from signlookup.core.errors import NoSigningError, SignlookupError
from signlookup.core.extractor import SCALE_FRAMES
from signlookup.core.occurrences import Occurrence, Timeline, round_robin, same_person
from signlookup.core.spans import Span, overlap_length, to_frame, to_seconds
from signlookup.core.text import normalize_name
from signlookup.core.tracks import Track
from signlookup.dictionary.entries import Dictionary
from signlookup.evaluation.reference import is_placeholder, scored_regions
from signlookup.features.trim.readings import sign_at
from signlookup.formats.annotation import Annotation
from signlookup.realign.work import place_of
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.trained_spans import TrainedSpans, footage_key
from signlookup.training.splits import Split, signer_of, split_tokens
from signlookup_index import Store

log = logging.getLogger(__name__)

MAX_LINKS = 100
"""A gloss learns from at most this many links."""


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

    `clips` are the training signs, the accepted hits and the dictionary's examples. `links` are
    signs that no person has checked, so they are learned from but are never queries. `known` holds
    all tokens and rejections that a search of the test signs may take its priors from.
    """

    split: Split
    clips: list[LabelledClip]
    accepted: list[Token]
    rejected: list[Token]
    known: Resolution
    links: list[LabelledClip]

    def counts(self) -> dict[str, int]:
        """Count what was trained on, for the provenance in a model file."""
        return self.split.counts() | {
            "accepted": len(self.accepted),
            "rejected": len(self.rejected),
            "examples": len(self.clips),
            "links": len(self.links),
        }


def build_dataset(
    index: OpenIndex,
    tokens: Sequence[Token],
    test: Sequence[Token] = (),
    *,
    verdicts: bool = False,
    links: Sequence[Token] = (),
    skip: Sequence[str] = (),
    seed: int = 0,
) -> Dataset:
    """Split the tokens, and collect the clips, verdicts and links that show no held-out signing.

    With `test` given, only validation signs are held out of `tokens`. Nothing is added to them
    for a gloss that matches `skip`.
    """
    store, test = index.store, _with_times(index, test)
    tested = _Regions(store, test)
    # A video that is indexed twice has each sign twice.
    once = {(footage_key(t.track), t.span, t.key): t for t in _with_times(index, tokens)}
    untested = [token for token in once.values() if not tested.overlaps(token)]
    if test and not untested:
        raise SignlookupError("`test=` covers all the signs, so none is left to train on")
    split = split_tokens(untested, seed=seed, test=not test)
    if test:
        description = f"{split.description} {len(test)} more were given to test on."
        split = replace(split, test=test, description=description)

    held_out = _Regions(store, [*split.validation, *split.test])
    elsewhere = [t for t in split.train if not held_out.overlaps(t)]
    split = replace(
        split, train=elsewhere, test=_unlearned(split.test, TrainedSpans(index.weights))
    )
    trained = {signer_of(token) for token in split.train} - {None}
    reserved = {signer_of(token) for token in (*split.validation, *split.test)} - trained
    training = _Regions(store, split.train)

    def usable(token: Token) -> bool:
        """Tell whether a token adds to the training signs, and shows nothing that is held out."""
        if is_placeholder(token.gloss, skip):
            return False
        signer = held_out.signers.get(token.track.id) or training.signers.get(token.track.id)
        signer = signer_of(token) or signer
        is_reserved = split.by == "signer" if signer is None else signer in reserved
        return not (is_reserved or held_out.overlaps(token) or training.overlaps(token))

    found = TokenTable(store).all()
    others = [token for token in found.tokens if not token.placeholder and usable(token)]
    rejections = list(filter(usable, found.rejections))
    accepted = [token for token in others if verdicts and (token.verdicts or not token.in_full)]
    rejected: list[Token] = list(rejections) if verdicts else []
    if verdicts and not (accepted or rejected):
        log.warning("no verdict lies outside the annotated stretches and the held-out signers")

    clips = list(_token_clips(index, [*split.train, *accepted]))
    for clip in _dictionary_clips(index):
        if usable(clip.token) if clip.token else not is_placeholder(clip.gloss, skip):
            clips.append(clip)
    if len(glosses := {clip.gloss for clip in clips}) < 2:
        raise SignlookupError("training needs at least two glosses in which a hand is raised")
    # The links of any other gloss can have been found only by its held-out tokens.
    best = _best_of_each_gloss(link for link in links if link.key in glosses and usable(link))
    if links and not best:
        log.warning("no link lies outside the annotated stretches and the held-out signers")
    known = Resolution([*split.train, *split.validation, *others], rejections)
    return Dataset(split, clips, accepted, rejected, known, list(_token_clips(index, best)))


def trained_spans(index: OpenIndex, dataset: Dataset | None = None) -> dict[str, list[Span]]:
    """Give the signing that the index's model has learned and `dataset` adds, for a model file."""
    clips = (*dataset.clips, *dataset.links) if dataset else ()
    return TrainedSpans(index.weights, (clip.token for clip in clips if clip.token)).spans


def _unlearned(test: Sequence[Token], learned: TrainedSpans) -> list[Token]:
    """Leave out the test signs that a model has learned from."""
    kept = [token for token in test if token not in learned]
    if test and not kept:
        advice = "give other signs as `test=`, or start again from `weights='default'`"
        raise SignlookupError(f"the index's model has learned from all the test signs; {advice}")
    if lost := len(test) - len(kept):
        log.warning("%d test signs are left out, since the index's model has learned them", lost)
    return kept


def _best_of_each_gloss(links: Iterable[Token]) -> list[Token]:
    """Keep the first links of each gloss, so that a few frequent signs do not drown the rest."""
    return [link for own in by_gloss(links).values() for link in own[:MAX_LINKS]]


def by_gloss(tokens: Iterable[Token]) -> dict[str, list[Token]]:
    """Group tokens by the key of their gloss. Any other key gives an empty list."""
    groups = defaultdict(list)
    for token in tokens:
        groups[token.key].append(token)
    return groups


class _Regions:
    """This holds the glossed stretches of some tokens, to test other tokens against."""

    def __init__(self, store: Store, tokens: Sequence[Token]) -> None:
        tracks, copies = {t.track.id: t.track for t in tokens}, store.snapshot().by_hash
        self.signers = {token.track.id: signer_of(token) for token in tokens}
        self.regions: Timeline[None] = Timeline()
        for track_id, spans in scored_regions(tokens).items():
            own = tracks[track_id]
            twins = (t for t in copies.get(own.video.hash, ()) if t.number == own.number)
            for track, span in product({own, *twins}, spans):
                signer = self.signers[track_id] if track == own else track.signer
                self.regions.add(Occurrence(replace(track, signer=signer), *span), None)

    def overlaps(self, token: Token) -> bool:
        """Tell whether a token shares more than a frame with a stretch of the same person.

        Any camera of the recording counts, and so does a copy of the video.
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


def subsample_tokens(
    tokens: Sequence[Token], glosses: Container[str], seconds: float, seed: int
) -> list[Token]:
    """Draw the tokens of whole minutes of footage, or of shorter pieces, to last about `seconds`.

    Only a piece that has one of the `glosses`, given by their keys, is drawn.
    """
    pieces = defaultdict(list)
    for token in tokens:
        pieces[token.track.id, token.start // min(seconds / 2, 60)].append(token)
    groups = [group for group in pieces.values() if any(t.key in glosses for t in group)]
    random.Random(seed).shuffle(groups)
    kept: list[Token] = []
    for group in groups:
        if seconds <= 0:
            break
        kept += group
        seconds -= sum(end - start for start, end in scored_regions(group)[group[0].track.id])
    return kept
