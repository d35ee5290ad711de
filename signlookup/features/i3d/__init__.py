"""This package holds the paper's extractor, which computes I3D features of a signer's picture."""

from collections.abc import Mapping
from pathlib import Path

from signlookup.features.i3d.checkpoints import load_network, recipe_of, trained_settings
from signlookup.features.i3d.extractor import I3DExtractor
from signlookup.features.i3d.recipes import DEFAULT_RECIPE, find_recipe, read_settings
from signlookup.models.torch_files import choose_device


def load(
    recipe: str = "",
    *,
    weights: Path | None = None,
    settings: Mapping[str, int | float | str] | None = None,
    device: str | None = None,
) -> I3DExtractor:
    """Load the extractor for a recipe such as `bsl1k`, from `weights` or else the published file.

    Without a recipe, the layout of `weights` chooses one, and without weights it is `bsl1k`.
    A model file from `signlookup train` brings the settings that it was trained with, for those
    that `settings` leaves out.
    """
    # In this order, so that a mistake is refused before anything is downloaded.
    found = recipe_of(weights) if weights and not recipe else find_recipe(recipe or DEFAULT_RECIPE)
    torch_device = choose_device(device, large=True)
    checked = read_settings(settings or {}, found, trained_settings(weights))
    return I3DExtractor(found, load_network(found, weights), checked, torch_device)
