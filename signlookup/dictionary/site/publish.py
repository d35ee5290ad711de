"""This module publishes the dictionary: it chooses what the site shows, and updates its folder."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from signlookup.annotations.tokens import Token
from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.progress import OnProgress, counted
from signlookup.core.spans import shifted
from signlookup.core.text import normalize_name
from signlookup.dictionary.entries import Dictionary, DictionaryEntry
from signlookup.dictionary.fields import (
    choose_entries,
    describes_form,
    entry_conditions,
    field_names,
    field_values,
    find_field,
    heading_key,
)
from signlookup.dictionary.site.clip_sources import ClipSource
from signlookup.dictionary.site.examples import ExampleChooser
from signlookup.dictionary.site.filters import hashed_filters, loosened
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
from signlookup_index.selection import Condition, fields_of, metadata_of, parse_conditions

log = logging.getLogger(__name__)

T = TypeVar("T")
_VARIANT = "variant"


@dataclass(frozen=True)
class SiteOptions:
    """These say what a site holds. They are the arguments of `corpus.dictionary.publish`."""

    title: str | None
    per_entry: int
    fields: Sequence[str]
    entries: Where | None
    within: str | None
    where: Where | None
    unattributed_text: bool
    widen: bool

    @property
    def restricted(self) -> bool:
        """Tell whether only some of the corpus may be shown."""
        return self.within is not None or bool(self.where) or not self.per_entry

    def conditions(self) -> list[tuple[str, Condition]]:
        """List all that limits the site, each with the name of its argument."""
        found = [("where", one) for one in parse_conditions(self.where)]
        found += [("entries", one) for one in entry_conditions(self.entries)]
        if self.within is not None:
            found.append(("within", Condition("video", "in", str(self.within))))
        if not self.per_entry:
            found.append(("per_entry", Condition("tokens", "=", "0")))
        return found


@dataclass(frozen=True)
class PublishReport:
    """This describes a published site, whose first `page` and `table` of clips are files in it.

    `entries` are the glosses that have a page, with `tokens` examples from so many `videos` of the
    corpus. `left_out` maps each gloss that had nothing to show to the reason. `removed` counts the
    clips of an earlier run that were deleted, and `skipped` has an error for each file that could
    not be cut.
    """

    page: Path
    table: Path
    entries: list[str]
    tokens: int
    videos: int
    left_out: dict[str, str]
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
    dictionary, filters = Dictionary(index), hashed_filters(store, options.conditions())
    everything = list(dictionary.entries.values())
    fields = _Fields(store, everything, options.fields)
    entries, scope = _allowed(store, everything, options, folder, filters == folder.filters)
    if (wider := loosened(folder.filters, filters)) and not options.widen:
        raise BadFileError(
            path, f"was limited by {' and '.join(f'`{name}=`' for name in wider)}, and this would "
            "allow more; repeat those limits, or give `widen=True`",
        )  # fmt: skip
    _check_shared_fields(store, everything, options)
    if scope.tracks:
        index.prepare(progress)
    chooser = ExampleChooser(
        index, dictionary, entries, scope,
        restricted=options.restricted, unattributed_text=options.unattributed_text,
    )  # fmt: skip
    chooser.unusable, chooser.refused = set(folder.unusable), folder.refused
    content = _Content(chooser, fields, options.per_entry, dictionary.vocabulary())
    made = [content.entry(entry) for entry in counted("choosing examples", entries, progress)]
    if not (folder.exists or any(page.clips for page in made)):
        reason = "the dictionary is empty"
        if entries:
            reason = "no entry has a clip that may be shown; "
            reason += f"for {entries[0].gloss}, {chooser.why_nothing(entries[0])}"
        raise SignlookupError(f"there is nothing to publish: {reason}")
    title = options.title or folder.title or "Dictionary"

    def files(pages: Sequence[SiteEntry]) -> dict[str, bytes]:
        own_style, shown = (path / OWN_STYLE).is_file(), [page for page in pages if page.clips]
        return site_files(title, shown, fields.headings, own_style=own_style)

    def write_pages() -> None:
        """Make the folder a whole site of the chosen clips that it has, with nothing else."""
        written = files([_without_missing(page, folder) for page in made])
        folder.keep_only({*written, *_clip_files(made)})
        for name, data in written.items():
            folder.write(name, data)

    before = folder.clips()
    folder.begin({*files(made), *_clip_files(made)}, title, filters)
    # What may no longer be shown goes first, in case the long work is interrupted.
    write_pages()
    lacking = [
        (n, c) for n, page in enumerate(made) for c in _clip_files([page]) if c not in folder
    ]
    for number, name in counted("cutting clips", lacking, progress):
        wanted = [name] if name in _clip_files([made[number]]) else []
        while not content.cut(wanted, store, folder):
            made[number] = content.entry(entries[number])
            wanted = _clip_files([made[number]])
    write_pages()
    folder.write_manifest()

    signs = [sign for name in _clip_files(made) if (sign := content.sources[name].sign)]
    videos = {sign.track.video.id: sign.track.video for sign in signs}.values()
    if untracked := sum(not video.tracked for video in videos):
        log.warning("%d of the videos have no landmarks, so their clips are not cropped", untracked)
    if withheld := sorted(chooser.sources.withheld):
        log.warning(
            "text that names no speaker is left out for %s, since it may be that of somebody on "
            "another camera; if everybody in such recordings has agreed, give "
            "`unattributed_text=True`", ", ".join(video.name for video in withheld[:3]),
        )  # fmt: skip
    if stray := folder.stray_files():
        message = "%s also holds files that signlookup has not checked (%d), such as %s"
        log.warning(message, path, len(stray), ", ".join(stray[:3]))
    empty = (entry for entry, page in zip(entries, made, strict=True) if not page.clips)
    return PublishReport(
        path / "index.html", path / TABLE, [page.gloss for page in made if page.clips],
        sum(len(page.tokens) for page in made), len(videos),
        {entry.gloss: chooser.why_nothing(entry) for entry in empty},
        len(before - folder.clips()), list(chooser.skipped.values()),
    )  # fmt: skip


def _allowed(
    store: Store,
    entries: list[DictionaryEntry],
    options: SiteOptions,
    folder: SiteFolder,
    same_filters: bool,
) -> tuple[list[DictionaryEntry], Scope]:
    """Choose the entries and the part of the corpus that may be shown.

    A new filter that matches nothing is likely a mistake. If one that the site was made with
    matches nothing now, the last people whom it allowed have gone, and their clips must go too.
    """

    def chosen(choose: Callable[[], T], nothing: T, lost: str) -> T:
        try:
            return choose()
        except SignlookupError as error:
            if not folder.exists:
                raise
            if same_filters:
                log.warning("%s; so the site now shows %s", error, lost)
                return nothing
            advice = "still has its old clips, and `per_entry=` 0 takes the whole corpus out of it"
            raise SignlookupError(f"{error}; {folder.path} {advice}") from None

    scope, every = Scope([]), entries
    if wanted := options.entries:
        entries = chosen(lambda: choose_entries(every, wanted, narrow=True), [], "no entry")
    if options.per_entry and store.tracks():
        within, where = options.within, options.where
        scope = chosen(lambda: select(store, within, where), scope, "nothing of the corpus")
    return entries, scope


def _check_shared_fields(
    store: Store, entries: Sequence[DictionaryEntry], options: SiteOptions
) -> None:
    """Refuse to filter only the corpus, or only the dictionary, by a field that both have.

    Whoever asks for consent=public means it for every clip of the site.
    """
    listed = set(map(heading_key, field_names(entries)))
    metadata = {heading_key(n) for t in store.tracks() for n, v in fields_of(t).items() if v}
    given = [(argument, heading_key(one.field), one) for argument, one in options.conditions()]
    asked = {(argument, name) for argument, name, _ in given}
    sides = {"where": ("entries", listed, "dictionary")}
    if options.per_entry:
        sides["entries"] = "where", metadata, "corpus"
    for argument, name, condition in given:
        if argument in sides and not describes_form(name):
            other, has, owner = sides[argument]
            if name in has and (other, name) not in asked:
                raise SignlookupError(
                    f"the {owner} has a field {condition.field!r} too, to which `{argument}=` does "
                    f"not apply; also give `{other}=` {condition}, or the values that it allows"
                )


def _clip_files(pages: Sequence[SiteEntry]) -> list[str]:
    return [clip.file for page in pages for clip in (*page.clips, *page.tokens)]


def _without_missing(page: SiteEntry, folder: SiteFolder) -> SiteEntry:
    """Take the clips that are not cut yet off a page."""
    clips, tokens = ([c for c in some if c.file in folder] for some in (page.clips, page.tokens))
    return replace(page, clips=clips, tokens=tokens)


class _Fields:
    """These are the fields that were asked for. `of_entries` and `of_people` are by heading."""

    def __init__(self, store: Store, entries: Sequence[DictionaryEntry], names: Sequence[str]):
        listed = [*field_names(entries), _VARIANT]
        metadata = sorted({"signer", "recording"}.union(*map(metadata_of, store.tracks())))
        of_entries, of_people = list[str](), list[str]()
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
            (of_entries if of_entry else of_people).append(found)
        both = set(map(heading_key, of_entries)) & set(map(heading_key, of_people))
        self.of_entries, self.of_people = (
            {f"{owner}:{name}" if heading_key(name) in both else name: name for name in some}
            for owner, some in (("entry", of_entries), ("corpus", of_people))
        )
        self.headings = [*self.of_entries, *self.of_people]


class _Content:
    """This makes the entries of a site, and keeps the `sources` of their clips by file name."""

    def __init__(
        self, chooser: ExampleChooser, fields: _Fields, per_entry: int, ids: Mapping[str, str]
    ) -> None:
        self._chooser, self._fields, self._per_entry = chooser, fields, per_entry
        self._ids = {normalize_name(gloss): signbank_id for gloss, signbank_id in ids.items()}
        self.sources: dict[str, ClipSource] = {}

    def entry(self, entry: DictionaryEntry) -> SiteEntry:
        """Choose what an entry's page shows. It has no clips if nothing may be shown."""
        named, chooser = self._fields.of_entries, self._chooser
        tokens = chooser.tokens(entry, self._per_entry)
        of_variant = [heading for heading, name in named.items() if name == _VARIANT]
        clips = [
            self._clip(entry, source, dict.fromkeys(of_variant, variant or ""))
            for variant, source in chooser.own_clips(entry).items()
        ]
        if not clips and (sign := chooser.sign_alone(entry, tokens)):
            clips = [self._clip(entry, sign, {})]
        examples = [self._token(entry, source) for source in tokens] if clips else []
        # A token with no text may be the entry's clip already.
        examples = [e for e in examples if e.text or all(e.file != clip.file for clip in clips)]
        values = field_values(entry, named.values())
        return SiteEntry(
            entry.gloss, entry.signbank_id or self._ids.get(entry.key), entry.written_senses,
            entry.senses, {h: values[name] for h, name in named.items() if values[name]},
            clips, examples,
        )  # fmt: skip

    def _clip(
        self, entry: DictionaryEntry, source: ClipSource, fields: Mapping[str, str]
    ) -> SiteClip:
        name = f"media/{slug(entry.gloss)}_{source.key}.mp4"
        self.sources[name] = source
        return SiteClip(name, round(source.span[1] - source.span[0], 2), fields=fields)

    def _token(self, entry: DictionaryEntry, source: ClipSource) -> SiteClip:
        token = source.sign
        assert isinstance(token, Token)
        known = fields_of(token.track) | {"signer": token.track.signer or token.signer or ""}
        fields = {heading: known.get(name, "") for heading, name in self._fields.of_people.items()}
        clip = self._clip(entry, source, fields)
        start, end = shifted(token.span, -source.span[0])
        return replace(clip, sign=(max(start, 0.0), min(end, clip.seconds)), text=source.text)

    def cut(self, names: Sequence[str], store: Store, folder: SiteFolder) -> bool:
        """Cut those of some clips that a folder lacks. Tell whether it has them all now.

        One that fails becomes unusable, so that its page can be made again without it.
        """
        for name in (name for name in names if name not in folder):
            source, data = self.sources[name], None
            try:
                if not (data := source.mp4(store)):
                    message = "%s: the clip at %s is left out, as somebody is too near the signer"
                    log.warning(message, source.path, short_time(source.span[0]))
                    folder.unusable.add(source.key)
            except BadFileError as error:
                self._chooser.skip(error)
            if not data:
                self._chooser.unusable.add(source.key)
                return False
            folder.write(name, data)
        return True
