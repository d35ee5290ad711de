"""This module shows the hits of `search` and `link`, or writes them to files and clips."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from signlookup import SignlookupError
from signlookup.formats.times import short_time
from signlookup_cli.console import out, say, show_lines, showing_progress
from signlookup_cli.tables import Output, short_names, show_rows

if TYPE_CHECKING:
    from signlookup import Hit, Hits


class HitOutput(Output):
    """This is where hits go: a table, ELAN files or subtitles, and any clips or training set."""

    formats = ("csv", "tsv", "json", "eaf", "vtt")

    def __init__(
        self,
        *args: Any,
        clips: Path | None,
        context: str | None,
        training_set: Path | None = None,
        **more: Any,
    ) -> None:
        from signlookup.formats.clips import context_seconds
        from signlookup.formats.outputs import check_output_folder

        if context is not None and clips is None:
            raise SignlookupError("--context goes with --clips")
        self.clips, self.training_set = clips, training_set
        self.context: Any = (
            context if context in (None, "utterance") else context_seconds(context or "")
        )
        super().__init__(*args, **more)
        if clips:
            check_output_folder(clips)
        if training_set:
            self.corpus.check_output(training_set, "training_set", overwrite=self.overwrite)

    def write_hits(self, hits: "Hits") -> None:
        """Write the hits in the chosen format."""
        place = self.path or sys.stdout
        for path in hits.write(place, self.format, add_to=self.add_to, overwrite=self.overwrite):
            say(f"wrote {path}")

    def write_clips(self, hits: "Hits") -> bool:
        """Write any clips and training set. Tell whether every video could be used.

        This comes before the hits are shown or written, so that they name their clips.
        """
        if self.training_set:
            with showing_progress() as progress:
                written = hits.write_training_set(
                    self.training_set, clips=self.clips, context=self.context,
                    overwrite=self.overwrite, progress=progress,
                )  # fmt: skip
            say(written.description)
            say(f"wrote a training set to {self.training_set}")
            return not written.skipped
        if not (self.clips and hits):
            return True
        with showing_progress() as progress:
            report = hits.write_clips(
                self.clips, context=self.context, overwrite=self.overwrite, progress=progress
            )
        if report.paths:
            say(f"wrote clips to {self.clips}")
        return not report.skipped


def show_hits(query: str, hits: Sequence["Hit"], threshold: float | None) -> None:
    """Show one query's hits on the screen. Those below `threshold` are marked as weak."""
    out.print(query, style="bold", soft_wrap=True)
    if not hits:
        show_lines(["No hits.", ""])
        return
    names = short_names(hit.video for hit in hits)
    weak = {number for number, hit in enumerate(hits) if hit.score < (threshold or 0)}
    columns: dict[str, list[Any]] = {
        "rank": [hit.rank for hit in hits],
        "video": [names[hit.video] for hit in hits],
        "start": [short_time(hit.start) for hit in hits],
        "end": [short_time(hit.end) for hit in hits],
        "score": [f"{h.score:.2f}{' weak' if n in weak else ''}" for n, h in enumerate(hits)],
    }
    if any(hit.signer or hit.track > 1 for hit in hits):
        columns["signer"] = [hit.signer or f"person {hit.track}" for hit in hits]
    if any(hit.glossed for hit in hits):
        columns["glossed"] = [hit.glossed for hit in hits]
    if any(hit.text for hit in hits):
        columns["text (* has the word)"] = [f"* {h.text}" if h.word else h.text for h in hits]
    if any(hit.clip for hit in hits):
        columns["clip"] = [hit.clip and Path(hit.clip).name for hit in hits]
    rows = list(zip(*columns.values(), strict=True))
    show_rows(list(columns), rows, whole=("start", "end", "score"), dim=weak)
    if note := weakness(hits, threshold):
        out.print(note, style="yellow", soft_wrap=True)
    out.print()


def weakness(hits: Sequence["Hit"], threshold: float | None) -> str | None:
    """Give a warning if even the best hit is below the threshold."""
    if threshold and hits and hits[0].score < threshold:
        return f"Even the best hit is weak (under {threshold:g}): the sign may not be here."
    return None
