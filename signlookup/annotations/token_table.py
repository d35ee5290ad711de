"""This module gives every command its tokens: from the index, or from files not imported."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import chain

import numpy as np

from signlookup.annotations.imported import ImportedAnnotations
from signlookup.annotations.token_columns import TokenColumns
from signlookup.annotations.tokens import Conflict, Resolution, T, Token, contested, rank, resolve
from signlookup.annotations.verdicts import Verdict, Verdicts
from signlookup.core.errors import SignlookupError
from signlookup.core.garbage import collection_paused
from signlookup.core.occurrences import Match, Occurrence, recording_key, same_person, span_of
from signlookup.core.spans import Span, merge_spans, overlap_length, same_stretch, shifted, to_frame
from signlookup.core.text import normalize_name
from signlookup.core.tracks import WHOLE_PICTURE, seen_for
from signlookup.formats.annotation import Annotation
from signlookup.formats.annotation_tables import check_within
from signlookup.placement.cameras import Cameras
from signlookup.placement.track_assignment import CameraView, assign
from signlookup_index import Store
from signlookup_index.records import TrackRecord

_CONTEXT = 1.0
"""This many seconds on either side of a sign are read with it, to find rival claims."""
_FEW_GLOSSES = 100


class ImportsChangedError(SignlookupError):
    """This error says that another process replaced some annotations while they were being read."""


class TokenTable:
    """This gives an index's tokens by recording, by gloss or by time, all by `tokens.resolve`.

    It caches some of what it reads of the verdicts, so make a new one after they change.
    """

    def __init__(self, store: Store, imported: ImportedAnnotations | None = None) -> None:
        self.store, self.imported = store, imported or ImportedAnnotations(store)
        self._verdicts = Verdicts(store)
        self.verdicts_in = lru_cache(1)(_reader(self._verdicts, self.imported.recordings))

    @collection_paused()
    def in_recording(self, recording: str) -> Resolution:
        """Resolve the annotations and verdicts of one recording, which is named by its key."""
        return resolve(
            self.imported.claims(self.imported.glosses_in(recording)), self.verdicts_in(recording)
        )

    def resolve_columns(
        self, claims: TokenColumns, verdicts: Sequence[Verdict]
    ) -> tuple[TokenColumns, list[Conflict]]:
        """Give the tokens and conflicts of `resolve`, for a recording's `claim_columns`.

        This is many times as quick, since only the `contested` annotations become objects.
        """
        ranks, rivals = claims.spread([*map(rank, claims.origins)]), contested(claims, verdicts)
        if not (verdicts or rivals.any()):
            return claims[np.argsort(ranks, kind="stable")], []
        ids = claims.annotation[rivals].tolist()
        found = resolve(self._claims_with(ids), verdicts)
        resolved = TokenColumns.of(found.tokens, claims.glosses)
        tokens, order = TokenColumns.join([claims[~rivals], resolved]), np.flatnonzero(~rivals)
        if len(order):  # Put the two parts in the order that `resolve` would have given to all.
            known = dict(zip(ids, np.flatnonzero(rivals).tolist(), strict=True))
            places = [known.get(number, len(claims)) for number in resolved.annotation.tolist()]
            ranks = tokens.spread([*map(rank, tokens.origins)])
            tokens = tokens[np.lexsort((np.append(order, places), ranks))]
        return tokens, found.conflicts

    def tokens(self, columns: TokenColumns) -> list[Token]:
        """Make a `Token` of each row of some columns."""
        rows = list(zip(columns.token.tolist(), columns.annotation.tolist(), strict=True))
        claims = self._claims_with([number for token, number in rows if not token])
        made = {getattr(claim.annotation, "id", 0): claim for claim in claims}
        return [token or made[number] for token, number in rows]

    def _claims_with(self, ids: Sequence[int]) -> list[Token]:
        """Read the annotations with these ids as claims. Refuse to go on if some are gone."""
        read = self.store.annotations.with_ids(ids)
        if len(read) < len(set(ids)):
            raise ImportsChangedError("a file has just been imported again or removed: try again")
        return self.imported.claims(read)

    @collection_paused()
    def all(self) -> Resolution:
        """Resolve the annotations and verdicts of the whole corpus."""
        found = Resolution()
        for recording in self.imported.recordings:
            found.extend(self.in_recording(recording))
        return found

    def annotated(self, *, placeholders: bool = False) -> Iterator[Token]:
        """Give the tokens of the imported files and of the finished stretches.

        Accepted hits elsewhere are left out.
        """
        for recording, tracks in self.imported.recordings.items():
            finished = any(track.key in self.imported.finished for track in tracks)
            verdicts = self.verdicts_in(recording) if finished else ()
            for token in resolve(
                self.imported.claims(self.imported.glosses_in(recording)), verdicts
            ).tokens:
                if (token.annotation or token.in_full) and (placeholders or not token.placeholder):
                    yield token

    def of_glosses(self, keys: Collection[str]) -> Resolution:
        """Resolve the tokens of these glosses. Others are read only where they may conflict."""
        if len(keys) > _FEW_GLOSSES:
            return _only(self.all(), keys)
        annotations, verdicts, sets = defaultdict(list), defaultdict(list), self.imported.sets
        for key in sorted(keys):
            for annotation in self.store.annotations.of_gloss(key):
                if placed := sets.get(annotation.set_id):
                    annotations[recording_key(placed[1].video)].append(annotation)
                    if annotation.partial and self.imported.finished:  # It may be in one of them.
                        moment = shifted(annotation[:2], -placed[1].video.offset)
                        verdicts[recording_key(placed[1].video)].append(moment)
            for verdict in self._verdicts.all(key):
                verdicts[recording_key(verdict.track.video)].append(verdict.moment)
        found = Resolution()
        for recording in (r for r in self.imported.recordings if r in annotations or r in verdicts):
            spans = merge_spans((a - _CONTEXT, b + _CONTEXT) for a, b in verdicts[recording])
            if self.imported.has_rivals(recording):
                around = self.imported.glosses_in(recording)
            else:
                around = chain(annotations[recording], self.imported.glosses_in(recording, spans))
            judged = self._verdicts.in_recording(recording, spans) if spans else []
            found.extend(_only(resolve(self.imported.claims(set(around)), judged), keys))
        return found

    def near(self, at: Occurrence, seconds: float = 0.0, *, accepted: bool = True) -> list[Token]:
        """List one person's tokens within some seconds of an occurrence, in order of time.

        They may lie on another camera. Without `accepted`, only annotations are read.
        """
        (start, end), tokens = at.moment, self.around(at, seconds, accepted=accepted).tokens
        sought = normalize_name(at.query) if isinstance(at, Match) else None
        signed = (t for t in tokens if same_person(t.track, at.track, same_sign=t.key == sought))
        near = (t for t in signed if overlap_length(t.moment, (start - seconds, end + seconds)))
        return sorted(near, key=lambda token: token.moment)

    def around(self, at: Occurrence, seconds: float = 0.0, *, accepted: bool = True) -> Resolution:
        """Resolve at least what lies within some seconds of an occurrence, whoever signs it."""
        recording, (start, end) = recording_key(at.track.video), at.moment
        reach = start - seconds - _CONTEXT, end + seconds + _CONTEXT
        verdicts = self._verdicts.in_recording(recording, [reach]) if accepted else []
        return resolve(self.imported.claims(self.imported.glosses_in(recording, [reach])), verdicts)

    def glosses_at(self, at: Occurrence) -> list[str]:
        """List the imported glosses for the sign at an occurrence, in order of time."""
        there = (t for t in self.near(at, accepted=False) if same_stretch(t.moment, at.moment))
        return list(dict.fromkeys(token.gloss for token in there))


def _reader(
    verdicts: Verdicts, recordings: Mapping[str, Sequence[TrackRecord]]
) -> Callable[[str], list[Verdict]]:
    """Make a function that reads a recording's verdicts, and is quick for the many with none."""
    judged = cache(verdicts.store.verdicts.track_keys)

    def read(recording: str) -> list[Verdict]:
        # The verdicts of the first release name no track.
        keys = None, *(track.key for track in recordings.get(recording, ()))
        return [] if judged().isdisjoint(keys) else verdicts.in_recording(recording)

    return read


class RecordingTokens:
    """This keeps the tokens and rejections of one recording up to date as verdicts come and go.

    Only the seconds around a change are resolved again, so a long recording costs little more than
    a short one. Its `resolution` has no conflicts.
    """

    def __init__(self, imported: ImportedAnnotations, recording: str) -> None:
        self._table, self._tracks = (
            TokenTable(imported.store, imported),
            imported.recordings[recording],
        )
        self._spans = self._read_spans()
        found = self._table.in_recording(recording)
        self.resolution = Resolution(found.tokens, found.rejections)

    def _read_spans(self) -> list[dict[int, Span]]:
        return [self._table.store.verdicts.spans(track.key) for track in self._tracks]

    def update(self) -> tuple[list[Token], list[Token]]:
        """List the glossed tokens that have gone since the last call, and those that are new."""
        before, self._spans = self._spans, self._read_spans()
        changed = [
            shifted(old.get(number) or new[number], -track.video.offset)
            for track, old, new in zip(self._tracks, before, self._spans, strict=True)
            for number in old.keys() ^ new.keys()
        ]
        known, track = self.resolution, self._tracks[0]
        spans = (*changed, *(token.span for token in known.tokens))
        reach = _CONTEXT + max((end - start for start, end in spans), default=0)
        gone, added = list[Token](), list[Token]()
        for span in merge_spans((start - reach, end + reach) for start, end in changed):
            at = Occurrence(track, *shifted(span, track.video.offset))
            found = self._table.around(at, reach)
            (old, kept), (new, _) = (
                _starting_in(known.tokens, span),
                _starting_in(found.tokens, span),
            )
            known.tokens, gone, added = (
                kept + new,
                gone + _besides(old, new),
                added + _besides(new, old),
            )
            rejections = _starting_in(found.rejections, span)[0]
            known.rejections = _starting_in(known.rejections, span)[1] + rejections
        return gone, added


def _starting_in(tokens: Iterable[T], moment: Span) -> tuple[list[T], list[T]]:
    """Split tokens into those that start in these seconds of their recording, and the others."""
    inside, outside = list[T](), list[T]()
    for token in tokens:
        start = token.start - token.track.video.offset
        (inside if moment[0] <= start < moment[1] else outside).append(token)
    return inside, outside


def _besides(tokens: Iterable[Token], others: Iterable[Token]) -> list[Token]:
    """List the glossed tokens that none of the `others` has the gloss, track and span of."""
    known = {(t.key, t.track.id, t.span) for t in others if not t.placeholder}
    return [t for t in tokens if not (t.placeholder or (t.key, t.track.id, t.span) in known)]


def _only(found: Resolution, keys: Collection[str]) -> Resolution:
    """Keep the parts of a resolution that are about these glosses."""
    return Resolution(
        [token for token in found.tokens if token.key in keys and not token.placeholder],
        [verdict for verdict in found.rejections if verdict.key in keys],
        [c for c in found.conflicts if c.one.key in keys or c.other.key in keys],
    )


log = logging.getLogger(__name__)


def place_annotations(
    store: Store, annotations: Iterable[Annotation], *, keep_unseen: bool = False
) -> list[Token]:
    """Make a token of each annotated sign, on the one track that shows its signer best.

    Tokens are cut to their tracks, and those at which the signer was not tracked are left out. With
    `keep_unseen` they are kept whole, to count as misses, if need be on a track of no frames.
    """
    footage = Cameras(store)
    groups: dict[object, list[Annotation]] = defaultdict(list)
    for annotation in annotations:
        groups[annotation.source, annotation.video, annotation.cameras].append(annotation)
    tokens: list[Token] = []
    unindexed, lost = [], 0
    for group in groups.values():
        if not (cameras := footage.cameras(group[0])):
            unindexed.append(group[0].video)
            continue
        check_within(group, max(video.duration - shift for video, shift in cameras))
        views = [CameraView(t, shift) for video, shift in cameras for t in footage.tracks[video.id]]
        if not views:
            video, shift = cameras[0]
            views = [CameraView(TrackRecord(-video.id, video, 1, 0, 0, WHOLE_PICTURE), shift)]
        assigned = assign(store, group, views, footage.signers)
        placed = [_token(annotation, view, keep_unseen) for annotation, view in assigned]
        tokens += filter(None, placed)
        lost += len(group) - len(placed) + placed.count(None)
    if unindexed:
        names = ", ".join(unindexed[:3]) + (", ..." if len(unindexed) > 3 else "")
        log.warning("%d annotated videos are not in the index: %s", len(unindexed), names)
    if lost:
        log.warning("%d annotations are left out: no indexed video shows their signer then", lost)
    return sorted(resolve(tokens).tokens, key=lambda token: (token.track.id, *token.span))


def _token(annotation: Annotation, view: CameraView, keep_unseen: bool) -> Token | None:
    """Make the token of an annotation in one camera's view, or None if it is not seen there."""
    track = view.track
    start, end = view.span(annotation)
    if keep_unseen:
        # A last gloss often ends a moment after the last frame.
        slack = 1.0 if annotation.timed and start < track.video.duration else 0.0
        first, last = 0.0, track.video.duration + slack
    else:
        first, last = span_of(track)
    start, end = max(start, first), min(end, last)
    seen = to_frame(end) > to_frame(start) and seen_for(track, (start, end))
    if end <= start or not (keep_unseen or seen):
        return None
    return Token(
        track, start, end, annotation.gloss, track.signer or annotation.signer, annotation.timed,
        annotation, annotation.source, in_full=not annotation.added,
    )  # fmt: skip
