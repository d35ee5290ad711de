"""This module chooses the clips that are published for each entry."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import islice
from pathlib import Path

from signlookup import tracking
from signlookup.annotations.tokens import Token
from signlookup.core.errors import BadFileError
from signlookup.core.occurrences import Occurrence, recording_key
from signlookup.core.text import normalize_name
from signlookup.core.tracks import box_at, box_iou, seen_for
from signlookup.dictionary.entries import Dictionary, DictionaryEntry
from signlookup.dictionary.saved_examples import BY_HAND
from signlookup.dictionary.site.excerpts import CorpusExcerpts, Excerpt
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
_Form = Callable[[Occurrence], Excerpt | None]


class ExampleChooser:
    """This chooses the entries' own clips and their best tokens, within a scope of the corpus.

    `skipped` has an error for each file that was wanted and cannot be cut.
    """

    def __init__(
        self,
        index: OpenIndex,
        dictionary: Dictionary,
        entries: Iterable[DictionaryEntry],
        scope: Scope,
    ) -> None:
        self._dictionary = dictionary
        self._store, self._priors, self._scope = index.store, index.priors(), scope
        self._excerpts = CorpusExcerpts(self._priors.imported, scope)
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

    def own_clips(self, entry: DictionaryEntry) -> dict[str | None, Excerpt]:
        """Choose a dictionary clip for each variant of an entry.

        A clip that was uploaded or recorded on the review page was made for a search, and is never
        chosen.
        """
        chosen: dict[str | None, Excerpt] = {}
        for example in entry.examples:
            if not (example.in_corpus or example.origin == BY_HAND or example.variant in chosen):
                try:
                    if excerpt := self._own_clip(example):
                        chosen[example.variant] = excerpt
                except BadFileError as error:
                    self.skip(error)
        return chosen

    def _own_clip(self, example: ExampleRecord) -> Excerpt | None:
        path = example.path
        if videos := self._indexed.get(example.hash) or self._indexed.get(path):
            return self._clip_of_corpus_video(example, videos)
        if not path.is_file() or self._hash(path) != example.hash:
            fault = "has changed" if path.is_file() else "is not there"
            raise BadFileError(path, f"{fault}; add it again with `corpus.dictionary.add()`")
        span = example.span or (0.0, tracking.duration(path))
        return Excerpt(
            path, example.hash, span, example.box, self._dictionary.track(example).points
        )

    def _clip_of_corpus_video(
        self, example: ExampleRecord, videos: Sequence[VideoRecord]
    ) -> Excerpt | None:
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
                return self._excerpts.of_sign(Occurrence(track, *span))
        return None

    def _can_cut(self, video: VideoRecord) -> bool:
        if reason := self._why_stale(video):
            self.skip(BadFileError(video.path, reason))
        return video.path not in self.skipped

    def tokens(self, entry: DictionaryEntry, count: int) -> list[Excerpt]:
        """Choose an entry's best tokens. A signer gets a second only when all have had one."""
        by_signer: dict[object, list[Token]] = defaultdict(list)
        saved = self._saved(entry)
        for token in self._most_typical_first(entry):
            by_signer[normalize_name(token.signer or "") or token.track.id].append(token)

        def is_saved(excerpt: Excerpt) -> bool:
            return any(excerpt.sign and excerpt.sign.same_as(at) for at in saved)

        ranked: list[tuple[int, Excerpt]] = []
        for tokens in by_signer.values():
            preferred = [token for token in tokens if any(map(token.same_as, saved))]
            ranked += enumerate(islice(self._shown(preferred, tokens), count))
        ranked.sort(key=lambda pair: (pair[0], not is_saved(pair[1]), not pair[1].text))
        return [excerpt for _, excerpt in ranked[:count]]

    def sign_alone(self, excerpt: Excerpt) -> Excerpt | None:
        """Cut a token's excerpt down to its sign, to stand for an entry that has no clip."""
        return self._excerpts.of_sign(excerpt.sign) if excerpt.sign else None

    def _saved(self, entry: DictionaryEntry) -> list[Occurrence]:
        """List the signs that somebody has kept as examples of an entry on the review page."""
        own = (e for e in entry.examples if e.in_corpus and e.origin == BY_HAND)
        return [place_of(self._store.snapshot(), example) for example in own]

    def _most_typical_first(self, entry: DictionaryEntry) -> list[Token]:
        """Order tokens by their likeness to the gloss's prototype, so that misfits come last."""
        if len(tokens := self._tokens.get(entry.key, [])) < 2:
            return tokens
        learned, sign = self._priors.learn(), self._priors.signs.get(entry.key)
        vectors = pool_occurrences(self._store.features, learned.background.space, tokens)
        likeness = unit(vectors) @ (sign.total if sign else vectors.sum(0))
        return [tokens[number] for number in (-likeness).argsort(kind="stable")]

    def _shown(self, preferred: Sequence[Token], tokens: Sequence[Token]) -> Iterator[Excerpt]:
        """Yield one signer's excerpts, no two of one utterance.

        The preferred come first, then those in a short utterance, in any, and with no text.
        """
        forms: list[_Form] = [self._excerpts.of_utterance, self._excerpts.of_sign]
        attempts = [(token, form) for token in preferred for form in forms]
        short: _Form = partial(self._excerpts.of_utterance, longest=_SHORT_UTTERANCE)
        attempts += [(token, form) for form in (short, *forms) for token in tokens]
        taken: list[Occurrence] = []
        for token, form in attempts:
            if any(map(token.same_as, taken)) or not self._can_cut(token.track.video):
                continue
            try:
                if excerpt := form(token):
                    taken.append(Occurrence(token.track, *excerpt.span))
                    yield excerpt
            except BadFileError as error:
                self.skip(error)
