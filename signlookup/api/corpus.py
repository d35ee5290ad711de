"""`Corpus` is the public API. Each command of the command line is one of its methods."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TextIO

from signlookup.annotations import importer
from signlookup.annotations.sources import ImportOptions
from signlookup.api import lexicon, summary
from signlookup.api.dictionary import CorpusDictionary, import_and_learn
from signlookup.api.evaluate import evaluate
from signlookup.api.search import link, search
from signlookup.api.train import train
from signlookup.api.verdicts import CorpusVerdicts
from signlookup.core.errors import SignlookupError, check_at_least, check_choice, check_min_score
from signlookup.core.progress import OnProgress, OnSkip, silent
from signlookup.core.tracks import Box
from signlookup.dictionary.gloss_classifier import GlossClassifier
from signlookup.dictionary.query_parser import QueryParser
from signlookup.dictionary.saved_examples import drop_unused_clips
from signlookup.formats.files import Name, Names, Texts, as_list, as_paths
from signlookup.formats.hit_files import check_hit_files
from signlookup.formats.outputs import corpus_files, write_table
from signlookup.formats.video_names import select_videos
from signlookup.indexing.check import CheckReport, check
from signlookup.indexing.export import export_tracks
from signlookup.indexing.indexer import Indexer, IndexReport
from signlookup.indexing.normalise import update_normaliser
from signlookup.realign.erasure import EraseReport, erase
from signlookup.realign.work import realign_work, realigning
from signlookup.spotting.open_index import OpenIndex, add_footage
from signlookup.spotting.queries import Query
from signlookup.spotting.scope import Where, select
from signlookup_index import VideoRecord
from signlookup_index.annotations import Kind
from signlookup_index.writer import writing

# The jobs import what they need when they are called, so that a search does not wait for it.
if TYPE_CHECKING:
    import pandas as pd

    from signlookup.annotate.drafts import AnnotateReport


class Corpus(OpenIndex):
    """A corpus is an index of footage, with its annotations, dictionary and verdicts.

    Close it when you are done, or use it in a `with` block. Many methods share these arguments:
    `within` is a video's name, a folder or a glob, and may end in a span ("talk.mp4@1:00-2:30");
    `where` chooses by metadata, as in `{"region": "north"}` or `"age>50"`; `overwrite` allows
    replacing an output file, but never an input; and `progress` is called as long work goes on.

    Args:
        path: The folder of the index. The first `add` creates it.
        features: The extractor of a new index: "pose", "i3d:RECIPE", "files:DIR", the name of a
            plugin, or an extractor of your own.
        weights: A model file, which becomes the index's own at the next `reencode`, `add` or
            search. The word "default" goes back to the standard weights.
        settings: The `size`, `rate`, `stride` and `windows` of a new I3D index, or the `rate` and
            `first_row` of files.
        whiten: Whether to whiten other features than pose on the corpus. A new index does.
        database: The URL of a PostgreSQL catalog, for an index that has one.
        device: "cpu", "cuda" or "cuda:N".

    Example:
        with Corpus("signlookup-index") as corpus:
            hits = corpus.search("HOUSE")
    """

    @property
    def dictionary(self) -> CorpusDictionary:
        """Give the dictionary of signs that is kept in the index."""
        return CorpusDictionary(self, self._classifier)

    @cached_property
    def _classifier(self) -> GlossClassifier:
        return GlossClassifier(self)

    @property
    def verdicts(self) -> CorpusVerdicts:
        """Give the judgements that people have made of hits."""
        return CorpusVerdicts(self)

    def add(
        self,
        paths: Names,
        *,
        metadata: Name | None = None,
        crop: Box | None = None,
        workers: int | None = None,
        ray: str | None = None,
        upgrade: bool = True,
        progress: OnProgress = silent,
        on_skip: OnSkip | None = None,
    ) -> IndexReport:
        """Index what is new or changed among some videos, .pose files and folders.

        Args:
            metadata: A table with a row for each video or person. With `paths=[]`, it is applied
                to the videos that are indexed already.
            crop: Look only inside this left, top, right and bottom, as fractions of the picture.
            workers: The number of processes. The default is one for each core.
            ray: The address of a Ray cluster to spread the work over.
            upgrade: Whether to track videos again that an older release has tracked.
            on_skip: This gets each bad file's error, in place of the log. The rest go on.

        Example:
            report = corpus.add("videos/", metadata="videos/signers.csv")
        """
        table = None if metadata is None else Path(metadata).expanduser()
        fresh = not self.exists
        indexer = Indexer(as_list(paths), table, crop, on_skip, fresh=fresh, upgrade=upgrade)
        return add_footage(self, indexer, workers, ray, progress)

    def import_annotations(
        self,
        paths: Names | None = None,
        kind: Kind | None = None,
        tiers: Texts | None = None,
        text_tiers: Texts | None = None,
        skip: Texts | None = None,
        progress: OnProgress = silent,
        *,
        languages: Texts | None = None,
        partial: bool | None = None,
    ) -> importer.ImportReport:
        """Store the glosses and text of some files and folders.

        What was imported from the same files before is replaced. With no `paths`, all earlier
        imports are brought up to date. An option that is not given stays as it was last given. A
        bad file is reported, and the rest go on.

        Args:
            kind: "glosses" or "text", where a file's type, columns or tiers do not say.
            tiers: The tiers of glosses, by name or glob. `text_tiers` are those of text.
            skip: Placeholders, which are no signs but whose time counts as glossed.
            languages: The languages to take, of the subtitles inside videos.
            partial: Whether only some signs are glossed. Such files are not used for `per_1000`,
                or as the right answers of `evaluate`.

        Example:
            report = corpus.import_annotations("elan/", skip="INDECIPHERABLE*")
        """
        check_choice(("glosses", "text"), kind=kind)
        options = ImportOptions(
            kind, as_list(tiers), as_list(text_tiers), as_list(languages), as_list(skip), partial
        )
        return import_and_learn(self, None if paths is None else as_list(paths), options, progress)

    def forget_annotations(self, paths: Names) -> list[Path]:
        """Drop what was imported from some files or folders, and list the files."""
        return importer.forget(self.store, as_list(paths))

    def query(self, asked: Name | Query) -> Query:
        """Make a query of a clip, a span, a gloss or several glosses, to search with again."""
        return QueryParser(self).parse(asked)

    search = search
    link = link
    concordance = lexicon.concordance
    count = lexicon.count
    discover = lexicon.discover

    def audit(
        self,
        top: int | None = None,
        *,
        within: str | None = None,
        where: Where | None = None,
        progress: OnProgress = silent,
    ) -> "pd.DataFrame":
        """List look-alike entries, doubtful tokens, glosses with no entry, and conflicts.

        The column `kind` says which a row is. `top` limits the rows of each kind.

        Example:
            corpus.audit().query("kind == 'misfit'")
        """
        from signlookup.lexicon.audit import find_problems, findings_table

        check_at_least(1, top=top)
        findings = find_problems(self, within=within, where=where, progress=progress)
        return findings_table(findings, top)

    evaluate = evaluate
    train = train

    def annotate(
        self,
        videos: Names,
        output: Name = "pre-annotations",
        *,
        add_to: Names | None = None,
        min_score: float | None = None,
        articulators: bool = False,
        models: Names | None = None,
        rule: bool = False,
        unglossed: bool = False,
        overwrite: bool = False,
        progress: OnProgress = silent,
    ) -> "AnnotateReport":
        """Write ELAN files with the signs of some videos and their likely glosses.

        This needs no index. If there is one, its landmarks and its dictionary are used.

        Args:
            output: A folder, or a name that ends in .eaf.
            add_to: Your ELAN files, of which copies are written with the tiers added.
            min_score: A sign gets no gloss below this. The default is the ranker's threshold.
            articulators: Also write tiers for the mouth, head and hands.
            models: A segmenter, tagger or recogniser from `train`, or several.
            rule: Find signs from wrist speed and handshape alone.
            unglossed: Leave out the signs that are imported, accepted or in a finished stretch.

        Example:
            corpus.annotate("talk.mp4", "talk.eaf")
        """
        from signlookup.annotate.annotator import load_annotator
        from signlookup.annotate.drafts import write_drafts
        from signlookup.formats.outputs import output_format

        check_min_score(min_score)
        (path,) = as_paths(output)
        output_format(path, ["eaf"], "eaf")  # A mistake is reported before the long work.
        annotator = load_annotator(
            as_paths(models), self, rule=rule, articulators=articulators, min_score=min_score,
            unglossed=unglossed, progress=progress,
        )  # fmt: skip
        return write_drafts(
            annotator, as_paths(videos), path, as_paths(add_to), overwrite, progress
        )

    def serve(
        self,
        *,
        port: int | None = None,
        annotator: str | None = None,
        browser: bool = True,
        progress: OnProgress = silent,
    ) -> None:
        """Serve the review page to this computer alone, until Ctrl+C is pressed.

        Args:
            port: The default is 8765, or any free port if that is taken.
            annotator: Whose verdicts these are. The default is your login name.
            browser: Whether to open the page.
        """
        from signlookup.review.server import Server

        self.prepare(progress)
        Server(self, port, annotator).run(open_browser=browser)

    def info(
        self, video: Name | None = None, *, picture: Name | None = None, overwrite: bool = False
    ) -> dict[str, Any]:
        """Describe the index or one `video` of it, as `signlookup info` does in JSON.

        `picture` is a .png or .jpg to write, which shows who is which track in the video.
        """
        if video is not None:
            return summary.describe_video(self.store, video, picture, overwrite)
        if picture:
            raise SignlookupError("a picture needs the name of the video that it is to show")
        return summary.describe_index(self.store)

    def tracks(self, video: Name | None = None) -> "pd.DataFrame":
        """List each person in each video, or in one `video`, with their metadata."""
        return summary.track_table(self.store, video)

    def remove(self, videos: Names) -> list[VideoRecord]:
        """Take videos out of the index by name, path, folder or glob. The files are not touched."""
        with writing(self.store) as writer, realigning(self.store):
            removed = select_videos(self.store, as_list(videos))
            writer.remove(video.id for video in removed)
            update_normaliser(self.store, if_changed=True)
            writer.refresh()
        return removed

    def erase(self, videos: Names) -> EraseReport:
        """Remove videos, and delete their verdicts, annotations and examples for good.

        The backups of the catalog are deleted too. Your own files are not touched.
        """
        with writing(self.store) as writer:
            erased = erase(writer, as_list(videos))
            update_normaliser(self.store, force=True)  # It holds a sample of the features.
        drop_unused_clips(self.store)
        self._priors = None
        return erased

    def export(
        self,
        videos: Names | None = None,
        output: Name = "signlookup-export",
        *,
        format: Literal["npy", "pose"] = "npy",
        landmarks: bool = False,
        overwrite: bool = False,
    ) -> list[Path]:
        """Write each track's features into a folder, with a table that lists the files.

        With `landmarks`, the files hold those. The format "pose" holds them for pose-format.
        """
        check_choice(("npy", "pose"), format=format)
        store, pose, (folder,) = self.store, format == "pose", as_paths(output)
        own = select_videos(store, as_list(videos)) if videos else store.videos()
        return export_tracks(
            store, own, folder, landmarks=landmarks, pose=pose, overwrite=overwrite
        )

    def check(self, progress: OnProgress = silent) -> CheckReport:
        """Rebuild what is damaged in the index, and look for the signing of unplaced verdicts."""
        with writing(self.store) as writer:
            with realigning(self.store, progress):
                report = check(writer, lambda: self.raw_extractor, self.device, progress)
            realign_work(self.store, self.store.tracks(), progress=progress)
        report.unplaced = summary.unplaced(self.store)
        return report

    def write_table(
        self,
        table: "pd.DataFrame | Mapping[str, Any]",
        output: Name | TextIO,
        format: Literal["csv", "tsv", "json"] | None = None,
        *,
        overwrite: bool = False,
    ) -> None:
        """Write a table as the commands do, so that a spreadsheet runs none of its text.

        The format defaults to what `output` ends in. A mapping, as from `info`, is written as JSON.
        """
        inputs = corpus_files(self.store if self.exists else None)
        write_table(table, output, format, overwrite, inputs)

    def check_output(
        self,
        output: Name,
        format: str,
        *,
        add_to: Names | None = None,
        overwrite: bool = False,
        inputs: Names | None = None,
        within: str | None = None,
        where: Where | None = None,
        videos: bool = True,
    ) -> None:
        """Refuse an output now that `write_table` or `Hits.write` would refuse after a long job.

        `inputs` are further files that the job reads, which must not be replaced either. With
        `videos=False`, the files that are named after videos are not checked. The format
        "training_set" checks a folder for `Hits.write_training_set`.
        """
        store = self.store if self.exists else None
        if format == "training_set":
            from signlookup.training.spottings import check_training_set

            check_training_set(store, as_paths(output)[0], overwrite, as_paths(inputs))
            return
        by_video = videos and store and store.tracks() and format in ("eaf", "vtt")
        tracks = select(self.store, within, where).tracks if by_video else []
        check_hit_files(
            store, list({t.video.id: t.video for t in tracks}.values()), format, *as_paths(output),
            base=as_paths(add_to), overwrite=overwrite, inputs=as_paths(inputs),
        )  # fmt: skip
