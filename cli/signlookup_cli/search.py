"""`signlookup search`."""

import sys
from functools import partial
from os.path import isfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from signlookup import SignlookupError
from signlookup_cli import options
from signlookup_cli.console import say
from signlookup_cli.hit_format import (
    Format,
    choose_context,
    choose_format,
    cut_clips,
    warn_of_changes,
)
from signlookup_cli.progress import reencode

if TYPE_CHECKING:
    from signlookup import Hit

DEFAULT_TOP = 20


def search(
    running: typer.Context,
    queries: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[QUERY...]",
            help="A clip, a span (talk.mp4@1:02.5-1:03.1), a gloss, or several in quotes.",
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
    unglossed: options.Unglossed = False,
    form_only: options.FormOnly = False,
    top: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help=f"Hits per query. Default: {DEFAULT_TOP}."),
    ] = None,
    min_score: Annotated[
        float | None,
        typer.Option(min=0, max=1, metavar="P", help="Every hit that scores this much."),
    ] = None,
    within: options.Within = None,
    where: options.Where = None,
    format: Annotated[
        Format | None, typer.Option(help="Default: what --output ends in, or else table.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Write the hits here, not to stdout.")
    ] = None,
    add_to: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH...", help="Your ELAN files: write copies with the hits added."),
    ] = None,
    clips: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also cut each hit out as a small video.")
    ] = None,
    context: options.Context = None,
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
    """
    from signlookup.spotting.prefetch import prefetch_tracks

    # Before the imports below, which take longer than tracking a clip does.
    ahead = running.with_resource(prefetch_tracks(queries or (), starting=True))

    from signlookup import Corpus
    from signlookup.dictionary import Dictionary
    from signlookup.formats.hit_files import check_hit_files, write_hits
    from signlookup.formats.outputs import check_output_folder
    from signlookup.spotting.scope import conditions, select
    from signlookup_cli.hit_table import show_hits, warn_if_weak
    from signlookup_cli.index import add_footage

    queries, words = list(dict.fromkeys(queries or ())), word or []
    if not (queries or words):
        raise typer.BadParameter("give a clip, a span, a gloss or --word", param_hint="QUERY")
    format = choose_format(Format, format, output, add_to)
    asked, around = conditions(where), choose_context(context, clips)
    opened = Corpus(index, database=database, device=device)
    base = add_to or ()
    # A span's file is what stands before its "@". Path.is_file would raise for a long gloss.
    names = [name for query in queries for name in (query, query.rpartition("@")[0])]
    inputs = [Path(name) for name in (*names, model) if name and isfile(name)]  # noqa: PTH113
    check = partial(check_hit_files, base=base, overwrite=overwrite, inputs=inputs)
    if clips:
        check_output_folder(clips)
    if output:  # Now, since indexing takes long, and again once the videos are known.
        check(opened.store if opened.exists else None, [], format, output)
    failed = bool(corpus) and not add_footage(opened, corpus or [], upgrade=False)
    tracks = select(opened.store, within, asked).tracks
    if output:
        videos = {track.video.id: track.video for track in tracks}
        check(opened.store, list(videos.values()), format, output)
    reencode(opened)
    if words and queries and not opened.priors().imported.has("text"):
        say("--word changes nothing until there is text: `signlookup import` some subtitles")
    ranker = opened.ranker(scorer and scorer.value, model)
    if top is None and min_score is None:
        top = DEFAULT_TOP

    hits: list[Hit] = []
    answered = False
    for query in opened.queries(queries, ahead) if queries else [None]:
        if isinstance(query, SignlookupError):
            if len(queries) == 1:
                raise query
            say(f"skipping {query}")
            failed = True
            continue
        found = opened.search(
            query, top, words=words, unglossed=unglossed, form_only=form_only,
            min_score=min_score, within=within, where=asked, ranker=ranker,
        )  # fmt: skip
        if format is Format.table:
            show_hits(query.name if query else ", ".join(words), found, ranker if query else None)
        elif len(queries) == 1:
            warn_if_weak(found, ranker)
        hits += found
        answered = True
    if answered and format is not Format.table:
        place = output or sys.stdout
        ids = Dictionary(opened).vocabulary() if format is Format.eaf else None
        for path in write_hits(
            opened.store, hits, format.value, place, vocabulary=ids, base=base, overwrite=overwrite
        ):
            say(f"wrote {path}")
    if clips and hits:
        failed |= not cut_clips(opened, hits, clips, overwrite, inputs, around)
    else:
        warn_of_changes(opened, hits)
    if failed:
        raise typer.Exit(1)
