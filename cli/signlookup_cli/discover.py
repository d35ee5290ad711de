"""`signlookup discover` and `signlookup audit`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from signlookup_cli import options
from signlookup_cli.console import out, say
from signlookup_cli.listing import Listing, show_rows
from signlookup_cli.progress import several, showing_progress

if TYPE_CHECKING:
    from signlookup import Corpus
    from signlookup.lexicon.audit import Finding
    from signlookup.lexicon.groups import Group

ON_SCREEN = 20
_HEADINGS = {
    "alike": "Glosses that look like one sign",
    "misfit": "Tokens that look like another gloss",
    "missing": "Glosses that the dictionary lacks",
    "conflict": "Signs on which files or annotators disagree",
}


def discover(
    top: Annotated[int, typer.Option(min=1, metavar="N", help="Groups to list.")] = 20,
    within: options.Within = None,
    where: options.Where = None,
    format: Listing = Listing.table,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
    device: options.Device = None,
) -> None:
    """List groups of recurring signs that match no known gloss. Needs no annotations.

    \b
    Example:
      signlookup discover --top 30 --format csv
    """
    from signlookup import Corpus
    from signlookup.lexicon import discovery

    corpus = Corpus(index, database=database, device=device)
    with showing_progress(resumable=False) as progress:
        groups = discovery.discover(corpus, top, within=within, where=where, progress=progress)
    if format is Listing.table:
        _show_groups(corpus, groups)
    else:
        show_rows(*discovery.group_rows(corpus, groups), format)
    if not groups:
        say("No unglossed sign was seen three times without being like a known gloss.")


def audit(
    top: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help=f"Of each kind. Default: all, but {ON_SCREEN} in a table."
        ),
    ] = None,
    within: options.Within = None,
    where: options.Where = None,
    format: Listing = Listing.table,
    index: options.Index = options.DEFAULT_INDEX,
    database: options.Database = None,
    device: options.Device = None,
) -> None:
    """List look-alike entries, doubtful tokens, glosses with no entry, and conflicts.

    \b
    Example:
      signlookup audit --where region=north --format csv
    """
    from signlookup import Corpus
    from signlookup.lexicon import audit as auditing

    corpus = Corpus(index, database=database, device=device)
    with showing_progress(resumable=False) as progress:
        findings = auditing.audit(corpus, within=within, where=where, progress=progress)
    kinds = {kind: [found for found in findings if found.kind == kind] for kind in _HEADINGS}
    if format is Listing.table:
        for kind, own in kinds.items():
            show = _show_conflicts if kind == "conflict" else _show_findings
            show(corpus, _HEADINGS[kind], own, top or ON_SCREEN)
    else:
        rows = [astuple(found) for own in kinds.values() for found in own[:top]]
        show_rows(auditing.COLUMNS, rows, format)
    if not corpus.priors().imported.has("glosses"):
        say("No glosses are imported: `signlookup import` yours to check those too.")


def _show_groups(corpus: "Corpus", groups: "Sequence[Group]") -> None:
    spell = _Spans(corpus)
    for group in groups:
        words = f": {', '.join(group.words)}" if group.words else ""
        heading = f"Group {group.number}, {several(len(group.members), 'sign')}{words}"
        rows = [
            (spell(str(m.track.video.path), *m.span), m.score, m.track.signer or m.track.number)
            for m in group.members
        ]
        _show(heading, ("span", "score", "person"), rows, ON_SCREEN)


def _show_findings(corpus: "Corpus", heading: str, findings: "Sequence[Finding]", top: int) -> None:
    spell = _Spans(corpus)
    rows = [
        (
            *(found.gloss, found.tokens, spell(found.video, found.start, found.end), found.other),
            *(spell(found.other_video, found.other_start, found.other_end), found.score),
        )
        for found in findings
    ]
    header = "gloss", "tokens", "watch", "looks like", "compare", "score"
    _show(f"{heading}: {len(rows):,}", header, rows, top)


def _show_conflicts(
    corpus: "Corpus", heading: str, findings: "Sequence[Finding]", top: int
) -> None:
    spell = _Spans(corpus)
    rows = [(spell(found.video, found.start, found.end), found.note) for found in findings]
    _show(f"{heading}: {len(rows):,}", ("watch", "what is said"), rows, top)


def _show(heading: str, header: Sequence[str], rows: Sequence[Sequence[object]], most: int) -> None:
    out.print(heading, style="bold", markup=False, emoji=False, highlight=False, soft_wrap=True)
    if rows:
        show_rows(header, rows[:most], Listing.table)
    if len(rows) > most:
        out.print(f"and {len(rows) - most:,} more, which --format csv lists", highlight=False)
    out.print()


class _Spans:
    """Spells a span as `search` takes it."""

    def __init__(self, corpus: "Corpus") -> None:
        self._namesakes = Counter(video.path.name for video in corpus.store.videos())

    def __call__(self, video: str | None, start: float | None, end: float | None) -> str | None:
        if video is None:
            return None
        name = Path(video).name
        return f"{name if self._namesakes[name] <= 1 else video}@{start:.2f}-{end:.2f}"
