"""The trained models by task and method, and their files, which hold only numbers and labels."""

from pathlib import Path
from typing import cast

import numpy as np

from signlookup.annotate import descriptors
from signlookup.annotate.bayes import BayesTagger
from signlookup.annotate.cascade import CascadeRecogniser
from signlookup.annotate.networks import BlstmTagger, CnnRecogniser
from signlookup.annotate.segmenter import Segmenter
from signlookup.annotate.stretches import Labelled, Stretch
from signlookup.core.errors import BadFileError
from signlookup.core.tracks import POINTS
from signlookup.weight_files import ModelPart, read_part, write_parts

Labeller = BlstmTagger | BayesTagger | CnnRecogniser | CascadeRecogniser
Model = Segmenter | Labeller

METHODS: dict[str, dict[str, type[Model]]] = {
    "segmenter": {"forest": Segmenter},
    "tagger": {"blstm": BlstmTagger, "bayes": BayesTagger},
    "recogniser": {"cnn": CnnRecogniser, "cascade": CascadeRecogniser},
}
"""The first of each task is its default."""

SHIPPED_SEGMENTER = Path(__file__).parent / "segmenter.safetensors"

PART = "annotator"
_KINDS = {name: kind for methods in METHODS.values() for name, kind in methods.items()}


def save_model(path: Path, model: Model, **provenance: object) -> None:
    method = next(name for name, kind in _KINDS.items() if isinstance(model, kind))
    part = model.part()
    config = {**part.config, "method": method, "descriptors": descriptors.VERSION}
    write_parts(path, {PART: ModelPart(part.tensors, config)}, **provenance)


def load_model(path: Path) -> Model:
    part = read_part(path, PART)
    if part is None:
        raise BadFileError(path, "is a model for search, not a segmenter, tagger or recogniser")
    try:
        if part.config["descriptors"] > descriptors.VERSION or part.config["method"] not in _KINDS:
            raise BadFileError(path, "written by a newer signlookup; upgrade to use it")
        model = _KINDS[part.config["method"]].restore(part, path)
        _try_out(model)
    except (LookupError, TypeError, ValueError, RuntimeError):
        raise BadFileError(path, "is damaged: its parts do not fit together") from None
    return model


def shipped_segmenter() -> Segmenter:
    return cast(Segmenter, load_model(SHIPPED_SEGMENTER))


def _try_out(model: Model) -> None:
    """A file that cannot be applied should fail now, not after an hour of tracking."""
    nobody = Stretch.of(np.full((8, POINTS, 3), np.nan))
    if isinstance(model, Segmenter):
        model.segment(nobody)
    else:
        model.label(nobody, [Labelled(0, 8)])
