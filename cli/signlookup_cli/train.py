"""This is the `train` command, with its advice on what to do with the new model."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from signlookup import SignlookupError
from signlookup_cli import options
from signlookup_cli.console import out, say, showing_progress
from signlookup_cli.options import open_corpus
from signlookup_cli.tables import Output, show_table

if TYPE_CHECKING:
    from signlookup.training.comparison import TrainingResult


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
    skip: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="A placeholder, which is neither learned nor sought."),
    ] = None,
    task: Annotated[
        Literal["spotter", "encoder", "segmenter", "tagger", "recogniser"],
        typer.Option(help="spotter and encoder are for `search`; the others are for `annotate`."),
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
    clips: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="For an encoder: a table or folder of labelled videos or .pose files.",
        ),
    ] = None,
    verdicts: Annotated[
        bool, typer.Option("--verdicts", help="Also learn from the hits judged in `serve`.")
    ] = False,
    links: Annotated[
        float | None,
        typer.Option(metavar="P", help="Also learn from the stored links that score this much."),
    ] = None,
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
    heads: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Of a new Transformer. Default: 2, or 4 for paper."),
    ] = None,
    layers: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Of a new Transformer. Default: 2, or 8 for paper."),
    ] = None,
    scales: Annotated[
        str | None,
        typer.Option(metavar="N,N", help="Strides of a new Transformer's query. Default: 1,2,4,8."),
    ] = None,
    batch_size: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Windows in a step of stage two. Default: 96, or 8 for paper."
        ),
    ] = None,
    dropout: Annotated[
        float, typer.Option(metavar="P", help="Dropout in the Transformer's layers.")
    ] = 0.0,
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

    A paired test says whether it is better than the model in use, which the index keeps until you
    pass the new one to `index --weights`.

    \b
    Examples:
      signlookup train
      signlookup train --annotations elan/ --dictionary dictionary/ --output mine.safetensors
      signlookup train --preset paper --heads 8 --layers 4 --scales 1,2
      signlookup train --task encoder --clips clips.csv
      signlookup train --annotations elan/ --task segmenter
    """
    from signlookup.annotate.train import AnnotatorResult

    corpus = open_corpus(index, database, device)
    destination = Output(corpus, format, None, overwrite)
    with showing_progress() as progress:
        result = corpus.train(
            annotations, output, task=task, method=method, tiers=tier, skip=skip,
            dictionary=dictionary, clips=clips, verdicts=verdicts, links=links, test=test,
            preset=preset, extractor_steps=extractor_steps, transformer_steps=transformer_steps,
            heads=heads, layers=layers, scales=_strides(scales), batch_size=batch_size,
            dropout=dropout, seed=seed, overwrite=overwrite, progress=progress,
        )  # fmt: skip
    if isinstance(result, AnnotatorResult):
        say(result.summary)
        names = {"baseline": result.baseline}
    else:
        names = {"current": f"current ({result.before.scorer})"}
    if destination.on_screen:
        table = result.to_dataframe().iloc[:, :3]
        show_table(table.rename(columns={"figure": "held out", **names}), digits=3)
    else:
        destination.write_report(result)
    if isinstance(result, AnnotatorResult):
        file = shlex.quote(str(result.model))
        say(f"wrote {result.model}; use it with: signlookup annotate --model {file}")
        return
    if destination.on_screen:
        _show_differences(result)
    _advise(result, index)


def _strides(text: str | None) -> list[int] | None:
    """Read the value of --scales."""
    try:
        return None if text is None else [int(word) for word in text.replace(",", " ").split()]
    except ValueError:
        raise SignlookupError(f"--scales {text}: give some of 1,2,4,8") from None


def _show_differences(result: "TrainingResult") -> None:
    """Show each paired difference, and whether it is more than chance."""
    out.print()
    out.print(f"Trained less current, paired over {result.after.figures()['glosses']} glosses:")
    for name, found in result.differences.items():
        if found.se is None:
            out.print(f"  {name}: {found.value:+.3f}, with too few glosses to judge it")
        else:
            reading = ("a clear loss", "may be chance", "a clear gain")[found.sign + 1]
            out.print(f"  {name}: {found.value:+.3f} ± {found.se:.3f}, {reading}")


def _advise(result: "TrainingResult", index: Path) -> None:
    """Say whether the new model is better and, if it is, how to use it."""
    stages = {"extractor": result.extractor, "Transformer": result.transformer}
    useless = [name for name, outcome in stages.items() if outcome and not outcome.step]
    if useless and len(useless) == sum(map(bool, stages.values())):
        say(f"no gain: nothing beat the current model in validation, so {result.model} is a copy")
        return
    for name in useless:
        say(f"the {name} stage did not help in validation, and was left out")
    say(f"wrote {result.model}")
    chosen = "" if index == options.DEFAULT_INDEX else f" --index {shlex.quote(str(index))}"
    use = f"signlookup index --weights {shlex.quote(str(result.model))}{chosen}"
    margin = result.differences["mAP"].margin
    unseen = f"; this test cannot show a gain of less than {margin:.2f} mAP" if margin else ""
    advice = {
        "better": f"it is better than the current model; use it with: {use}",
        "better by clip": "it is better for searches with a clip, but shows no gain for searches "
        f"by gloss; if you search with clips, use it with: {use}",
        "mixed": "it gains in one figure and loses in another; keep the current model unless "
        "you need that gain",
        "no gain": f"no gain is shown, so keep the current model{unseen}",
        "worse": "it is worse than the current model, so keep the current one",
    }
    say(advice[result.conclusion])
    if result.conclusion == "better" and not any(stages.values()):
        say(
            "DTW compared the two encoders. The new one has no Transformer: in an index that uses "
            f"it, train one with: signlookup train --extractor-steps 0{chosen}"
        )
