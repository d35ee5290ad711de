"""This module loads an extractor by its name."""

from collections.abc import Mapping
from pathlib import Path

from signlookup.core.errors import SignlookupError
from signlookup.core.extractor import Extractor
from signlookup.features import pose


def load_extractor(
    name: str = "pose",
    *,
    weights: Path | None = None,
    settings: Mapping[str, int | float | str] | None = None,
    device: str | None = None,
) -> Extractor:
    """Load the extractor called `pose` or `i3d:RECIPE`. Only I3D takes `settings`."""
    kind, _, recipe = name.lower().partition(":")
    if kind == "i3d":
        from signlookup.features import i3d  # Imported late, since it loads torch.

        return i3d.load(recipe, weights=weights, settings=settings, device=device)
    if kind != "pose" or recipe:
        raise SignlookupError(f"unknown features {name!r}; use pose or i3d:RECIPE")
    if settings:
        raise SignlookupError(f"{', '.join(settings)}: only the I3D extractor has such settings")
    return pose.load(weights, device)
