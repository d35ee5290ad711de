"""How `search` and `link` give their hits, and `verdicts export` chooses its format."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from signlookup import SignlookupError
from signlookup_cli.console import say
from signlookup_cli.progress import showing_progress

if TYPE_CHECKING:
    from signlookup import Corpus, Hit

F = TypeVar("F", bound=StrEnum)

UTTERANCE = "utterance"
_MOST_CONTEXT = 600


class Format(StrEnum):
    table = "table"
    csv = "csv"
    tsv = "tsv"
    json = "json"
    eaf = "eaf"
    vtt = "vtt"


def choose_format(
    formats: type[F], chosen: F | None, output: Path | None, add_to: list[Path] | None
) -> F:
    """Choose the format from --format, --add-to and the name of --output, which must agree.

    With none of them it is the first of `formats`.
    """
    from signlookup.formats.outputs import output_format

    if add_to and chosen not in (None, "eaf"):
        raise SignlookupError("--add-to goes with --format eaf")
    asked = formats("eaf") if add_to else chosen
    if output is None:
        if asked == "eaf":
            raise SignlookupError("ELAN files need --output: a folder or a name ending in .eaf")
        return asked or next(iter(formats))
    if asked == "table":
        raise SignlookupError("a table is for the screen; with --output, leave out --format table")
    return formats(output_format(output, [one for one in formats if one != "table"], asked))


def choose_context(context: str | None, clips: Path | None) -> float | str | None:
    if context is not None and clips is None:
        raise SignlookupError("--context goes with --clips")
    if context in (None, UTTERANCE):
        return context
    from signlookup.formats.times import parse_time

    try:
        seconds = parse_time(str(context))
    except ValueError:
        raise SignlookupError(f"--context {context}: give seconds, or {UTTERANCE}") from None
    if seconds > _MOST_CONTEXT:
        raise SignlookupError(f"--context {context}: at most {_MOST_CONTEXT} seconds")
    return seconds


def cut_clips(
    corpus: "Corpus",
    hits: "Sequence[Hit]",
    folder: Path,
    overwrite: bool,
    inputs: Sequence[Path],
    context: float | str | None = None,
) -> bool:
    """False if some video could not be cut."""
    from signlookup.annotations.imported import utterance_spans
    from signlookup.formats.clips import write_clips

    spans: Sequence[tuple[float, float] | None] | None = None
    if isinstance(context, float):
        spans = [(hit.start - context, hit.end + context) for hit in hits]
    elif context:
        spans = utterance_spans(corpus.store, hits)
        if bare := spans.count(None):
            say(f"{bare} of the hits have no imported text, so their clips show only the sign")
    skipped: list[SignlookupError] = []
    with showing_progress() as progress:
        written = write_clips(
            corpus.store, hits, folder, progress,
            overwrite=overwrite, inputs=inputs, on_skip=skipped.append, spans=spans,
        )  # fmt: skip
    for error in skipped:
        say(f"skipping {error}")
    if written:
        say(f"wrote clips to {folder}")
    return not skipped


def warn_of_changes(corpus: "Corpus", hits: "Sequence[Hit]") -> None:
    from signlookup.formats.footage_files import has_changed

    named = {hit.video for hit in hits}
    for video in corpus.store.videos():
        if str(video.path) in named and has_changed(video):
            say(f"{video.path} has changed: its hits have the old times until you index it again")
