"""`signlookup link`."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from signlookup_cli import options
from signlookup_cli.console import out, say
from signlookup_cli.hit_format import (
    Format,
    choose_context,
    choose_format,
    cut_clips,
    warn_of_changes,
)
from signlookup_cli.listing import Listing, show_rows
from signlookup_cli.progress import reencode, several, showing_progress

if TYPE_CHECKING:
    from signlookup import Hit


def link(
    min_score: Annotated[
        float | None,
        typer.Option(min=0.01, max=1, metavar="P", help="Default: the model's own threshold."),
    ] = None,
    format: Annotated[
        Format | None,
        typer.Option(help="Default: what --output ends in, or else a table of links per gloss."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Write the links here, not to stdout.")
    ] = None,
    add_to: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH...", help="Your ELAN files: write copies with the links added."),
    ] = None,
    clips: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also cut each link out as a small video.")
    ] = None,
    context: options.Context = None,
    overwrite: options.Overwrite = False,
    within: options.Within = None,
    where: options.Where = None,
    unglossed: options.Unglossed = False,
    form_only: options.FormOnly = False,
    model: options.Model = None,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
    device: options.Device = None,
) -> None:
    """Spot the whole dictionary in the whole corpus. Only what is new since last time is done.

    --in and --where choose which links are listed.

    \b
    Examples:
      signlookup link
      signlookup link --output links.csv
      signlookup link --add-to annotations/ --output linked/
    """
    from signlookup import Corpus, linking
    from signlookup.dictionary import Dictionary
    from signlookup.formats.hit_files import check_hit_files, write_hits
    from signlookup.formats.outputs import check_output_folder
    from signlookup.spotting.scope import select

    format = choose_format(Format, format, output, add_to)
    around = choose_context(context, clips)
    corpus = Corpus(index, database=database, device=device)
    base, inputs = add_to or (), [model] if model else []
    tracks = select(corpus.store, within, where).tracks
    if output:
        videos = list({track.video.id: track.video for track in tracks}.values())
        check_hit_files(
            corpus.store, videos, format, output, base=base, overwrite=overwrite, inputs=inputs
        )
    if clips:
        check_output_folder(clips)
    reencode(corpus)
    dictionary, ranker = Dictionary(corpus), corpus.ranker(model=model)
    with showing_progress() as progress:
        report = linking.link(
            corpus, min_score=min_score, ranker=ranker, form_only=form_only, progress=progress
        )
    hits = linking.links(corpus, report.min_score, unglossed=unglossed, within=within, where=where)
    searched = several(report.searched, "entry", "entries")
    say(f"{searched} searched; {several(len(hits), 'link')} from score {report.min_score:g} up")
    if format is Format.table:
        _summarise(
            hits,
            [e.gloss for e in dictionary.searchable.values() if e.gloss not in report.failed],
            report.contenders if within is None and not where else frozenset(),
            unglossed,
        )
    else:
        place, ids = output or sys.stdout, dictionary.vocabulary()
        for path in write_hits(
            corpus.store, hits, format.value, place, vocabulary=ids, base=base, overwrite=overwrite
        ):
            say(f"wrote {path}")
    if not clips:
        warn_of_changes(corpus, hits)
    if (clips and not cut_clips(corpus, hits, clips, overwrite, inputs, around)) or report.failed:
        raise typer.Exit(1)


def _summarise(
    hits: Sequence["Hit"], glosses: Sequence[str], contenders: frozenset[str], unglossed: bool
) -> None:
    found: dict[str, list[Hit]] = defaultdict(list)
    for hit in hits:
        found[hit.query].append(hit)
    rows = [
        (gloss, len(own), len({hit.recording for hit in own}), own[0].score)
        for gloss, own in sorted(found.items(), key=lambda item: -len(item[1]))
    ]
    if rows:
        show_rows(("gloss", "links", "recordings", "best"), rows, Listing.table)
    beaten = f"Found only where {'the corpus is glossed or ' * unglossed}another gloss won"
    for title, lost in ((beaten, True), ("Never found", False)):
        if listed := [g for g in glosses if g not in found and (g in contenders) == lost]:
            out.print()
            out.print(f"{title} ({len(listed)}): {', '.join(listed)}")
