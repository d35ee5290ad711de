"""`signlookup train`."""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from signlookup import SignlookupError
from signlookup.core.progress import OnProgress
from signlookup_cli import options
from signlookup_cli.console import say
from signlookup_cli.evaluate import Format
from signlookup_cli.progress import showing_progress
from signlookup_cli.train_report import advise, show_annotator, show_result

if TYPE_CHECKING:
    from signlookup import Corpus


class Task(StrEnum):
    spotter = "spotter"
    segmenter = "segmenter"
    tagger = "tagger"
    recogniser = "recogniser"


class Preset(StrEnum):
    small = "small"
    paper = "paper"


def train(
    annotations: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH...",
            help="ELAN, CSV/TSV or SRT/VTT files, or folders. Default: the imported glosses.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The new model. Default: TASK.safetensors."),
    ] = None,
    overwrite: options.Overwrite = False,
    tier: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A gloss tier or a glob. Default: known by its name."),
    ] = None,
    task: Annotated[
        Task, typer.Option(help="spotter is for `search`; the others are for `annotate`.")
    ] = Task.spotter,
    method: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="tagger: blstm or bayes. recogniser: cnn or cascade."),
    ] = None,
    dictionary: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH", help="First add these clips to the index's dictionary, which is used."
        ),
    ] = None,
    verdicts: Annotated[
        bool, typer.Option("--verdicts", help="Also learn from the hits judged in `serve`.")
    ] = False,
    test: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH...", help="Annotations to test on. Default: a sixth of the rest."
        ),
    ] = None,
    preset: Annotated[
        Preset, typer.Option(help="paper is the paper's large Transformer, trained with SGD.")
    ] = Preset.small,
    extractor_steps: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Stage one; 0 skips it. Default: by corpus size."),
    ] = None,
    transformer_steps: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Stage two; 0 skips it. Default: by corpus size."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N")] = 0,
    format: Format = Format.table,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
    device: options.Device = None,
) -> None:
    """Fit a model to your own glossed footage, and compare it with the one in use.

    The index keeps its model until you pass the new one to `index --weights`.

    \b
    Examples:
      signlookup train
      signlookup train --annotations elan/ --dictionary dictionary/ --output mine.safetensors
      signlookup train --annotations elan/ --task segmenter
    """
    from signlookup import Corpus

    for_spotter = dictionary or verdicts or test or preset is Preset.paper
    if task is Task.spotter and method:
        raise SignlookupError("--method goes with --task tagger or recogniser")
    if task is not Task.spotter and (for_spotter or {extractor_steps, transformer_steps} != {None}):
        raise SignlookupError(
            "--dictionary, --verdicts, --test, --preset and the steps go with --task spotter"
        )
    paths = annotations or []
    if tier and not (paths or test):
        raise SignlookupError("--tier goes with the files to read it from")
    corpus = Corpus(index, database=database, device=device)
    if not corpus.store.videos():
        raise SignlookupError(f"{index} holds no videos; run `signlookup index` first")

    from signlookup.evaluation.reference import read_reference
    from signlookup.training import dataset, finetune
    from signlookup.training.dataset import imported_tokens

    output = output or Path(f"{task}.safetensors")
    finetune.check_model_path(corpus, output, overwrite)
    if task is not Task.spotter:
        _train_annotator(corpus, paths, tier, task, method, output, overwrite, seed, format)
        return
    plan = finetune.TrainingPlan(extractor_steps, transformer_steps, preset is Preset.paper, seed)
    with showing_progress() as progress:
        corpus.reencode(progress)
        tokens = (
            read_reference(corpus, paths, tiers=tier)[0] if paths else imported_tokens(corpus.store)
        )
        tested = read_reference(corpus, test, tiers=tier)[0] if test else []
        if dictionary:
            _add_dictionary(corpus, dictionary, progress)
        gathered = dataset.gather(corpus, tokens, tested, verdicts=verdicts, seed=seed)
        say(gathered.split.description)
        result = finetune.train(
            corpus, gathered, output, plan, overwrite=overwrite, progress=progress, tell=say
        )
    show_result(result, format is Format.json)
    advise(result, output, index)


def _add_dictionary(corpus: "Corpus", path: Path, progress: OnProgress) -> None:
    from signlookup.dictionary.clips import add_clips
    from signlookup.dictionary.sources import read_dictionary

    add_clips(
        corpus,
        read_dictionary(path),
        progress=progress,
        on_skip=lambda error: say(f"skipping {error}"),
    )


def _train_annotator(
    corpus: "Corpus",
    paths: list[Path],
    tiers: list[str] | None,
    task: Task,
    method: str | None,
    output: Path,
    overwrite: bool,
    seed: int,
    format: Format,
) -> None:
    from signlookup.annotate.train import train_annotator
    from signlookup.formats.annotations import read_annotations
    from signlookup.training.dataset import imported_tokens, pinned

    unnamed = task is Task.segmenter
    if paths:
        annotations = read_annotations(paths, tiers=tiers, keep_empty=unnamed)
    else:
        annotations = list(map(pinned, imported_tokens(corpus.store, placeholders=unnamed)))
    report = train_annotator(
        corpus,
        annotations,
        task.value,
        output,
        method=method,
        seed=seed,
        overwrite=overwrite,
        tell=say,
    )
    say(report.summary)
    show_annotator(report, format is Format.json)
    say(f"wrote {output}; use it with: signlookup annotate --model {shlex.quote(str(output))}")
