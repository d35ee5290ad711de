"""The paper's extractor: I3D features of the picture around a signer."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from signlookup.features.i3d.extractor import I3DExtractor


def load(
    recipe: str,
    *,
    weights: Path | None = None,
    settings: Mapping[str, int | float | str] | None = None,
    device: str | None = None,
) -> "I3DExtractor":
    """The extractor for a recipe such as `bsl1k`. Without `weights`, its published file is used."""
    from signlookup.features.i3d.recipes import find_recipe
    from signlookup.features.i3d.settings import read_settings

    # A mistyped name or setting is refused before torch is imported or anything is downloaded.
    found = find_recipe(recipe)
    chosen = read_settings(settings or {}, found)

    from signlookup.features.i3d.checkpoints import load_network
    from signlookup.features.i3d.extractor import I3DExtractor, choose_device

    place = choose_device(device)
    return I3DExtractor(found, load_network(found, weights), chosen, place)
