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
    """The extractor for a recipe such as `bsl1k`. Without `weights`, its published file is used.

    A model file from `signlookup train` brings the settings that it was trained with, for those
    that `settings` leaves out.
    """
    from signlookup.features.i3d.checkpoints import load_network, trained_settings
    from signlookup.features.i3d.extractor import I3DExtractor
    from signlookup.features.i3d.recipes import find_recipe, read_settings
    from signlookup.models.torch_files import choose_device

    # In this order, so that a mistake is refused before anything is downloaded.
    found, place = find_recipe(recipe), choose_device(device, large=True)
    chosen = read_settings(settings or {}, found, trained_settings(weights))
    return I3DExtractor(found, load_network(found, weights), chosen, place)
