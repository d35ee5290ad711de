"""This module loads an extractor by its name."""

from collections.abc import Mapping
from pathlib import Path

from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.extractor import Extractor
from signlookup.features import files, plugin, pose
from signlookup.features.plugin import Plugin, PluginExtractor
from signlookup.weight_files import read_part
from signlookup_index.records import FILES, Encoding


def load_extractor(
    name: str | Plugin = "pose",
    *,
    weights: Path | None = None,
    settings: Mapping[str, int | float | str] | None = None,
    device: str | None = None,
    known: Encoding | None = None,
) -> Extractor:
    """Load `pose`, `i3d:RECIPE`, `files:DIR` or a plugin. Only I3D and files take `settings`.

    `known` is the encoding of an index that holds such features already.
    """
    kind, _, detail = name.partition(":") if isinstance(name, str) else ("", "", "")
    kind = kind.lower()
    if kind == "i3d":
        from signlookup.features import i3d  # Imported late, since it loads torch.

        return i3d.load(detail.lower(), weights=weights, settings=settings, device=device)
    if settings and kind != FILES:
        raise SignlookupError(f"{', '.join(settings)}: only I3D and files have such settings")
    if kind == "pose" and not detail:
        return pose.load(weights, device)
    extractor: Extractor
    if kind == FILES:
        if not (folder := detail or (known and known.folder)):
            raise SignlookupError("name the folder of the features, as in files:features/")
        dim = known.raw.dim if known else None
        extractor = files.load(Path(folder).expanduser().resolve(), settings or {}, dim)
    else:
        extractor = _load_plugin(name, known)
    if weights:
        _check_model(weights, extractor)
    return extractor


def _load_plugin(features: str | Plugin, known: Encoding | None) -> PluginExtractor:
    if not isinstance(features, str):
        return PluginExtractor.of(features)
    if extractor := plugin.load(features.lower()):
        return extractor
    if known:
        return PluginExtractor.absent(known)
    names = ", ".join(["pose", "i3d:RECIPE", *plugin.installed_names()])
    raise SignlookupError(f"unknown features {features!r}; use {names} or files:DIR")


def _check_model(weights: Path, extractor: Extractor) -> None:
    """Refuse a model file for an extractor that has no weights, unless its Transformer fits."""
    spotter, name = read_part(weights, "spotter"), extractor.spec.name
    if spotter is None or (spotter.config.get("features") or {}).get("name", name) != name:
        raise BadFileError(weights, f"holds no Transformer for {name} features")
