"""This module lists and names the methods that one evaluation compares.

A method is one scorer, with one model, on one index.
"""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import compress, product
from pathlib import Path

from signlookup.annotations.tokens import Token
from signlookup.core.errors import BadFileError
from signlookup.evaluation.reencoded import ReencodedIndex
from signlookup.formats.files import Name, as_paths
from signlookup.spotting.open_index import DEFAULT_WEIGHTS, OpenIndex
from signlookup.spotting.rank import Ranker
from signlookup.spotting.trained_spans import TrainedSpans

log = logging.getLogger(__name__)

CURRENT = "current"
"""This word names the model that an index uses now."""


@dataclass(frozen=True)
class Method:
    """A method is a `ranker` that scores the features of an `index`, with any `model` file."""

    name: str
    index: OpenIndex
    ranker: Ranker
    model: Path | None = None


def load_methods(
    indexes: Sequence[OpenIndex],
    models: Sequence[Name | None],
    scorers: Sequence[str | Ranker | None],
    stack: ExitStack,
) -> list[Method]:
    """Load each scorer with each model, on each index whose kind of features the model is for.

    A method's name has only the parts in which the methods differ. `stack` deletes any temporary
    features when it closes.
    """
    index_names = _distinct_names([index.path for index in indexes])
    model_names = _distinct_names([Path(model or CURRENT) for model in models], stems=True)
    loaded, fitting = [], set()
    refusals: dict[str, BadFileError] = {}
    for (index, index_name), (model, model_name) in product(
        zip(indexes, index_names, strict=True), zip(models, model_names, strict=True)
    ):
        try:
            view = _with_model(index, model, stack)
        except BadFileError as error:
            refusals.setdefault(model_name, error)
            continue
        fitting.add(model_name)
        file = index.weights if view is index else _model_file(model)
        for scorer in scorers:
            ranker = view.ranker(scorer)
            loaded.append(((index_name, model_name, ranker.name), view, ranker, file))
    for model_name in refusals.keys() - fitting:
        raise refusals[model_name]
    differ = [len(indexes) > 1, len(models) > 1, len({parts[2] for parts, *_ in loaded}) > 1]
    if not any(differ):
        differ[1 if models[0] else 2] = True
    return [
        Method(" ".join(compress(parts, differ)), view, ranker, file)
        for parts, view, ranker, file in loaded
    ]


def warn_of_trained_tokens(methods: Sequence[Method], tokens: Sequence[Token]) -> None:
    """Warn if the one model of some methods was trained on tokens that they are scored on."""
    trained = TrainedSpans(methods[0].model)
    if learned := sum(token in trained for token in tokens):
        log.warning(
            "%s: the model was trained on %d of the %d scored tokens, so its figures are too high; "
            "score it on other footage",
            ", ".join(method.name for method in methods), learned, len(tokens),
        )  # fmt: skip


def _model_file(model: Name | None) -> Path | None:
    return None if model == DEFAULT_WEIGHTS else as_paths(model)[0]


def _with_model(index: OpenIndex, model: Name | None, stack: ExitStack) -> OpenIndex:
    """Give the index as a model sees it. Refuse a model that is for other features."""
    if model in (None, CURRENT):
        return index
    view = stack.enter_context(ReencodedIndex(index, _model_file(model)))
    view.ranker()
    return view


def _distinct_names(paths: Sequence[Path], *, stems: bool = False) -> list[str]:
    """Name each path by its last part, or by as much of it as tells it from its namesakes."""
    names = [path.stem if stems else path.name for path in paths]
    counts = Counter(names)
    namesakes = [path.absolute() for path, n in zip(paths, names, strict=True) if counts[n] > 1]
    if len(set(namesakes)) < 2:
        return names
    common = os.path.commonpath(namesakes)
    return [
        name if counts[name] == 1 else path.absolute().relative_to(common).as_posix()
        for path, name in zip(paths, names, strict=True)
    ]
