"""This module holds `Corpus.train`, which checks its arguments and chooses what to train."""

from typing import TYPE_CHECKING, Literal

from signlookup.api.dictionary import CorpusDictionary
from signlookup.core.errors import SignlookupError, check_at_least, check_choice
from signlookup.core.progress import OnProgress, silent
from signlookup.formats.files import Name, Names, Texts, as_list, as_paths
from signlookup.spotting.open_index import OpenIndex

if TYPE_CHECKING:
    from signlookup.annotate.train import AnnotatorResult
    from signlookup.training.finetune import TrainingResult


def train(
    self: OpenIndex,
    annotations: Names | None = None,
    output: Name | None = None,
    *,
    task: Literal["spotter", "segmenter", "tagger", "recogniser"] = "spotter",
    method: str | None = None,
    tiers: Texts | None = None,
    dictionary: Name | None = None,
    verdicts: bool = False,
    test: Names | None = None,
    preset: Literal["small", "paper"] = "small",
    extractor_steps: int | None = None,
    transformer_steps: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: OnProgress = silent,
) -> "TrainingResult | AnnotatorResult":
    """Fit a model to glossed footage, write it, and compare it with the one in use.

    Args:
        annotations: The files or folders to learn from. The default is what is imported.
        output: The new model's file. The default is TASK.safetensors.
        task: A spotter is for `search`, and the other models are for `annotate`.
        method: "blstm" or "bayes" for a tagger, and "cnn" or "cascade" for a recogniser.
        dictionary: Clips to add to the dictionary first. A spotter learns from all of it.
        verdicts: Whether a spotter also learns from judged hits.
        test: Annotations to test a spotter on. The default is a sixth of the rest.
        preset: "paper" trains the paper's large Transformer with SGD.
        extractor_steps: With `transformer_steps`, the lengths of the two stages. 0 skips one.

    Example:
        result = corpus.train(output="mine.safetensors")
    """
    steps = {extractor_steps, transformer_steps} != {None}
    if task == "spotter" and method:
        raise SignlookupError("`method=` goes with `task='tagger'` or recogniser")
    if task != "spotter" and (dictionary or verdicts or test or preset != "small" or steps):
        listed = "`dictionary=`, `verdicts=`, `test=`, `preset=` and the steps"
        raise SignlookupError(f"{listed} go with `task='spotter'`")
    check_choice(("small", "paper"), preset=preset)
    check_at_least(0, extractor_steps=extractor_steps, transformer_steps=transformer_steps)
    if tiers and not (annotations or test):
        raise SignlookupError("`tiers=` goes with the files to read it from")
    if not self.store.videos():
        raise SignlookupError(f"{self.path} holds no videos; run `corpus.add()` first")
    from signlookup.annotate.train import train_annotator
    from signlookup.training.finetune import (
        TrainingPlan,
        check_model_path,
        read_training_tokens,
        train_spotter,
    )

    paths, chosen = as_paths(annotations), as_list(tiers) or None
    (model,) = as_paths(output or f"{task}.safetensors")
    check_model_path(self, model, overwrite)
    if task != "spotter":
        return train_annotator(self, paths, chosen, task, model, method, seed, overwrite)
    tokens = read_training_tokens(self, paths, as_paths(test), chosen, progress)
    if dictionary:
        CorpusDictionary(self).add(dictionary, progress=progress)
    plan = TrainingPlan(extractor_steps, transformer_steps, preset == "paper", seed)
    return train_spotter(self, *tokens, verdicts, model, plan, overwrite, progress)
