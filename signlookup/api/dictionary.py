"""`corpus.dictionary` has one method for each `signlookup dictionary` command."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from signlookup.annotations.importer import ImportReport, import_files
from signlookup.annotations.sources import ImportOptions
from signlookup.core.errors import SignlookupError, check_at_least, check_choice
from signlookup.core.progress import OnProgress, silent
from signlookup.dictionary.clips import AddReport, add_clips
from signlookup.dictionary.corpus_examples import PER_GLOSS, add_imported
from signlookup.dictionary.entries import Dictionary
from signlookup.dictionary.fields import entries_having, entry_table, field_names
from signlookup.dictionary.gloss_classifier import GlossClassifier
from signlookup.dictionary.gloss_vectors import look_alikes
from signlookup.dictionary.sources import read_dictionary
from signlookup.formats.files import Name, Names, Texts, as_list, as_paths
from signlookup.formats.video_names import parse_clip
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.priors.text import align_text
from signlookup.spotting.scope import Where

if TYPE_CHECKING:
    import pandas as pd

    from signlookup.dictionary.site.publish import PublishReport


def import_and_learn(
    index: OpenIndex,
    paths: Sequence[Name] | None,
    options: ImportOptions,
    progress: OnProgress,
    *,
    for_dictionary: bool = False,
) -> ImportReport:
    """Import annotation files, and then learn from the glosses and the text that are new."""
    newest = max((own.id for own in index.store.annotations.sets()), default=0)
    report = import_files(index.store, paths, options, progress, for_dictionary=for_dictionary)
    if not (priors := index.priors(progress)).empty:
        align_text(priors.imported, priors.learn().background.space, newest, progress)
    return report


class CorpusDictionary:
    """This is the dictionary of a corpus: signs that are kept in the index, to search by gloss.

    `len(corpus.dictionary)` is the number of its entries.
    """

    def __init__(self, index: OpenIndex, classifier: GlossClassifier | None = None) -> None:
        self._index, self._classifier = index, classifier or GlossClassifier(index)

    def __len__(self) -> int:
        return len(Dictionary(self._index).entries)

    def add(
        self,
        paths: Names,
        *,
        videos: Name | None = None,
        numbered: Literal["examples", "glosses"] | None = None,
        workers: int | None = None,
        progress: OnProgress = silent,
    ) -> AddReport:
        """Add clips as examples of their glosses. Only what is new or changed is tracked.

        Args:
            paths: Folders of clips, tables of gloss and file, Signbank exports, or clips.
            videos: The folder of a table's clips, if they are not in or under its own folder.
            numbered: What HOUSE_1.mp4 and HOUSE_2.mp4 are: examples of HOUSE, or two glosses.
            workers: The number of processes. The default is one for each core.

        Example:
            corpus.dictionary.add("signbank.csv", videos="glossvideo/")
        """
        check_choice(("examples", "glosses"), numbered=numbered)
        folder = next(iter(as_paths(videos)), None)
        clips = [c for path in as_paths(paths) for c in read_dictionary(path, folder, numbered)]
        return add_clips(self._index, clips, workers=workers, progress=progress)

    def import_examples(
        self,
        annotations: Names | None = None,
        *,
        tiers: str | Sequence[str] | None = None,
        per_gloss: int = PER_GLOSS,
        progress: OnProgress = silent,
    ) -> AddReport:
        """Take up to `per_gloss` examples of each gloss from the imported glosses.

        `annotations` are files or folders to import first, and `tiers` are their gloss tiers.
        """
        check_at_least(1, per_gloss=per_gloss)
        if tiers and not annotations:
            raise SignlookupError("`tiers=` goes with the files to read it from")
        index, read = self._index, ImportReport()
        if annotations:
            options = ImportOptions(tiers=as_list(tiers))
            read = import_and_learn(
                index, as_list(annotations), options, progress, for_dictionary=True
            )
        new = add_imported(index.store, per_gloss) if read.files or not read.skipped else []
        return AddReport(new, skipped=read.skipped, imported=read)

    def lookup(
        self, query: Name, top: int = 10, *, progress: OnProgress = silent
    ) -> list[tuple[str, float]]:
        """Give the `top` glosses that look most like a clip, a span or a gloss, with their scores.

        Every gloss with tokens is ranked too, although it has no entry.

        Example:
            corpus.dictionary.lookup("talk.mp4@1:02-1:03", top=5)
        """
        check_at_least(1, top=top)
        self._index.prepare(progress)
        asked = query if isinstance(query, str) else as_paths(query)[0]
        if parse_clip(asked):
            return self._classifier.lookup(asked, top)
        return look_alikes(self._index, str(asked), top)

    def rename(self, old: str, new: str, *, merge: bool = False) -> int:
        """Rename a gloss with its entry, tokens and verdicts. Return the number of verdicts.

        If `new` is in use already, `merge` makes the two one. Your files are not touched.
        """
        return Dictionary(self._index).rename(old, new, merge=merge)

    def remove(self, glosses: str | Sequence[str]) -> int:
        """Remove entries, and return the number of their examples. Clips and verdicts stay."""
        return Dictionary(self._index).remove(as_list(glosses))

    def publish(
        self,
        folder: Name,
        *,
        title: str | None = None,
        per_entry: int = 3,
        fields: Texts = (),
        entries: Where | None = None,
        within: str | None = None,
        where: Where | None = None,
        unattributed_text: bool = False,
        overwrite: bool = False,
        widen: bool = False,
        progress: OnProgress = silent,
    ) -> "PublishReport":
        """Write a web site with a page for each entry: its clip, senses and best checked tokens.

        The site needs no server. Only the part of the corpus that `within` and `where` choose is
        shown, and no path, signer's name or metadata unless `fields` asks for it.

        Args:
            title: The name of the site. The default is its earlier name, or "Dictionary".
            per_entry: The most tokens for one entry. With 0, nothing of the corpus is shown.
            fields: Fields to show, of the entries or of the corpus's metadata.
            entries: Publish only the entries and clips whose fields say so, such as "handshape=B".
            unattributed_text: Show text that names no speaker even in a recording that may have
                had other cameras.
            overwrite: Bring an earlier site up to date, and delete the clips that it no longer has.
                Files that signlookup did not write are never replaced or deleted.
            widen: Let an update drop or loosen the filters that the site was made with.

        Example:
            corpus.dictionary.publish("site/", where="consent=public", fields="region")
        """
        from signlookup.dictionary.site.publish import SiteOptions, publish

        check_at_least(0, per_entry=per_entry)
        options = SiteOptions(
            title, per_entry, as_list(fields), entries, within, where, unattributed_text, widen
        )
        return publish(self._index, as_paths(folder)[0], options, overwrite, progress)

    def list(self, where: Where | None = None, *, word: str | None = None) -> "pd.DataFrame":
        """List the entries, with their senses and a column for each of their other fields.

        Args:
            where: Only the entries whose fields say so, such as "location=chin".
            word: Only the entries that have this word in their gloss or in a sense.

        Example:
            corpus.dictionary.list("handshape=B", word="eat")
        """
        every = [*Dictionary(self._index).entries.values()]
        chosen = (e for e in entries_having(every, where) if not word or e.mentions(word))
        return entry_table(chosen, field_names(every))
