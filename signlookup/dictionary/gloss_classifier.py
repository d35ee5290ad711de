"""This module says which gloss a sign is, for `lookup`, `annotate` and the glossing view.

Each gloss gets log-odds against the sign being a new one. They add up the likeness to the gloss's
prototype, its frequency, the text nearby and the signer's other tokens. A softmax turns them into
scores. The weights are fitted by logistic regression on the first half of the `aec` corpus.
"""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from scipy.special import softmax

from signlookup.annotations.tokens import Resolution
from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.occurrences import Occurrence, recording_key, same_person
from signlookup.core.spans import FPS, same_stretch, to_frame
from signlookup.core.text import stems, terms
from signlookup.core.tracks import Track
from signlookup.dictionary.known_glosses import KnownGlosses
from signlookup.features.trim.readings import readings, warn_if_motionless
from signlookup.formats.video_names import parse_clip
from signlookup.spotting.context import RANKER_SHARE, RANKER_SHARE_FOR_CLIPS
from signlookup.spotting.mentions import Mentions
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.queries import Query, indexed_track, read_clip, sign_span
from signlookup.spotting.rank import rounded
from signlookup.spotting.windows import feature_rows

_PER_COSINE, _NEW_SIGN = 13.6, 6.5
"""The log-odds of form are the first times the cosine with a prototype, less the second."""
_FREQUENCY, _LENGTH = 1.08, 0.5
_RECENT, _RECENT_SECONDS = 0.65, 20.0
"""A gloss gains this weight from the signer's other tokens of it, which fade over these seconds."""
_BIGRAM, _REPEAT = 0.8, 0.95
_TAKEN, _TAKEN_SECONDS = 0.8, 3.0
"""A word loses this share of its weight if its gloss has a token within these seconds already."""
_MIRROR_COST = 0.04
"""A sign's mirror image counts for a gloss that this signer has not made, less this cosine."""
_TEXT_SECONDS = 1.5
_SHORTLIST, _LOOKUP_SHORTLIST = 12, 50
"""The ranker compares the sign with the examples of at most this many entries."""


class GlossClassifier:
    """A gloss classifier ranks all the glosses of an index for one sign.

    Keep one, since only its first use reads the glosses. It follows every change to the index by
    itself, so a new token shapes the very next answer. Threads may share it.
    """

    def __init__(self, index: OpenIndex) -> None:
        self._index, self._lock = index, threading.RLock()
        self._known: KnownGlosses | None = None
        self._text: _TextEvidence | None = None

    @contextmanager
    def known(self) -> Iterator[KnownGlosses]:
        """Give the glosses as they are now. No other thread changes them within the block."""
        with self._lock:
            self._index.reencode()
            if self._known is None or not self._known.update():
                followed = self._known.worked_on() if self._known else ()
                self._known = KnownGlosses(self._index, followed)
                self._text = _TextEvidence(self._known)
            yield self._known

    def lookup(self, sign: str | Path, top: int = 10) -> list[tuple[str, float]]:
        """List the `top` glosses most like a clip or a span (talk.mp4@1:02-1:03), with scores."""
        with self.known() as known:
            if not known.usable.any():
                raise SignlookupError("the dictionary is empty: `corpus.dictionary.add()` fills it")
        if (clip := parse_clip(sign)) is None:
            raise BadFileError(sign, "is neither a clip nor a span such as talk.mp4@1:02-1:03")
        store, extractor = self._index.store, self._index.extractor
        shown, path = read_clip(store, clip)
        track = indexed_track(store, shown, path)
        warn_if_motionless(sign, shown)
        best: dict[str, float] = {}
        for reading in readings(shown):
            plain, mirrored = extractor.example(reading, path).frames[[0, -1]]
            features = extractor.encode(reading, path)
            if features.any(1).mean() < 0.5:
                features = plain  # In running footage, a sign held for so long would be a rest.
            at = Occurrence(track, *sign_span(reading)) if track else None
            shortlist = max(_LOOKUP_SHORTLIST, 3 * top)
            for gloss, score in self.rank(features, mirrored, at, top, shortlist):
                best[gloss] = max(score, best.get(gloss, 0))
        return sorted(best.items(), key=lambda pair: -pair[1])[:top]

    def rank_at(self, at: Occurrence, top: int | None = None) -> list[tuple[str, float]]:
        """Rank the glosses for a sign in the corpus, from its stored features."""
        store, (first, end) = self._index.store, map(to_frame, at.span)
        self._index.reencode()
        features = np.array(store.features(at.track.id)[feature_rows(at.track, at.span)])
        sign = Track.stored(store, at.track).cut(first, end)
        return self.rank(features, self.mirrored(sign, at.track.video.path), at, top)

    def mirrored(self, sign: Track, video: Path) -> np.ndarray | None:
        """Encode a sign's mirror image, unless that needs the pictures, which takes seconds."""
        extractor = self._index.extractor
        if extractor.needs_video or not np.isfinite(sign.points).any():
            return None
        return np.asarray(extractor.example(sign, video).frames[-1])

    def rank(
        self,
        features: np.ndarray,
        mirrored: np.ndarray | None = None,
        at: Occurrence | None = None,
        top: int | None = None,
        shortlist: int = _SHORTLIST,
    ) -> list[tuple[str, float]]:
        """List the `top` glosses, or all, for the (T, dim) features of a sign, the likeliest first.

        The scores add up to less than 1, since the sign may be a new one. If the sign lies `at` a
        place in the corpus, the text and the tokens around it count too, and a gloss that has been
        rejected there is left out.
        """
        with self.known() as known:
            if not (len(features) and known.entries):
                return []
            views = [known.space.pool_sign(f) for f in (features, mirrored) if f is not None]
            cosines, usable = known.similarity(np.array(views)), known.usable
            similarity = np.maximum(cosines[0], cosines[-1] - _MIRROR_COST)
            prior = _FREQUENCY * np.log(np.maximum(known.tokens, 1))
            if at:
                found = known.in_recording(recording_key(at.track.video))
                signer = _SignerTokens(known, found, at)
                similarity = np.where(signer.made, cosines[0], similarity)
                assert self._text
                text = self._text.log_odds(at) * (1 - _TAKEN * signer.nearby)
                prior += text + signer.log_odds - _length_cost(known, at)
                rejected = (
                    v.key for v in found.rejections if at.same_as(v) and v.key in known.rows
                )
                usable[[known.rows[key] for key in rejected]] = False
            form = _PER_COSINE * similarity - _NEW_SIGN
            log_odds = np.where(usable, form + prior, -np.inf)
            log_odds += self._by_ranker(known, features, form, log_odds, shortlist)
            order = np.argsort(-log_odds, kind="stable")[: usable.sum()][:top]
            scores = softmax(np.append(log_odds, 0.0))[order].tolist()
            glosses = (known.entries[row].gloss for row in order.tolist())
            return list(zip(glosses, map(rounded, scores), strict=True))

    def _by_ranker(
        self,
        known: KnownGlosses,
        features: np.ndarray,
        form: np.ndarray,
        log_odds: np.ndarray,
        shortlist: int,
    ) -> np.ndarray:
        """Give what the ranker adds to the log-odds of the likeliest entries with examples.

        A dictionary's clip differs from running signing more than a prototype can allow for. For
        glosses with tokens alone, the ranker was measured to add nothing.
        """
        gains, ranker = np.zeros(len(form)), self._index.ranker()
        rows = np.unique(known.owners)
        rows = rows[np.argsort(-log_odds[rows], kind="stable")]
        for row in rows[:shortlist].tolist():
            entry, has_tokens = known.entries[row], known.pooled[row] > 0
            if examples := known.encoded(row):
                score = ranker.curve(Query(entry.gloss, examples), features).max(initial=0)
                share = RANKER_SHARE if has_tokens else RANKER_SHARE_FOR_CLIPS
                gains[row] = share * (ranker.log_odds(score) - form[row])
        gains[rows[shortlist:]] = gains.min()
        return gains


def _length_cost(known: KnownGlosses, at: Occurrence) -> np.ndarray:
    """Give the log-odds that each gloss loses if its tokens are of another length than the sign."""
    usual = (known.log_frames + np.log(known.learned.weights.length)) / (known.pooled + 1)
    cost = _LENGTH * (np.log(max((at.end - at.start) * FPS, 1)) - usual) ** 2
    return np.asarray(cost - cost.min())


class _SignerTokens:
    """This says, for each gloss, what the signer's other tokens in the recording tell of a sign.

    `made` is whether they have signed the gloss at all, and `nearby` whether they have within a
    few seconds. `log_odds` weighs how recently, and how often after the sign before this one.
    """

    def __init__(self, known: KnownGlosses, found: Resolution, at: Occurrence) -> None:
        tracks = known.priors.imported.recordings.get(recording_key(at.track.video), ())
        own = {t.id for t in tracks if same_person(t, at.track, same_sign=False)}
        (first, last), count = at.moment, len(known.entries)
        signs = sorted(
            (t.start - t.track.video.offset, t.end - t.track.video.offset, known.rows[t.key])
            for t in found.tokens
            if t.track.id in own and not t.placeholder and t.key in known.rows
        )
        others = [s for s in signs if s[0] > last or not same_stretch(s[:2], (first, last))]
        starts, ends, numbers = np.array(others).reshape(-1, 3).T
        rows, distance = numbers.astype(int), abs(starts + ends - first - last) / 2
        self.made = np.bincount(rows, minlength=count) > 0
        self.nearby = np.bincount(rows[distance < _TAKEN_SECONDS], minlength=count) > 0
        recent = np.bincount(rows, np.exp(-distance / _RECENT_SECONDS), count)
        self.log_odds = _RECENT * np.log1p(3 * recent)
        if (before := np.searchsorted(starts, first) - 1) >= 0 and first - ends[before] < 1:
            following = rows[1:][(rows[:-1] == rows[before]) & (np.arange(len(rows) - 1) != before)]
            self.log_odds += _BIGRAM * np.log1p(np.bincount(following, minlength=count))
            self.log_odds[rows[before]] -= _REPEAT


class _TextEvidence:
    """This finds the glosses whose words are in the text near a sign, without trying them all."""

    def __init__(self, known: KnownGlosses) -> None:
        self._known, self._indexed = known, 0
        self._rows: dict[str, set[int]] = defaultdict(set)
        self._mentions: dict[int, Mentions | None] = {}

    def log_odds(self, at: Occurrence) -> np.ndarray:
        """Give the log-odds that the text adds to each gloss, which are never negative."""
        known, gains = self._known, np.zeros(len(self._known.entries))
        around = Occurrence(at.track, at.start - _TEXT_SECONDS, at.end + _TEXT_SECONDS)
        if not (pieces := known.priors.imported.text_at(around)):
            return gains
        for row in range(self._indexed, len(known.entries)):
            for phrase in filter(None, map(stems, known.entries[row].words)):
                self._rows[max((stem for stem, _ in phrase), key=len)].add(row)
        self._indexed = len(known.entries)
        words = {term for piece in pieces for term, _ in terms(piece.value)}
        starts = {word[:length] for word in words for length in range(1, len(word) + 1)}
        middle = np.array([to_frame((at.start + at.end) / 2) - at.track.first_frame])
        for row in {row for start in starts for row in self._rows.get(start, ())}:
            if row not in self._mentions:
                self._mentions[row] = known.priors.mentions(known.entries[row].words)
            if mentions := self._mentions[row]:
                gains[row] = max(mentions.log_odds([at.track.id], middle)[0], 0)
        return gains
