"""This is the `train` command, with its advice on what to do with the new model."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from signlookup_cli import options
from signlookup_cli.console import out, say, showing_progress
from signlookup_cli.options import open_corpus
from signlookup_cli.tables import Output, show_table

if TYPE_CHECKING:
    from signlookup.training.finetune import TrainingResult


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
    tier: options.Tiers = None,
    task: Annotated[
        Literal["spotter", "segmenter", "tagger", "recogniser"],
        typer.Option(help="spotter is for `search`; the others are for `annotate`."),
    ] = "spotter",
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
        Literal["small", "paper"],
        typer.Option(help="paper is the paper's large Transformer, trained with SGD."),
    ] = "small",
    extractor_steps: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Stage one; 0 skips it. Default: by corpus size."),
    ] = None,
    transformer_steps: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Stage two; 0 skips it. Default: by corpus size."),
    ] = None,
    seed: Annotated[
        int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Of random choices.")
    ] = 0,
    format: Annotated[
        Literal["table", "csv", "tsv", "json"], typer.Option(help="How to print the figures.")
    ] = "table",
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
    device: options.Device = None,
) -> None:
    """Fit a model to your own glossed footage.

    It is compared with the model in use, which the index keeps until you pass the new one to
    `index --weights`.

    \b
    Examples:
      signlookup train
      signlookup train --annotations elan/ --dictionary dictionary/ --output mine.safetensors
      signlookup train --annotations elan/ --task segmenter
    """
    from signlookup.annotate.train import AnnotatorResult

    corpus = open_corpus(index, database, device)
    destination = Output(corpus, format, None, overwrite)
    with showing_progress() as progress:
        result = corpus.train(
            annotations, output, task=task, method=method, tiers=tier, dictionary=dictionary,
            verdicts=verdicts, test=test, preset=preset, extractor_steps=extractor_steps,
            transformer_steps=transformer_steps, seed=seed, overwrite=overwrite, progress=progress,
        )  # fmt: skip
    if isinstance(result, AnnotatorResult):
        say(result.summary)
        names = {"baseline": result.baseline}
    else:
        names = {"current": f"current ({result.before.scorer})"}
    if destination.on_screen:
        show_table(result.to_dataframe().rename(columns={"figure": "held out", **names}), digits=3)
    else:
        destination.write_report(result)
    if isinstance(result, AnnotatorResult):
        file = shlex.quote(str(result.model))
        say(f"wrote {result.model}; use it with: signlookup annotate --model {file}")
        return
    if destination.on_screen:
        after = result.after.figures()
        error = f"; standard error of mAP {after['se']:.3f}" if "se" in after else ""
        out.print(f"{after['queries']} queries for {after['glosses']} glosses{error}")
    _advise(result, result.model, index)


def _advise(result: "TrainingResult", output: Path, index: Path) -> None:
    """Say whether the new spotter is better, and how to use it."""
    new_features = bool(result.extractor and result.extractor.step)
    new_transformer = bool(result.transformer and result.transformer.step)
    if not (new_features or new_transformer):
        say(f"nothing beat the current model in validation, so {output} is a copy of it")
        return
    for name, outcome in (("extractor", result.extractor), ("Transformer", result.transformer)):
        if outcome and not outcome.step:
            say(f"the {name} stage did not help in validation, and was left out")
    if result.after.figures()["mAP"] < result.before.figures()["mAP"]:
        say("the new model did worse on the test signs than the current one")
    file = shlex.quote(str(output))
    chosen = "" if index == options.DEFAULT_INDEX else f" --index {shlex.quote(str(index))}"
    say(f"wrote {output}; use it with: signlookup index --weights {file}{chosen}")
    if not new_features:
        say(f"or try it first with: signlookup search QUERY --model {file}{chosen}")
