"""These commands find signs: `search` for some queries, `link` for all, and `serve` on a page."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from signlookup import SignlookupError
from signlookup_cli import options
from signlookup_cli.console import out, say, several, show_lines, showing_progress
from signlookup_cli.hits import HitOutput, show_hits, weakness
from signlookup_cli.index import add_footage
from signlookup_cli.options import open_corpus
from signlookup_cli.tables import show_table

if TYPE_CHECKING:
    from signlookup import Links

_LISTED_GLOSSES = 10

_TrainingSet = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="Also write a manifest and a class list, with splits by signer."
    ),
]


def search(
    running: typer.Context,
    queries: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[QUERY...]",
            help="A clip, a span (talk.mp4@1:02.5-1:03.1), a gloss, a sense, or several "
            "glosses in quotes.",
        ),
    ] = None,
    word: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TEXT",
            help="A word that the imported text may have where the sign is. With no query, find "
            "the sign that goes with it. May be repeated.",
        ),
    ] = None,
    entries: options.Entries = None,
    unglossed: options.Unglossed = False,
    form_only: options.FormOnly = False,
    top: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Hits per query. Default: 20."),
    ] = None,
    min_score: Annotated[
        float | None,
        typer.Option(min=0, max=1, metavar="P", help="Every hit that scores this much."),
    ] = None,
    within: options.Within = None,
    where: options.Where = None,
    format: options.HitFormat = None,
    output: options.Output = None,
    add_to: options.AddTo = None,
    clips: options.Clips = None,
    context: options.Context = None,
    training_set: _TrainingSet = None,
    overwrite: options.Overwrite = False,
    corpus: Annotated[
        list[Path] | None, typer.Option(metavar="PATH...", help="First index what is new here.")
    ] = None,
    scorer: options.Scorer = None,
    model: options.Model = None,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
    device: options.Device = None,
) -> None:
    """Find where a sign is made in the indexed videos.

    \b
    Examples:
      signlookup search house.mp4 --corpus videos
      signlookup search talk.mp4@1:02.5-1:03.1 --where region=north
      signlookup search house.mp4 --word house --unglossed
      signlookup search HOUSE TREE --min-score 0.5 --output hits.csv
      signlookup search --entries handshape=B --top 5
    """
    from signlookup.spotting.prefetch import prefetch_tracks

    if not (queries or word or entries):
        raise typer.BadParameter(
            "give a clip, a span, a gloss, --word or --entries", param_hint="QUERY"
        )
    # This starts before the library is imported, which takes longer than tracking a clip does.
    running.with_resource(prefetch_tracks(queries or (), starting=True))
    from signlookup.spotting.scope import parse_conditions

    opened, asked = open_corpus(index, database, device), parse_conditions(where)
    output_for = partial(
        HitOutput, opened, format, output, overwrite,
        add_to=add_to, clips=clips, context=context, training_set=training_set, inputs=model,
    )  # fmt: skip
    if corpus:
        output_for(videos=False)  # A mistake is reported before the indexing.
    all_added = not corpus or add_footage(opened, corpus, upgrade=False)
    destination = output_for(within=within, where=asked)
    with showing_progress() as progress:
        hits = opened.search(
            queries, top or "auto", min_score=min_score, words=word, unglossed=unglossed,
            form_only=form_only, within=within, where=asked, scorer=scorer, model=model,
            entries=entries, progress=progress,
        )  # fmt: skip
    try:
        all_cut = destination.write_clips(hits)
    finally:  # The hits are not lost if a clip fails.
        if destination.on_screen:
            for query in hits.queries:
                show_hits(query, [hit for hit in hits if hit.query == query], hits.threshold)
        elif hits.queries:
            if len(hits.queries) == 1 and (note := weakness(hits, hits.threshold)):
                say(note)
            destination.write_hits(hits)
    if not (all_cut and all_added) or hits.skipped:
        raise typer.Exit(1)


def link(
    min_score: Annotated[
        float | None,
        typer.Option(min=0.01, max=1, metavar="P", help="Default: the model's own threshold."),
    ] = None,
    per_gloss: Annotated[
        bool, typer.Option("--per-gloss", help="Give a row for each entry, not for each link.")
    ] = False,
    format: options.HitFormat = None,
    output: options.Output = None,
    add_to: options.AddTo = None,
    clips: options.Clips = None,
    context: options.Context = None,
    training_set: _TrainingSet = None,
    overwrite: options.Overwrite = False,
    entries: options.Entries = None,
    within: options.Within = None,
    where: options.Where = None,
    unglossed: options.Unglossed = False,
    form_only: options.FormOnly = False,
    model: options.Model = None,
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Link every entry again, changed or not.")
    ] = False,
    workers: options.Workers = None,
    ray: options.Ray = None,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
    device: options.Device = None,
) -> None:
    """Spot the whole dictionary in the whole corpus.

    Only what is new since last time is done. --entries, --in and --where choose which links are
    listed.

    \b
    Examples:
      signlookup link
      signlookup link --output links.csv
      signlookup link --per-gloss --entries handshape=B
      signlookup link --add-to annotations/ --output linked/
      signlookup link --min-score 0.5 --training-set set/ --clips set/clips/
    """
    if per_gloss and (add_to or format in ("eaf", "vtt")):
        raise SignlookupError("--per-gloss gives a table, so it takes no ELAN files or subtitles")
    corpus = open_corpus(index, database, device)
    destination = HitOutput(
        corpus, format, output, overwrite, add_to=add_to, clips=clips, context=context,
        training_set=training_set, inputs=model, within=within, where=where,
    )  # fmt: skip
    with showing_progress() as progress:
        links = corpus.link(
            min_score=min_score, unglossed=unglossed, form_only=form_only, within=within,
            where=where, entries=entries, model=model, from_scratch=from_scratch, workers=workers,
            ray=ray, progress=progress,
        )  # fmt: skip
    searched = several(links.searched, "entry", "entries")
    say(f"{searched} searched; {several(len(links), 'link')} from score {links.min_score:g} up")
    try:
        all_cut = destination.write_clips(links)
    finally:  # The links are not lost if a clip fails.
        if per_gloss:
            destination.write(links.by_gloss())
        elif destination.on_screen:
            _show_summary(links)
        else:
            destination.write_hits(links)
    if not all_cut or links.failed:
        raise typer.Exit(1)


def _show_summary(links: "Links") -> None:
    """Show the glosses with the most links, count the others, and say what to do next."""
    table = links.by_gloss()
    found = table[table.links > 0].drop(columns="note")
    if len(found):
        show_table(found[:_LISTED_GLOSSES])
        out.print()
    entries = several(len(table), "entry", "entries")
    lines = [f"There are links for {len(found):,} of {entries}. --per-gloss lists every entry."]
    if glossed := sum(bool(link.glossed) for link in links):
        lines.append(
            f"{glossed:,} of the links are on glossed signs. --unglossed leaves those out."
        )
    if len(found):
        lines.append("Next, check them with `signlookup serve`, or write them with --output.")
    else:
        lines.append("Next, try a lower --min-score, or add examples to the dictionary.")
    show_lines(lines)


def serve(
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", help="Default: 8765, or any if that is taken."),
    ] = None,
    annotator: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Whose verdicts these are. Default: your login name."),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
    device: options.Device = None,
) -> None:
    """Search, watch and judge hits in a browser.

    Only this computer can open the page.

    \b
    Example:
      signlookup serve --annotator AB
    """
    with showing_progress() as progress:
        corpus = open_corpus(index, database, device)
        corpus.prepare(progress)
    corpus.serve(port=port, annotator=annotator, browser=browser)
