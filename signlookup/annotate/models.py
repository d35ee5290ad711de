"""This module lists the annotation models by task and method, and saves and loads them.

Their files hold only numbers and labels. Each model's class has `fit` to train it, `part` to give
what its file stores, and `restore` to rebuild it from that.
"""

from pathlib import Path

import numpy as np

from signlookup.annotate import descriptors
from signlookup.annotate.bayes import BayesTagger
from signlookup.annotate.cascade import CascadeRecogniser
from signlookup.annotate.networks import BlstmTagger, CnnRecogniser
from signlookup.annotate.segmenter import PART, Segmenter
from signlookup.annotate.stretches import LabelledSpan, Stretch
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
"""This maps each task to its methods. The first is the task's default."""

_KINDS = {name: kind for methods in METHODS.values() for name, kind in methods.items()}


def save_model(path: Path, model: Model, **provenance: object) -> None:
    """Write a model to a safetensors file, with a record of what made it."""
    method = next(name for name, kind in _KINDS.items() if isinstance(model, kind))
    part = model.part()
    config = {**part.config, "method": method, "descriptors": descriptors.VERSION}
    write_parts(path, {PART: ModelPart(part.tensors, config)}, **provenance)


def load_model(path: Path) -> Model:
    """Read a segmenter, tagger or recogniser. Raise `BadFileError` for any other file."""
    part = read_part(path, PART)
    if part is None:
        raise BadFileError(path, "is a model for search, not a segmenter, tagger or recogniser")
    try:
        if part.config["descriptors"] > descriptors.VERSION or part.config["method"] not in _KINDS:
            raise BadFileError(path, "written by a newer signlookup; upgrade to use it")
        model = _KINDS[part.config["method"]].restore(part, path)
        _check_usable(model)
    except (LookupError, TypeError, ValueError, RuntimeError):
        raise BadFileError(path, "is damaged: its parts do not fit together") from None
    return model


def _check_usable(model: Model) -> None:
    """Apply a model once, so that a damaged one fails now and not after an hour of tracking."""
    nobody = Stretch.of(np.full((8, POINTS, 3), np.nan))
    if isinstance(model, Segmenter):
        model.segment(nobody)
    else:
        model.label(nobody, [LabelledSpan(0, 8)])
