"""This module makes pose features look like those of many other extractors.

A Transformer that is trained on many such views cannot rely on any one width, frame rate,
smoothness or quality of features.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from signlookup.core.extractor import Example
from signlookup.models.layers import unit
from signlookup.spotting.queries import Query
from signlookup.training.pairs import QuerySample
from signlookup_index.whitening import Normaliser

WIDTH = 256
"""Every view is padded with zeros to this width, so that one batch can hold several."""
_QUERIES = 250


@dataclass(frozen=True, eq=False)
class View:
    """A view is one made-up extractor: a random layer on the pose features, blurred and noisy.

    It sees `blur` frames at once, and gives a row every `step` frames. Its `noise` changes over
    about `drift` frames, as what a network sees of posture and light does.
    """

    layer: np.ndarray
    rectified: bool
    blur: int
    step: int
    noise: float
    drift: float
    whitened: bool

    @classmethod
    def draw(cls, groups: Sequence[int], rng: np.random.Generator) -> "View":
        """Draw a view of features whose parts have these widths. Some parts it hardly sees."""
        seen = np.repeat(rng.dirichlet(np.full(len(groups), 0.7)) ** 0.5, groups)
        rank, width = (int(np.exp(rng.uniform(*np.log(ends)))) for ends in ((24, 400), (48, 640)))
        layer = seen[:, None] * rng.normal(size=(len(seen), rank)) @ rng.normal(size=(rank, width))
        return cls(
            layer.astype(np.float32),
            rectified=rng.random() < 0.7,
            blur=int(rng.choice([1, 3, 6, 10, 14])),
            step=int(rng.choice([1, 2, 4])),
            noise=rng.uniform(0, 1) ** 2,
            drift=np.exp(rng.uniform(0, np.log(12))),
            whitened=rng.random() < 0.9,
        )

    def raw(self, features: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Compute the view's features of (T, dim) pose features, before any whitening."""
        x = unit(uniform_filter1d(features.astype(np.float32) @ self.layer, self.blur, axis=0))
        x = unit(np.maximum(x, 0)) if self.rectified else x
        noise = rng.standard_normal((len(x), len(self.layer) // 4), np.float32)
        noise = gaussian_filter1d(noise, self.drift, axis=0) @ self.layer[::4][: noise.shape[1]]
        x = x + self.noise * unit(noise) * x.std(0).mean() * x.shape[1] ** 0.5
        before, part = np.divmod(np.arange(len(x)), self.step)
        after, share = np.minimum(before * self.step + self.step, len(x) - 1), part / self.step
        x = x[before * self.step] * (1 - share[:, None]) + x[after] * share[:, None]
        return np.asarray(unit(x) * features.any(1, keepdims=True), np.float32)

    def sample(
        self, target: QuerySample, source: QuerySample, rng: np.random.Generator
    ) -> QuerySample:
        """Make a sample of the `target`'s signing, with queries cut from that of the `source`."""
        raw = self.raw(target.features, rng)
        normaliser = Normaliser.fit(raw[::2], whiten=self.whitened or raw.shape[1] > WIDTH)

        def widened(features: np.ndarray) -> np.ndarray:
            return np.pad(features, ((0, 0), (0, WIDTH - normaliser.dim)))

        features, background = widened(normaliser.normalise(raw)), widened(normaliser.background)
        cut_from = features
        if source is not target:
            cut_from = widened(normaliser.normalise(self.raw(source.features, rng)))
        queries = []
        for sign in (source.signs[n] for n in rng.permutation(len(source.signs))[:_QUERIES]):
            example = Example.of_frames(cut_from[None, sign.start : sign.end], background)
            queries.append(Query(sign.gloss, (example,), source=sign.source))
        return QuerySample(features, target.signs, queries)
