"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

DEFAULT_INDEX = Path("signlookup-index")


class ScorerName(StrEnum):
    transformer = "transformer"
    dtw = "dtw"
    cosine = "cosine"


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
    ScorerName | None, typer.Option(help="Default: the Transformer, or DTW where there is none.")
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
Context = Annotated[
    str | None,
    typer.Option(
        metavar="SECONDS",
        help="How much --clips show around a hit, or `utterance` for all that its text covers. "
        "Default: 0.2.",
    ),
]
