"""This module chooses the user's gloss tiers for an accepted hit, by its signer and its hands."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from signlookup.annotations.gloss_names import GlossNames
from signlookup.annotations.token_table import TokenTable, place_annotations
from signlookup.annotations.tokens import Conflict, Token
from signlookup.annotations.verdicts import Verdict
from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.landmarks import dominant_hand, signing_hands
from signlookup.core.occurrences import same_person
from signlookup.core.spans import Span, to_frame
from signlookup.core.text import normalize_name
from signlookup.core.tracks import seen_together
from signlookup.formats import tiers as naming
from signlookup.formats.annotation import Annotation
from signlookup.formats.eaf import parse_xml, read_eaf
from signlookup.formats.eaf_glosses import TierTarget
from signlookup.formats.eaf_media import elan_files, files_by_recording
from signlookup_index import Store
from signlookup_index.records import TrackRecord
from signlookup_index.selection import absolute

_OTHER_HAND = {"left": "right", "right": "left"}
_GIVEN_HANDS: dict[str | None, tuple[str, ...]] = {
    "left": ("left",),
    "right": ("right",),
    "both": ("left", "right"),
}
_FEWEST_TOKENS, _NEARLY_ALL = 2, 0.8


class OwnTiers:
    """This says, when called with a verdict, where it goes in the user's ELAN files in `base`.

    Their gloss tiers are those that match `patterns`, or else those that are named as gloss tiers.
    """

    def __init__(self, store: Store, base: Sequence[Path], patterns: Sequence[str] = ()) -> None:
        self.store, self.patterns = store, patterns
        self._bases = files_by_recording(store, elan_files(base))
        found = TokenTable(store).all()
        _check_names(store, self._bases.values())
        self._tokens = {v.uid: token for token in found.tokens for v in token.verdicts}
        self._usual_hands = usual_hands(found.tokens)
        self._conflicts = {
            v.uid: c for c in found.conflicts for side in c[:2] for v in side.verdicts
        }
        self._people, self._tracks_of_people = cache(self._read_people), cache(self._place_people)
        self._dominant = cache(lambda track_id: dominant_hand(store.landmarks(track_id)))
        self._tracks: dict[str, list[TrackRecord]] = defaultdict(list)
        for track in store.tracks():
            self._tracks[track.video.recording].append(track)
        self._signers = {normalize_name(track.signer) for track in store.tracks() if track.signer}
        for pattern in patterns if self._bases else ():
            files = (self._people(path).values() for path in self._bases.values())
            if not any(naming.named_tiers(tiers, [pattern]) for file in files for tiers in file):
                raise SignlookupError(f"none of the ELAN files has a tier {pattern!r}")

    def __call__(self, verdict: Verdict) -> tuple[Span | None, TierTarget | None]:
        """Give the span of a verdict's token in seconds of the recording, and the tiers for it."""
        token = self._tokens.get(verdict.uid)
        sign = token if token and not token.annotation else None
        return sign.moment if sign else None, self._target(verdict, sign or verdict)

    def _target(self, verdict: Verdict, sign: Token) -> TierTarget | None:
        """Choose an accepted hit's tiers, or say why it has none. A rejection gives None."""
        if not (verdict.accepted and (path := self._bases.get(verdict.track.video.recording))):
            return None
        if not self._people(path):
            return TierTarget(refusal="no tier is known to hold the glosses; choose with `tiers=`")
        if not (signer_tiers := self._tiers_of_signer(path, verdict.track)):
            why = "cannot tell which tiers are its signer's; name them in `metadata=`"
            return TierTarget(refusal=why)
        label = f"accepted by {verdict.annotator}"
        if verdict.uid not in self._tokens and (conflict := self._conflicts.get(verdict.uid)):
            return TierTarget((), signer_tiers, label, _refusal(verdict, conflict))
        track, usual = sign.track, self._usual_hands.get(verdict.key)
        first, end = (to_frame(time) - track.first_frame for time in sign.span)
        landmarks = self.store.landmarks(track.id)
        hands = _GIVEN_HANDS.get(sign.hand) or signing_hands(landmarks, first, end, usual)
        if tiers := self._for_hands(signer_tiers, hands, track):
            return TierTarget(tiers, signer_tiers, label)
        unseen = "no hand is seen" if track.video.tracked else "no landmarks say which hand signs"
        why = f"there is no tier for the {hands[0]} hand" if hands else unseen
        return TierTarget((), signer_tiers, label, why)

    def _read_people(self, path: Path) -> dict[str, tuple[str, ...]]:
        """Map each person in a file to their gloss tiers, empty ones too."""
        tiers = {tier.get("TIER_ID", ""): tier for tier in parse_xml(path).iterfind("TIER")}
        parents = {name: t.attrib["PARENT_REF"] for name, t in tiers.items() if t.get("PARENT_REF")}
        names = [name for name in tiers if not naming.is_ours(name)]
        chosen = naming.named_tiers(names, self.patterns)
        names = [n for n in names if not (naming.names_text(n) or naming.names_no_glosses(n))]
        for options in (names, [name for name in names if len(tiers[name])]):
            with suppress(BadFileError):
                if not (chosen or self.patterns):
                    chosen = naming.gloss_tiers(path, options, parents)
        signers = {
            n: tier.get("PARTICIPANT", "").strip() for n, tier in tiers.items() if n in chosen
        }
        people = defaultdict(list)
        for name, signer in signers.items():
            # The participant may be given for only one of a pair.
            pair = {who for n, who in signers.items() if who and _person(n) == _person(name)}
            people[_person(name, signer or (min(pair) if len(pair) == 1 else None))].append(name)
        return {person: tuple(group) for person, group in people.items()}

    def _tiers_of_signer(self, path: Path, track: TrackRecord) -> tuple[str, ...]:
        """Find the gloss tiers of the person on a track, or none if that is unclear."""
        people, signer = self._people(path), normalize_name(track.signer or "")
        named = [ts for who, ts in people.items() if signer and signer in (who, _person(ts[0]))]
        if len(named) == 1:
            return named[0]
        others = self._tracks[track.video.recording]
        if len(people) == 1 and all(same_person(track, t, same_sign=False) for t in others):
            ((who, tiers),) = people.items()
            return () if signer and who in self._signers else tiers
        if list(people) == [""] and all(
            other.id == track.id
            or (other.video.id == track.video.id and not seen_together(track, other))
            for other in others
        ):
            return people[""]  # One tier for all who take turns.
        placed = [
            people[who]
            for who, tracks in self._tracks_of_people(path).items()
            if any(same_person(track, other, same_sign=False) for other in tracks)
        ]
        return placed[0] if len(placed) == 1 else ()

    def _place_people(self, path: Path) -> Mapping[str, list[TrackRecord]]:
        """Map each person in a file to the tracks on which an import would place their glosses."""
        tiers = read_eaf(path).tiers
        whose = {name: who for who, group in self._people(path).items() for name in group}
        glosses = [a for name in whose for a in tiers[name] if a.gloss]
        counts: dict[str, Counter[TrackRecord]] = defaultdict(Counter)
        with suppress(BadFileError):
            for token in place_annotations(self.store, glosses):
                assert token.annotation
                counts[whose[token.annotation.tier or ""]][token.track] += 1
        return {
            who: [t for t, n in group.items() if 10 * n >= group.total()]
            for who, group in counts.items()
        }

    def _for_hands(
        self, signer_tiers: Sequence[str], hands: Sequence[str], track: TrackRecord
    ) -> tuple[str, ...]:
        """Choose, among a signer's tiers, those for the hands that make a sign."""
        tiers = {naming.hand_of(name): name for name in reversed(signer_tiers)}
        if len(hands) == 2 and "both" in tiers:
            return (tiers["both"],)
        if tiers.keys() & {"dominant", "other"}:
            strong = self._dominant(track.id)
            sides = {"dominant": strong, "other": _OTHER_HAND[strong]}
            tiers = {sides.get(hand or "", hand): name for hand, name in tiers.items()}
        if not hands and len(signer_tiers) == 1:
            return tuple(signer_tiers)
        found = (tiers.get(hand) or tiers.get(None) for hand in hands)
        return tuple(dict.fromkeys(filter(None, found)))


class ImportedFiles(NamedTuple):
    """These are imported ELAN `files` or their folder, with the gloss `tiers` named on import."""

    files: list[Path]
    tiers: list[str]


def imported_elan_files(store: Store) -> dict[Path, ImportedFiles]:
    """Map each folder from which ELAN files were imported to what `OwnTiers` needs of them."""
    sources = [source for source in store.sources.all().values() if not source.forgotten]
    folders, found = {s.path for s in sources if s.is_folder}, dict[Path, ImportedFiles]()
    for source in sources:
        if source.path.suffix.lower() == ".eaf" and source.path.is_file():
            whole = next((above for above in source.path.parents if above in folders), None)
            files, tiers = found.setdefault(whole or source.path.parent, ImportedFiles([], []))
            files[:] = [whole] if whole else [*files, source.path]
            tiers += [tier for tier in source.options.get("tiers", ()) if tier not in tiers]
    return found


def usual_hands(tokens: Iterable[Token]) -> dict[str, int]:
    """Map the key of each gloss to 1 or 2, if nearly all of its tokens have so many hands.

    Only the user's own annotations count, and not those that were added from accepted hits.
    """
    counts: dict[str, Counter[int]] = defaultdict(Counter)
    for token in tokens:
        if (own := token.annotation) and own.hand and (token.in_full or not token.verdicts):
            counts[token.key][2 if own.hand == "both" else 1] += 1
    return {
        key: hands
        for key, seen in counts.items()
        for hands, count in seen.items()
        if count >= max(_FEWEST_TOKENS, _NEARLY_ALL * seen.total())
    }


def _check_names(store: Store, files: Iterable[Path]) -> None:
    """Refuse a file that uses a name for one gloss which a written hit would use for another."""
    paths, sources, names = set(map(absolute, files)), store.sources.all(), GlossNames(store)
    for stored in (s for s in store.annotations.sets() if sources[s.source_id].path in paths):
        uses = {(a.value, a.gloss) for a in store.annotations.of_set(stored) if a.gloss}
        for value, gloss in sorted(use for use in uses if names.is_former(use[0])):
            if normalize_name(names.current_name(value)) != normalize_name(gloss):
                reason = f"says {value} for {gloss}, but {value} now names another gloss"
                advice = "correct the file in ELAN, and import it"
                raise BadFileError(sources[stored.source_id].path, f"{reason}: {advice}")


def _refusal(verdict: Verdict, conflict: Conflict) -> str:
    """Say why an accepted hit did not become a token."""
    if annotation := conflict.one.annotation:
        return f"it overlaps {conflict.one.gloss} on {annotation.tier or 'a gloss tier'}"
    others = [side.gloss for side in conflict[:2] if side.key != verdict.key]
    return f"it is also accepted as {others[0]}" if others else "another annotator rejected it"


def _person(tier: str, signer: str | None = None) -> str:
    """Give the key of the person whom a tier is about."""
    return naming.person_of(Annotation("", 0.0, 0.0, "", tier, signer))
