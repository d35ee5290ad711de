"""This module publishes the dictionary: it chooses what the site shows, and updates its folder."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from signlookup.annotations.tokens import Token
from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.progress import OnProgress, counted
from signlookup.core.spans import shifted
from signlookup.dictionary.entries import Dictionary, DictionaryEntry
from signlookup.dictionary.fields import choose_entries, field_names, field_values, find_field
from signlookup.dictionary.signbank import senses
from signlookup.dictionary.site.examples import ExampleChooser
from signlookup.dictionary.site.excerpts import Excerpt
from signlookup.dictionary.site.folder import SiteFolder
from signlookup.dictionary.site.pages import (
    OWN_STYLE,
    TABLE,
    SiteClip,
    SiteEntry,
    site_files,
    slug,
)
from signlookup.formats.outputs import corpus_files
from signlookup.formats.times import short_time
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.scope import Scope, Where, select
from signlookup_index import Store
from signlookup_index.selection import fields_of, metadata_of

log = logging.getLogger(__name__)

_VARIANT = "variant"


@dataclass(frozen=True)
class SiteOptions:
    """These say what a site holds. They are the arguments of `corpus.dictionary.publish`."""

    title: str
    per_entry: int
    fields: Sequence[str]
    entries: Where | None
    within: str | None
    where: Where | None

    @property
    def restricted(self) -> bool:
        """Tell whether only some of the corpus may be shown."""
        return self.within is not None or bool(self.where) or not self.per_entry


@dataclass(frozen=True)
class PublishReport:
    """This describes a published site, whose first `page` and `table` of clips are files in it.

    `entries` are the glosses that have a page, with `tokens` examples from so many `videos` of the
    corpus. The glosses `left_out` had nothing that may be shown. `removed` counts the clips of an
    earlier run that were deleted, and `skipped` has an error for each file that could not be cut.
    """

    page: Path
    table: Path
    entries: list[str]
    tokens: int
    videos: int
    left_out: list[str]
    removed: int
    skipped: list[BadFileError]


def publish(
    index: OpenIndex, path: Path, options: SiteOptions, overwrite: bool, progress: OnProgress
) -> PublishReport:
    """Write a site, or bring the one in a folder up to date. Only new clips are cut."""
    store = index.store
    folder = SiteFolder(path, corpus_files(store))
    if folder.exists and not overwrite:
        raise BadFileError(path, "holds a site; give `overwrite=True` to bring it up to date")
    if folder.restricted and not options.restricted:
        raise BadFileError(
            path, "holds a site of only some videos; choose them again with `where=` or `within=`, "
            "where '*' allows all of them",
        )  # fmt: skip
    dictionary = Dictionary(index)
    everything = list(dictionary.entries.values())
    entries = choose_entries(everything, options.entries) if options.entries else everything
    scope, fields = _scope(store, options, folder), _Fields(store, everything, options.fields)
    if scope.tracks:
        index.prepare(progress)
    chooser = ExampleChooser(index, dictionary, entries, scope)
    content = _Content(chooser, fields, options.per_entry)
    made = [content.entry(entry) for entry in counted("choosing examples", entries, progress)]
    pages = [page for page in made if page.clips]
    if not (pages or folder.exists):
        reason = "no entry has a clip that may be shown" if entries else "the dictionary is empty"
        raise SignlookupError(f"there is nothing to publish: {reason}")

    def files(pages: Sequence[SiteEntry]) -> dict[str, bytes]:
        own_style = (path / OWN_STYLE).is_file()
        return site_files(options.title, pages, fields.headings, own_style=own_style)

    planned = {*files(pages), *content.excerpts}
    folder.begin(planned, restricted=options.restricted)
    # What may no longer be shown goes first, in case the long work is interrupted.
    removed = folder.keep_only(planned)
    content.cut(store, folder, progress)
    pages = [page for page in (_without_missing(page, folder) for page in pages) if page.clips]
    for name, data in (written := files(pages)).items():
        folder.write(name, data)
    clips = {clip.file for page in pages for clip in (*page.clips, *page.tokens)}
    removed += folder.keep_only({*written, *clips})

    signs = [sign for name in clips if (sign := content.excerpts[name].sign)]
    videos = {sign.track.video.id: sign.track.video for sign in signs}.values()
    if untracked := sum(not video.tracked for video in videos):
        log.warning("%d of the videos have no landmarks, so their clips are not cropped", untracked)
    if others := folder.other_videos():
        message = "%s also holds videos that signlookup has not checked (%d), such as %s"
        log.warning(message, path, len(others), others[0].name)
    glosses = dict.fromkeys(page.gloss for page in pages)
    return PublishReport(
        path / "index.html", path / TABLE, list(glosses), sum(len(p.tokens) for p in pages),
        len(videos), [entry.gloss for entry in entries if entry.gloss not in glosses],
        sum(name.endswith(".mp4") for name in removed), list(chooser.skipped.values()),
    )  # fmt: skip


def _scope(store: Store, options: SiteOptions, folder: SiteFolder) -> Scope:
    """Choose the part of the corpus that may be shown, which may be none of it."""
    if not (options.per_entry and store.tracks()):
        return Scope([])
    try:
        return select(store, options.within, options.where)
    except SignlookupError as error:
        if not folder.exists:
            raise
        advice = "still has its old clips, and `per_entry=` 0 takes the whole corpus out of it"
        raise SignlookupError(f"{error}; {folder.path} {advice}") from None


def _without_missing(page: SiteEntry, folder: SiteFolder) -> SiteEntry:
    """Take the clips that could not be cut off a page."""
    clips, tokens = ([c for c in some if c.file in folder] for some in (page.clips, page.tokens))
    return replace(page, clips=clips, tokens=tokens)


class _Fields:
    """These are the fields that were asked for, as `of_entries` and `of_people` spell them."""

    def __init__(self, store: Store, entries: Sequence[DictionaryEntry], names: Sequence[str]):
        listed = [*field_names(entries), _VARIANT]
        metadata = sorted({"signer", "recording"}.union(*map(metadata_of, store.tracks())))
        self.of_entries, self.of_people = list[str](), list[str]()
        for name in names:
            owner, _, bare = name.partition(":")
            owner, bare = (owner, bare) if owner in ("entry", "corpus") else ("", name)
            of_entry = None if owner == "corpus" else find_field(bare, listed)
            of_person = None if owner == "entry" else find_field(bare, metadata)
            # Somebody who means a sign's location must not publish where the signers live.
            if of_entry and of_person:
                raise SignlookupError(
                    f"both the dictionary and the corpus have a field {name!r}; "
                    f"write entry:{name} or corpus:{name}"
                )
            if not (found := of_entry or of_person):
                raise SignlookupError(
                    f"there is no field {name!r}; the dictionary has {', '.join(sorted(listed))}, "
                    f"and the corpus has {', '.join(metadata)}"
                )
            (self.of_entries if of_entry else self.of_people).append(found)
        self.headings = list(dict.fromkeys([*self.of_entries, *self.of_people]))


class _Content:
    """This makes the entries of a site, and keeps the `excerpts` of their clips by file name."""

    def __init__(self, chooser: ExampleChooser, fields: _Fields, per_entry: int) -> None:
        self.chooser, self._fields, self._per_entry = chooser, fields, per_entry
        self.excerpts: dict[str, Excerpt] = {}

    def entry(self, entry: DictionaryEntry) -> SiteEntry:
        """Choose what an entry's page shows. It has no clips if nothing may be shown."""
        named, own = self._fields.of_entries, self.chooser.own_clips(entry)
        tokens = self.chooser.tokens(entry, self._per_entry)
        if not own and (sign := next(filter(None, map(self.chooser.sign_alone, tokens)), None)):
            own = {None: sign}
        clips = [
            self._clip(entry, excerpt, {_VARIANT: variant} if variant and _VARIANT in named else {})
            for variant, excerpt in own.items()
        ]
        examples = [self._token(entry, excerpt) for excerpt in tokens] if clips else []
        fields = {name: value for name, value in field_values(entry, named).items() if value}
        return SiteEntry(entry.gloss, entry.signbank_id, _senses(entry), fields, clips, examples)

    def _clip(
        self, entry: DictionaryEntry, excerpt: Excerpt, fields: Mapping[str, str]
    ) -> SiteClip:
        name = f"media/{slug(entry.gloss)}_{excerpt.key}.mp4"
        self.excerpts[name] = excerpt
        return SiteClip(name, round(excerpt.span[1] - excerpt.span[0], 2), fields=fields)

    def _token(self, entry: DictionaryEntry, excerpt: Excerpt) -> SiteClip:
        token = excerpt.sign
        assert isinstance(token, Token)
        known = fields_of(token.track) | {"signer": token.track.signer or token.signer or ""}
        clip = self._clip(entry, excerpt, {n: known.get(n, "") for n in self._fields.of_people})
        start, end = shifted(token.span, -excerpt.span[0])
        return replace(clip, sign=(max(start, 0.0), min(end, clip.seconds)), text=excerpt.text)

    def cut(self, store: Store, folder: SiteFolder, progress: OnProgress) -> None:
        """Cut the clips that a folder lacks. One that fails is reported, and the rest go on."""
        lacking = [name for name in self.excerpts if name not in folder]
        for name in counted("cutting clips", lacking, progress):
            excerpt = self.excerpts[name]
            try:
                data = excerpt.mp4(store)
            except BadFileError as error:
                self.chooser.skip(error)
                continue
            if data:
                folder.write(name, data)
            else:
                message = "%s: the clip at %s is left out, since somebody is too near the signer"
                log.warning(message, excerpt.path, short_time(excerpt.span[0]))


def _senses(entry: DictionaryEntry) -> dict[str, list[str]]:
    """Group an entry's senses by the language in their field's heading, as in Senses (English)."""
    grouped: dict[str, list[str]] = {}
    for name, value in (pair for fields in entry.fields for pair in fields.items()):
        if found := senses({name: value}):
            language = "".join(re.findall(r"\((.*)\)", name))
            grouped[language] = list(dict.fromkeys([*grouped.get(language, ()), *found]))
    return grouped
