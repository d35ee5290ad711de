"""`signlookup evaluate`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from signlookup import SignlookupError
from signlookup_cli import options
from signlookup_cli.progress import reencode, showing_progress


class Format(StrEnum):
    table = "table"
    json = "json"


def evaluate(
    annotations: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH...",
            help="Annotation files or folders of them. Default: the imported glosses.",
        ),
    ] = None,
    queries: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="A dictionary, or a table of query and gloss. Default: one annotation per gloss.",
        ),
    ] = None,
    tier: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A gloss tier or a glob. Default: known by its name."),
    ] = None,
    region_tier: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A tier that marks the fully glossed stretches."),
    ] = None,
    sample: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only N of the glosses, to save time.")
    ] = None,
    min_score: Annotated[
        float | None,
        typer.Option(min=0, max=1, metavar="P", help="What counts as found, for Acc and F1."),
    ] = None,
    hits: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE...", help="Score these tables of hits in place of searching."),
    ] = None,
    per_gloss: Annotated[
        bool, typer.Option("--per-gloss", help="A row for each gloss. JSON always has them.")
    ] = False,
    form_only: options.FormOnly = False,
    format: Format = Format.table,
    scorer: options.Scorer = None,
    model: options.Model = None,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
    device: options.Device = None,
) -> None:
    """Measure how well search finds the signs that you have glossed.

    Also gives the precision of the hits judged in `serve`, which needs no annotations.

    \b
    Examples:
      signlookup evaluate --annotations elan/ --queries dictionary/
      signlookup evaluate --annotations a.eaf b.eaf --tier 'Gloss*' --format json
    """
    from signlookup import Corpus, evaluation
    from signlookup.evaluation import queries as probes
    from signlookup.evaluation import reference, run, saved_hits
    from signlookup.evaluation.run import informer
    from signlookup_cli.evaluation_table import show_figures

    if (tier or region_tier) and not annotations:
        raise SignlookupError("--tier and --region-tier go with --annotations")
    if hits and (scorer or model or min_score is not None or not queries):
        raise SignlookupError(
            "--hits needs --queries, and takes no --scorer, --model or --min-score"
        )
    corpus = Corpus(index, database=database, device=device)
    verdicts = reference.verdict_precision(corpus)
    figures: dict[str, Any] = {}
    if annotations or corpus.priors().imported.is_glossed_in_full:
        if not corpus.store.videos():
            raise SignlookupError(f"{index} holds no videos; run `signlookup index` first")
        paths = annotations or []
        reencode(corpus)
        ranker = None if hits else corpus.ranker(scorer and scorer.value, model)
        tokens, regions = reference.read_reference(
            corpus, paths, tiers=tier, region_tiers=region_tier
        )
        if queries:
            asked = probes.read_queries(corpus, queries, tokens)
        elif not (asked := probes.token_queries(corpus, tokens)):
            raise SignlookupError("no gloss occurs twice; give a dictionary with --queries")
        chosen = reference.sample_glosses(asked, tokens, sample) if sample else asked
        if ranker is None:
            found = saved_hits.read_hits(corpus.store, hits or [], asked, tokens)
            report = run.evaluate_hits(tokens, {p: found[p] for p in chosen}, regions=regions)
        else:
            with showing_progress(resumable=False) as progress:
                with_priors = None if form_only else informer(corpus, tokens, regions, progress)
                report = evaluation.evaluate(
                    tokens, chosen, ranker, corpus.store.features,
                    regions=regions, threshold=min_score, with_priors=with_priors,
                    progress=progress,
                )  # fmt: skip
        figures = report.as_dict()
    elif queries or not verdicts:
        raise SignlookupError(
            "give --annotations, import some, or judge some hits in `signlookup serve` first"
        )
    if verdicts:
        figures["verdicts"] = verdicts
    if format is Format.json:
        print(json.dumps(figures, indent=2))
    else:
        show_figures(figures, per_gloss)
