"""This module scores a model on held-out signs, by the searches that its user would make."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from signlookup.annotations.tokens import Resolution, Token
from signlookup.core.errors import SignlookupError
from signlookup.core.progress import OnProgress, silent
from signlookup.core.spans import FPS
from signlookup.dictionary.entries import Dictionary, DictionaryEntry
from signlookup.evaluation.queries import EvalQuery
from signlookup.evaluation.report import Evaluation
from signlookup.evaluation.run import run_queries
from signlookup.spotting.priors.corpus_priors import Priors
from signlookup.spotting.priors.learned import Learned, learn_from
from signlookup.spotting.priors.prototypes import MAX_EXAMPLES, Background
from signlookup.spotting.queries import Query, token_examples
from signlookup.spotting.rank import Ranker
from signlookup.spotting.windows import STRIDE
from signlookup.training.dataset import Dataset, LabelledClip, choose_queries, subsample_tokens
from signlookup.training.samples import EncodedCorpus

QUERIES_PER_GLOSS = 3
_BACKGROUND_SECONDS = 30 * 60


@dataclass(frozen=True)
class Size:
    """A size limits the footage and the queries of an evaluation, which costs their product."""

    seconds: float
    queries: int

    def within(self, windows: int) -> Self:
        """Shrink both limits alike, so that the queries score about this many windows in all."""
        share = min(windows / (self.queries * self.seconds * FPS / STRIDE), 1) ** 0.5
        return replace(self, seconds=self.seconds * share, queries=round(self.queries * share))


VALIDATION, TEST = Size(10 * 60, 150), Size(20 * 60, 300)


class GivenPriors(Priors):
    """These are the priors that an index would have with other features and only `known` tokens.

    The text is the index's own. Nothing is written to the index.
    """

    def __init__(self, encoded: EncodedCorpus, known: Resolution) -> None:
        super().__init__(encoded.store)
        self.features = encoded.features_at([*known.tokens, *known.rejections])
        glosses = {token.key for token in known.tokens}
        ordinary = subsample_tokens(known.tokens, glosses, _BACKGROUND_SECONDS, seed=0)
        background = Background.of_frames("", encoded.sample(ordinary, []).features)
        self._given = learn_from(self.features, background, known)

    @property
    def empty(self) -> bool:
        return False

    def learn(self, progress: OnProgress = silent) -> Learned:
        return self._given


@dataclass(frozen=True, eq=False)
class HeldOut:
    """This holds some held-out `tokens`, and the training clips that are their `queries`."""

    dataset: Dataset
    tokens: list[Token]
    queries: list[LabelledClip]

    @classmethod
    def draw(cls, dataset: Dataset, tokens: list[Token], size: Size, seed: int) -> Self:
        """Draw as many of some held-out tokens, and as many queries, as `size` allows."""
        trained = {clip.gloss for clip in dataset.clips}
        tokens = subsample_tokens(tokens, trained, size.seconds, seed)
        glosses = {token.gloss for token in tokens}
        queries = choose_queries(dataset.clips, glosses, QUERIES_PER_GLOSS, size.queries, seed)
        if not queries:
            raise SignlookupError(
                "no held-out gloss is among the training signs, so a model could not be judged; "
                "annotate more, or give `dictionary=`"
            )
        return cls(dataset, tokens, queries)

    def evaluate(
        self, encoded: EncodedCorpus, ranker: Ranker, dictionary: Dictionary
    ) -> tuple[Evaluation, Evaluation]:
        """Score searches by gloss, with the priors of the tokens that are known, and by clip."""
        priors = GivenPriors(encoded, self.dataset.known)
        by_gloss = self.by_gloss(encoded, ranker, priors, dictionary)
        return by_gloss, self.by_clip(encoded, ranker, priors)

    def by_clip(
        self, encoded: EncodedCorpus, ranker: Ranker, priors: Priors | None = None
    ) -> Evaluation:
        """Search with each clip alone, by form. With `priors`, the background counts too."""

        def query(clip: LabelledClip) -> Query:
            plain = encoded.query(clip)
            return priors.with_context(plain, ranker, form_only=True) if priors else plain

        asked = [EvalQuery(clip.gloss, partial(query, clip), clip.token) for clip in self.queries]
        return self._run(asked, encoded, ranker)

    def by_gloss(
        self, encoded: EncodedCorpus, ranker: Ranker, priors: Priors, dictionary: Dictionary
    ) -> Evaluation:
        """Search for each gloss with its examples, its tokens, its rivals and the text."""
        filmed = defaultdict(list)
        for clip in (clip for clip in self.dataset.clips if clip.token is None):
            filmed[clip.gloss].append(clip)

        def query(key: str, clip: LabelledClip) -> Query:
            examples = tuple(encoded.query(clip).examples[0] for clip in filmed[key])
            tokens, quota = priors.tokens(key, ()), max(MAX_EXAMPLES - len(examples), 0)
            examples += token_examples(
                encoded.store, encoded.extractor, priors.features, tokens, quota
            )
            entry = dictionary.entries.get(key) or DictionaryEntry(key, ())
            whole = Query(
                key, examples or encoded.query(clip).examples,
                glosses=(key,), clips=len(filmed[key]), words=entry.words,
            )  # fmt: skip
            return priors.with_context(whole, ranker)

        glosses = {clip.gloss: clip for clip in self.queries}
        asked = [EvalQuery(key, partial(query, key, clip)) for key, clip in glosses.items()]
        return self._run(asked, encoded, ranker)

    def _run(self, asked: list[EvalQuery], encoded: EncodedCorpus, ranker: Ranker) -> Evaluation:
        features = encoded.features_at(self.tokens)
        return run_queries(self.tokens, asked, ranker, features, progress=encoded.progress)
