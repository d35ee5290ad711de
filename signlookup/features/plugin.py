"""This module runs a user's own extractor, given as an object or added by a package."""

from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.extractor import Example, ExtractorSpec, interpolate_rows
from signlookup.core.landmarks import mirrored, normalise
from signlookup.core.spans import FPS
from signlookup.core.tracks import Track
from signlookup.features.trim.rests import signing_frames
from signlookup.tracking.tracklets import main_box, split_by_place
from signlookup_index.records import FILES, Encoding

ENTRY_POINTS = "signlookup.features"
_FRAMES, _MARGIN = 10 * FPS, 8
"""A long track is encoded so many frames at a time, with a margin of context on each side."""


@dataclass(frozen=True, eq=False)
class Excerpt:
    """An excerpt is a few seconds of one signer, which your own extractor is asked to encode.

    For a query it is asked twice, and the second excerpt is a `mirror` image.
    """

    track: Track
    video: Path
    mirror: bool = False

    @property
    def landmarks(self) -> np.ndarray:
        """Give the (frames, 75, 3) landmarks at 25 frames a second, as `export` writes them."""
        return mirrored(self.track.points) if self.mirror else self.track.points

    def pictures(self, size: int = 224, rate: float = FPS) -> np.ndarray:
        """Decode (N, size, size, 3) RGB bytes of the signer, at about `rate` pictures a second.

        They are spread evenly from the first frame to the last.
        """
        from signlookup.features.i3d.extractor import read_pictures  # It loads torch.

        last = len(self.track.points) - 1
        rows = np.linspace(0, last, int(np.ceil(last * rate / FPS)) + 1).round().astype(int)
        box, frames = main_box(self.track, self.video), self.track.first_frame + rows
        pictures = np.concatenate(list(read_pictures(self.video, box, frames, size)))
        return pictures[:, :, ::-1].copy() if self.mirror else pictures


class Plugin(Protocol):
    """A plugin is a user's extractor. It has a `name`, and gives `dim` numbers a row.

    It may also have a `version`, whose change makes an index encode its videos anew, and
    `needs_video = False` if it reads only landmarks.
    """

    name: str
    dim: int

    def encode(self, excerpt: Excerpt) -> Any:
        """Compute (rows, dim) features, spread evenly from the first frame to the last."""


@dataclass(frozen=True, eq=False)
class PluginExtractor:
    """This extractor runs a `plugin`. Without one, it has only the features that an index holds."""

    spec: ExtractorSpec
    dim: int
    needs_video: bool
    plugin: Plugin | None

    @classmethod
    def of(cls, plugin: Plugin, name: str | None = None) -> "PluginExtractor":
        """Check a user's object, and wrap it. `name` takes the place of its own."""
        name, dim = name or getattr(plugin, "name", None), getattr(plugin, "dim", None)
        usable = isinstance(name, str) and name and isinstance(dim, int) and dim > 1
        if isinstance(plugin, type) or not (usable and hasattr(plugin, "encode")):
            raise SignlookupError(
                "an extractor is an object with a name, a dim and encode(excerpt)"
            )
        assert name and dim
        if name.lower().partition(":")[0] in ("pose", "i3d", FILES):
            raise SignlookupError(f"the name {name!r} is taken; give your extractor another")
        spec = ExtractorSpec(name.lower(), str(getattr(plugin, "version", "")).replace("-", "_"))
        return cls(spec, dim, getattr(plugin, "needs_video", True), plugin)

    @classmethod
    def absent(cls, encoding: Encoding) -> "PluginExtractor":
        """Stand in for the plugin that made an index, and is not at hand."""
        return cls(
            ExtractorSpec(encoding.name, encoding.weights_hash), encoding.raw.dim, False, None
        )

    def required(self) -> Plugin:
        """Give the plugin, or raise an error that says how to provide it."""
        if self.plugin is None:
            raise SignlookupError(
                f"this needs the extractor {self.spec.name!r}, which made the index: install its"
                " package, or open the index in Python as Corpus(path, features=the_extractor)"
            )
        return self.plugin

    def encode(self, track: Track, video: Path) -> np.ndarray:
        """Give a track's (T, dim) features, which are zero where nobody signs."""
        if (stored := track.stored_features()) is not None:
            return stored
        features = np.zeros((len(track.points), self.dim), np.float16)
        active = signing_frames(normalise(track.points))
        for part in split_by_place(track, video):
            for start in range(part.first_frame, part.end_frame, _FRAMES):
                end = min(start + _FRAMES, part.end_frame)
                rows = slice(start - track.first_frame, end - track.first_frame)
                if active[rows].any():
                    cut = part.cut(start - _MARGIN, end + _MARGIN)
                    encoded = self._run(Excerpt(cut, video))
                    features[rows] = encoded[start - cut.first_frame : end - cut.first_frame]
        features[~active] = 0
        return features

    def example(self, track: Track, video: Path) -> Example:
        """Encode a sign and its mirror image. A sign of the corpus has only its stored features."""
        if (stored := track.stored_features()) is not None:
            return Example.of_frames(np.stack([stored] * 2))
        views = [self._run(Excerpt(track, video, mirror)) for mirror in (False, True)]
        return Example.of_frames(np.stack(views))

    def _run(self, excerpt: Excerpt) -> np.ndarray:
        """Have the plugin encode an excerpt, check its answer, and give a row for each frame."""
        answer, name = self.required().encode(excerpt), self.spec.name
        if hasattr(answer, "detach"):  # It is a torch tensor, on any device.
            answer = answer.detach().float().cpu().numpy()
        rows = np.asarray(answer, np.float32)
        if rows.ndim != 2 or rows.shape[1] != self.dim or not len(rows):
            raise SignlookupError(f"{name} gave the shape {rows.shape}, not (rows, {self.dim})")
        if not np.isfinite(rows).all():
            raise BadFileError(excerpt.video, f"{name} gave NaN or infinity for it")
        return interpolate_rows(rows, np.linspace(0, len(rows) - 1, len(excerpt.track.points)))


def installed_names() -> list[str]:
    """List the names of the extractors that installed packages add."""
    return sorted({point.name.lower() for point in entry_points(group=ENTRY_POINTS)})


def load(name: str) -> PluginExtractor | None:
    """Make the extractor that an installed package adds under this name, if one does."""
    for point in entry_points(group=ENTRY_POINTS):
        if point.name.lower() == name:
            try:
                plugin = point.load()()
            except Exception as error:
                raise SignlookupError(f"the extractor {name} did not load: {error}") from error
            return PluginExtractor.of(plugin, name)
    return None
