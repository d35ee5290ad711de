"""This module chooses the clips that are published for each entry."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path

from signlookup import tracking
from signlookup.annotations.tokens import Token
from signlookup.core.errors import BadFileError
from signlookup.core.occurrences import Occurrence, recording_key, round_robin
from signlookup.core.spans import Span
from signlookup.core.text import normalize_name
from signlookup.core.tracks import box_at, box_iou, seen_for
from signlookup.dictionary.entries import Dictionary, DictionaryEntry
from signlookup.dictionary.saved_examples import BY_HAND
from signlookup.dictionary.site.clip_sources import LONGEST_UTTERANCE, ClipSource, CorpusClipSources
from signlookup.formats.clips import why_stale
from signlookup.formats.footage_files import file_hash
from signlookup.models.layers import unit
from signlookup.realign.work import place_of
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.pooling import pool_occurrences
from signlookup.spotting.priors.prototypes import MAX_TOKEN_SECONDS
from signlookup.spotting.scope import Scope
from signlookup_index import VideoRecord
from signlookup_index.examples import ExampleRecord

log = logging.getLogger(__name__)

_SHORT_UTTERANCE = 12.0
"""A reader can take in an utterance of up to this many seconds as one example."""


class ExampleChooser:
    """This chooses the entries' own clips and their best tokens, within a scope of the corpus.

    The scope is `restricted` if a filter has chosen it. No clip source is chosen whose key is in
    `unusable`, so that choosing again gives the next best. `refused` has a key for each dictionary
    clip that the corpus's rules have left out, and `skipped` an error for each file that was wanted
    and cannot be cut.
    """

    def __init__(
        self,
        index: OpenIndex,
        dictionary: Dictionary,
        entries: Iterable[DictionaryEntry],
        scope: Scope,
        *,
        restricted: bool,
        unattributed_text: bool,
    ) -> None:
        self._dictionary, self._restricted = dictionary, restricted
        self.unusable, self.refused = set[str](), set[str]()
        self._store, self._priors, self._scope = index.store, index.priors(), scope
        self.sources = CorpusClipSources(
            self._priors.imported, scope, unattributed_text=unattributed_text
        )
        # An entry is chosen for again after each clip that fails, so this much is kept.
        self._most_typical_first = lru_cache(1)(self._by_likeness)
        self._made: dict[tuple[int, Span, float | None], ClipSource | None] = {}
        self._not_indexed: set[Path] = set()
        self._hash, self._why_stale = cache(file_hash), cache(why_stale)
        self.skipped: dict[Path, BadFileError] = {}
        self._tokens = self._checked_tokens({entry.key for entry in entries})
        self._indexed: dict[object, list[VideoRecord]] = defaultdict(list)
        for video in self._store.videos():
            hashes = video.hash, *(mapping.video_hash for mapping in video.mappings)
            for name in {video.path, *hashes}:
                self._indexed[name].append(video)

    def _checked_tokens(self, keys: set[str]) -> dict[str, list[Token]]:
        """Group by gloss the tokens in scope that have their own times and that nobody disputes."""
        tokens: dict[str, list[Token]] = defaultdict(list)
        if not self._scope.tracks:
            return tokens
        found = self._priors.table.of_glosses(keys)
        disputed = {(t.key, t.track.id, t.span) for c in found.conflicts for t in (c.one, c.other)}
        for token in found.tokens:
            usable = token.timed and token.end - token.start <= MAX_TOKEN_SECONDS
            agreed = (token.key, token.track.id, token.span) not in disputed
            if usable and agreed and (seen := self._scope.seen(token)):
                tokens[token.key].append(seen)
        return tokens

    def skip(self, error: BadFileError) -> None:
        """Report a file that cannot be cut, once."""
        if self.skipped.setdefault(Path(error.path), error) is error:
            log.warning("skipping %s", error)

    def own_clips(self, entry: DictionaryEntry) -> dict[str | None, ClipSource]:
        """Choose a dictionary clip for each variant of an entry.

        A clip that was uploaded or recorded on the review page was made for a search, and is never
        chosen.
        """
        chosen: dict[str | None, ClipSource] = {}
        for example in entry.examples:
            if not (example.in_corpus or example.origin == BY_HAND or example.variant in chosen):
                try:
                    if source := self._usable(self._own_clip(example)):
                        chosen[example.variant] = source
                except BadFileError as error:
                    self.skip(error)
        return chosen

    def _usable(self, source: ClipSource | None) -> ClipSource | None:
        return source if source and source.key not in self.unusable else None

    def why_nothing(self, entry: DictionaryEntry) -> str:
        """Say why an entry has no clip."""
        if self._tokens.get(entry.key):
            return "none of its tokens can be cut so that it shows its signer alone"
        if any(not (e.in_corpus or e.origin == BY_HAND) for e in entry.examples):
            return "its clip is not allowed, cannot be read or shows somebody else too"
        return "it has no dictionary clip, and no checked token in the videos that are allowed"

    def _own_clip(self, example: ExampleRecord) -> ClipSource | None:
        path, key = example.path, hashlib.sha256(example.hash.encode()).hexdigest()[:12]
        if videos := self._indexed.get(example.hash) or self._indexed.get(path):
            source = self._clip_of_corpus_video(example, videos)
            (self.refused.discard if source else self.refused.add)(key)
            return source
        if self._restricted and (example.span or key in self.refused):
            # It may be of a video that has been removed, of which no filter can tell any more.
            if path not in self._not_indexed:
                message = "%s is not indexed, so no filter can allow it, and it is left out"
                log.warning(message, path)
                self._not_indexed.add(path)
            return None
        if not path.is_file() or self._hash(path) != example.hash:
            fault = "has changed" if path.is_file() else "is not there"
            raise BadFileError(path, f"{fault}; add it again with `corpus.dictionary.add()`")
        span = example.span or (0.0, tracking.duration(path))
        return ClipSource(
            path, example.hash, span, example.box, self._dictionary.track(example).points
        )

    def _clip_of_corpus_video(
        self, example: ExampleRecord, videos: Sequence[VideoRecord]
    ) -> ClipSource | None:
        """Apply the corpus's rules to a dictionary clip that is a span of an indexed video."""
        span, recordings = (
            example.span or (0.0, videos[0].duration),
            self._priors.imported.recordings,
        )
        for video in (video for video in videos if video.hash == example.hash):
            people = (t for t in recordings.get(recording_key(video), ()) if t.video.id == video.id)
            there = [track for track in people if seen_for(track, span)]
            track = max(there, key=lambda t: box_iou(box_at(t, span), example.box), default=None)
            if track and track in self._scope.views(track) and self._can_cut(video):
                return self.sources.of_sign(Occurrence(track, *span))
        return None

    def _can_cut(self, video: VideoRecord) -> bool:
        if reason := self._why_stale(video):
            self.skip(BadFileError(video.path, reason))
        return video.path not in self.skipped

    def tokens(self, entry: DictionaryEntry, count: int) -> list[ClipSource]:
        """Choose an entry's best tokens. A signer gets a second only when all have had one."""
        saved = self._saved(entry)

        def signer(sign: Occurrence | None) -> object:
            assert isinstance(sign, Token)
            return normalize_name(sign.signer or "") or sign.track.id

        def rank(source: ClipSource) -> tuple[bool, bool]:
            return not any(source.sign and source.sign.same_as(at) for at in saved), not source.text

        by_signer: dict[object, list[Token]] = defaultdict(list)
        for token in self._most_typical_first(entry.key):
            by_signer[signer(token)].append(token)
        shown: list[ClipSource] = []
        for tokens in by_signer.values():
            preferred = [token for token in tokens if any(map(token.same_as, saved))]
            shown += islice(self._shown(preferred, tokens), count)
        return round_robin(sorted(shown, key=rank), lambda source: signer(source.sign))[:count]

    def sign_alone(self, entry: DictionaryEntry, best: Sequence[ClipSource]) -> ClipSource | None:
        """Find a token to show without its utterance, for an entry that has no clip of its own."""
        signs = [source.sign for source in best if source.sign]
        tokens = (*signs, *self._most_typical_first(entry.key))
        return next(filter(None, (self._source(token, None) for token in tokens)), None)

    def _source(self, sign: Occurrence, longest: float | None) -> ClipSource | None:
        """Make a usable source of a sign in an utterance of up to `longest` seconds, or alone."""
        if not self._can_cut(sign.track.video):
            return None
        if (key := (sign.track.id, sign.span, longest)) not in self._made:
            try:
                self._made[key] = (
                    self.sources.of_utterance(sign, longest)
                    if longest
                    else self.sources.of_sign(sign)
                )
            except BadFileError as error:
                self.skip(error)
        return self._usable(self._made.get(key))

    def _saved(self, entry: DictionaryEntry) -> list[Occurrence]:
        """List the signs that somebody has kept as examples of an entry on the review page."""
        own = (e for e in entry.examples if e.in_corpus and e.origin == BY_HAND)
        return [place_of(self._store.snapshot(), example) for example in own]

    def _by_likeness(self, key: str) -> list[Token]:
        """Order tokens by their likeness to the gloss's prototype, so that misfits come last."""
        self._made.clear()  # They are of the entry before.
        if len(tokens := self._tokens.get(key, [])) < 2:
            return tokens
        learned, sign = self._priors.learn(), self._priors.signs.get(key)
        vectors = pool_occurrences(self._store.features, learned.background.space, tokens)
        likeness = unit(vectors) @ (sign.total if sign else vectors.sum(0))
        return [tokens[number] for number in (-likeness).argsort(kind="stable")]

    def _shown(self, preferred: Sequence[Token], tokens: Sequence[Token]) -> Iterator[ClipSource]:
        """Yield one signer's sources, no two of one utterance.

        The preferred come first, then those in a short utterance, in any, and with no text.
        """
        lengths = LONGEST_UTTERANCE, None
        attempts = [(token, longest) for token in preferred for longest in lengths]
        attempts += [(t, longest) for longest in (_SHORT_UTTERANCE, *lengths) for t in tokens]
        taken: list[Occurrence] = []
        for token, longest in attempts:
            if not any(map(token.same_as, taken)) and (source := self._source(token, longest)):
                taken.append(Occurrence(token.track, *source.span))
                yield source
