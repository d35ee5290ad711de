"""This module holds `Corpus.train`, which checks its arguments and chooses what to train."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from signlookup.api.dictionary import CorpusDictionary
from signlookup.core.errors import SignlookupError, check_at_least, check_choice
from signlookup.core.progress import OnProgress, silent
from signlookup.formats.files import Name, Names, Texts, as_list, as_paths
from signlookup.spotting.open_index import OpenIndex

if TYPE_CHECKING:
    from signlookup.annotate.train import AnnotatorResult
    from signlookup.training.comparison import TrainingResult

log = logging.getLogger(__name__)

_FILES = "annotations", "tiers"
_ARGUMENTS = {
    "spotter": (
        *_FILES, "skip", "dictionary", "verdicts", "links", "test", "preset", "extractor_steps",
        "transformer_steps", "heads", "layers", "scales", "batch_size", "dropout",
    ),
    "encoder": ("clips", "skip", "extractor_steps"),
    "segmenter": (*_FILES, "method"),
    "tagger": (*_FILES, "method"),
    "recogniser": (*_FILES, "method"),
}  # fmt: skip
"""This lists, for each task, the arguments that it takes and that some other task does not."""


def train(
    self: OpenIndex,
    annotations: Names | None = None,
    output: Name | None = None,
    *,
    task: Literal["spotter", "encoder", "segmenter", "tagger", "recogniser"] = "spotter",
    method: str | None = None,
    tiers: Texts | None = None,
    skip: Texts | None = None,
    dictionary: Name | None = None,
    clips: Name | None = None,
    verdicts: bool = False,
    links: float | None = None,
    test: Names | None = None,
    preset: Literal["small", "paper"] = "small",
    extractor_steps: int | None = None,
    transformer_steps: int | None = None,
    heads: int | None = None,
    layers: int | None = None,
    scales: Sequence[int] | None = None,
    batch_size: int | None = None,
    dropout: float = 0.0,
    seed: int = 0,
    overwrite: bool = False,
    progress: OnProgress = silent,
) -> "TrainingResult | AnnotatorResult":
    """Fit a model to glossed footage, write it, and compare it with the one in use.

    Args:
        annotations: The files or folders to learn from. The default is what is imported.
        output: The new model's file. The default is TASK.safetensors.
        task: A spotter is for `search`. An encoder is new pose features, which are learned from
            nothing on `clips`. The other models are for `annotate`.
        method: "blstm" or "bayes" for a tagger, and "cnn" or "cascade" for a recogniser.
        skip: Placeholders, which are neither learned nor searched for.
        dictionary: Clips to add to the dictionary first. A spotter learns from all of it.
        clips: A table or folder of labelled videos or .pose files, for an encoder.
        verdicts: Whether a spotter also learns from judged hits.
        links: A spotter also learns from the stored links that have this score or more.
        test: Annotations to test a spotter on. The default is a sixth of the rest.
        preset: "paper" trains the paper's large Transformer with SGD.
        extractor_steps: With `transformer_steps`, the lengths of the two stages. 0 skips one.
        heads: With `layers` and `scales`, the shape of a Transformer to train from nothing.
        scales: The strides at which the query is sampled, which are some of 1, 2, 4 and 8.
        batch_size: The number of windows in one step of the Transformer.
        dropout: The share that is dropped after each of the Transformer's sub-layers.

    Example:
        result = corpus.train(output="mine.safetensors")
    """
    check_choice(tuple(_ARGUMENTS), task=task)
    check_choice(("small", "paper"), preset=preset)
    check_at_least(0, extractor_steps=extractor_steps, transformer_steps=transformer_steps)
    _check_arguments(
        task, annotations=annotations or None, method=method, tiers=tiers or None,
        skip=skip or None, dictionary=dictionary, clips=clips, verdicts=verdicts or None,
        links=links, test=test or None, preset=None if preset == "small" else preset,
        extractor_steps=extractor_steps, transformer_steps=transformer_steps, heads=heads,
        layers=layers, scales=scales, batch_size=batch_size, dropout=dropout or None,
    )  # fmt: skip
    if tiers and not (annotations or test):
        raise SignlookupError("`tiers=` goes with the files to read it from")
    if links is not None and not 0 < links <= 1:
        raise SignlookupError(f"`links=` is a score above 0 and up to 1, not {links}")
    if task == "encoder" and (clips is None or extractor_steps == 0):
        raise SignlookupError("`task='encoder'` needs `clips=`, and at least one step")
    if task != "encoder" and not self.store.videos():
        raise SignlookupError(f"{self.path} holds no videos; run `corpus.add()` first")
    from signlookup.annotate.train import train_annotator
    from signlookup.features import pose
    from signlookup.training import finetune
    from signlookup.training.dataset import build_dataset
    from signlookup.training.new_encoder import train_new_encoder
    from signlookup.training.spottings import link_tokens

    paths, chosen, skipped = as_paths(annotations), as_list(tiers) or None, as_list(skip)
    (model,) = as_paths(output or f"{task}.safetensors")
    finetune.check_model_path(self, model, overwrite)
    if task == "encoder":
        current = own if isinstance(own := self.extractor, pose.PoseExtractor) else pose.load()
        return train_new_encoder(
            current, as_paths(clips)[0], skipped, model, steps=extractor_steps, seed=seed,
            device=self.device, overwrite=overwrite, progress=progress,
        )  # fmt: skip
    if task != "spotter":
        return train_annotator(self, paths, chosen, task, model, method, seed, overwrite)
    strides = None if scales is None else tuple(sorted(set(scales)))
    plan = finetune.TrainingPlan(
        extractor_steps, transformer_steps, preset == "paper", seed,
        heads, layers, strides, batch_size, dropout,
    )  # fmt: skip
    tokens = finetune.read_training_tokens(self, paths, as_paths(test), chosen, skipped, progress)
    spotted = [] if links is None else link_tokens(self, links)
    if dictionary:
        CorpusDictionary(self).add(dictionary, progress=progress)
    dataset = build_dataset(
        self, *tokens, verdicts=verdicts, links=spotted, skip=skipped, seed=seed
    )
    log.info("%s", dataset.split.description)
    if dataset.links:
        log.info("It also learns from %d links, which are never tested on.", len(dataset.links))
    return finetune.run_stages(self, dataset, model, plan, overwrite=overwrite, progress=progress)


def _check_arguments(task: str, **given: object) -> None:
    """Refuse an argument that is not None, and that this task would ignore."""
    for name, value in given.items():
        if value is not None and name not in _ARGUMENTS[task]:
            first, *others = (other for other, taken in _ARGUMENTS.items() if name in taken)
            tasks = " or ".join([f"`task='{first}'`", *others])
            raise SignlookupError(f"`{name}=` {'goes' if others else 'can only go'} with {tasks}")
