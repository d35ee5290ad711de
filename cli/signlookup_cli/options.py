"""This module defines the options that several commands share, and opens the corpus they name."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from signlookup import Corpus

DEFAULT_INDEX = Path("signlookup-index")

Index = Annotated[
    Path, typer.Option("--index", envvar="SIGNLOOKUP_INDEX", metavar="DIR", help="Index folder.")
]
Database = Annotated[
    str | None,
    typer.Option(
        envvar="SIGNLOOKUP_DATABASE",
        metavar="URL",
        help="PostgreSQL catalog, for an index that has one.",
    ),
]
Device = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="cpu, cuda or cuda:N. Default: cpu, but I3D uses CUDA if present."
    ),
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace output files that exist, but never an input.")
]
Scorer = Annotated[
    Literal["transformer", "dtw", "cosine"] | None,
    typer.Option(help="Default: the Transformer."),
]
Model = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A Transformer from `signlookup train`.")
]
FormOnly = Annotated[
    bool, typer.Option("--form-only", help="Rank without text, rival glosses and frequencies.")
]
Unglossed = Annotated[
    bool, typer.Option("--unglossed", help="Leave out stretches whose glosses are imported.")
]
Within = Annotated[
    str | None,
    typer.Option(
        "--in", metavar="GLOB", help="Only these videos, or a span of them (talk.mp4@1:00-2:30)."
    ),
]
Where = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FIELD=VALUE",
        help="Only where the metadata says so: region=north,south or 'age>50'. May be repeated.",
    ),
]
Entries = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FIELD=VALUE",
        help="The entries whose fields say so, as in `dictionary list --where`. May be repeated.",
    ),
]
Context = Annotated[
    str | None,
    typer.Option(
        metavar="SECONDS",
        help="How much --clips show around a hit, or `utterance` for all that its text covers. "
        "Default: 0.2.",
    ),
]
Clips = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="Also cut each hit out as a small video, which the table names."
    ),
]
AddTo = Annotated[
    list[Path] | None,
    typer.Option(metavar="PATH...", help="Your ELAN files: write copies with the results added."),
]
Tiers = Annotated[
    list[str] | None,
    typer.Option(metavar="GLOB", help="A tier of glosses. Default: known by its name."),
]
Workers = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Processes. Default: one for each core.")
]
Ray = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Spread the work over a Ray cluster.")
]
Output = Annotated[
    Path | None, typer.Option(metavar="PATH", help="Write the result here, not to stdout.")
]
_FORMAT_HELP = "Default: what --output ends in, or else table."
TableFormat = Annotated[
    Literal["table", "csv", "tsv", "json"] | None, typer.Option(help=_FORMAT_HELP)
]
HitFormat = Annotated[
    Literal["table", "csv", "tsv", "json", "eaf", "vtt"] | None, typer.Option(help=_FORMAT_HELP)
]


def open_corpus(
    index: Path, database: str | None, device: str | None = None, **choices: Any
) -> "Corpus":
    """Import the library and open a corpus. Commands do this only when they run."""
    from signlookup import Corpus

    return Corpus(index, database=database, device=device, **choices)
