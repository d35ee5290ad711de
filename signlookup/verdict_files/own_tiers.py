"""Which of a user's gloss tiers an accepted hit belongs on: its signer's, for its hands."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from signlookup.annotations.file_tokens import place
from signlookup.annotations.gloss_names import GlossNames
from signlookup.annotations.token_table import TokenTable
from signlookup.annotations.tokens import Conflict
from signlookup.annotations.verdicts import Verdict
from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.landmarks import dominant_hand, hands_in
from signlookup.core.occurrences import Occurrence, same_person
from signlookup.core.spans import Span, to_frame
from signlookup.core.text import normalize_name
from signlookup.core.tracks import beside
from signlookup.formats import tiers as naming
from signlookup.formats.annotation import Annotation
from signlookup.formats.eaf import parse_xml, read_eaf
from signlookup.formats.eaf_glosses import Onto
from signlookup.formats.eaf_media import bases_of, elan_files
from signlookup_index.matching import absolute
from signlookup_index.records import TrackRecord

if TYPE_CHECKING:
    from signlookup_index import Store

_OTHER = {"left": "right", "right": "left"}


class OwnTiers:
    """The gloss tiers of the files in `base`: those in `patterns`, or else by their names."""

    def __init__(self, store: "Store", base: Sequence[Path], patterns: Sequence[str] = ()) -> None:
        self.store, self.patterns = store, patterns
        self._bases = bases_of(store, elan_files(base))
        found = TokenTable(store).all()
        _check_names(store, self._bases.values())
        self._tokens = {v.uid: token for token in found.tokens for v in token.verdicts}
        self._conflicts = {
            v.uid: c for c in found.conflicts for side in c[:2] for v in side.verdicts
        }
        self._people, self._seen = cache(self._read_people), cache(self._place_people)
        self._dominant = cache(lambda track_id: dominant_hand(store.landmarks(track_id)))
        self._tracks: dict[str, list[TrackRecord]] = defaultdict(list)
        for track in store.tracks():
            self._tracks[track.video.recording].append(track)
        self._signers = {normalize_name(track.signer) for track in store.tracks() if track.signer}
        for pattern in patterns if self._bases else ():
            files = (self._people(path).values() for path in self._bases.values())
            if not any(naming.named_tiers(own, [pattern]) for file in files for own in file):
                raise SignlookupError(f"none of the ELAN files has a tier {pattern!r}")

    def __call__(self, verdict: Verdict) -> tuple[Span | None, Onto | None]:
        """Give the seconds of the recording for a verdict's token, and the tiers for it."""
        token = self._tokens.get(verdict.uid)
        sign = token if token and not token.annotation else None
        return sign.moment if sign else None, self._onto(verdict, sign or verdict)

    def _onto(self, verdict: Verdict, sign: Occurrence) -> Onto | None:
        if not (verdict.accepted and (path := self._bases.get(verdict.track.video.recording))):
            return None
        if not self._people(path):
            return Onto(refusal="no tier is known to hold the glosses; choose with `tiers=`")
        if not (theirs := self._theirs(path, verdict.track)):
            return Onto(
                refusal="cannot tell which tiers are its signer's; name them in `metadata=`"
            )
        mark = f"accepted by {verdict.annotator}"
        if verdict.uid not in self._tokens and (conflict := self._conflicts.get(verdict.uid)):
            return Onto((), theirs, mark, _refusal(verdict, conflict))
        track = sign.track
        rows = (to_frame(time) - track.first_frame for time in sign.span)
        hands = hands_in(self.store.landmarks(track.id), *rows)
        if tiers := self._for_hands(theirs, hands, track):
            return Onto(tiers, theirs, mark)
        why = f"there is no tier for the {hands[0]} hand" if hands else "no hand is seen"
        return Onto((), theirs, mark, why)

    def _read_people(self, path: Path) -> dict[str, tuple[str, ...]]:
        """Each person's gloss tiers, empty ones too."""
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
        return {person: tuple(own) for person, own in people.items()}

    def _theirs(self, path: Path, track: TrackRecord) -> tuple[str, ...]:
        people, signer = self._people(path), normalize_name(track.signer or "")
        named = [own for who, own in people.items() if signer and signer in (who, _person(own[0]))]
        if len(named) == 1:
            return named[0]
        company = self._tracks[track.video.recording]
        if len(people) == 1 and all(same_person(track, t, same_sign=False) for t in company):
            ((who, own),) = people.items()
            return () if signer and who in self._signers else own
        if list(people) == [""] and all(
            other.id == track.id or (other.video.id == track.video.id and not beside(track, other))
            for other in company
        ):
            return people[""]  # One tier for all who take turns.
        placed = [
            people[who]
            for who, tracks in self._seen(path).items()
            if any(same_person(track, other, same_sign=False) for other in tracks)
        ]
        return placed[0] if len(placed) == 1 else ()

    def _place_people(self, path: Path) -> Mapping[str, list[TrackRecord]]:
        """The tracks on which each person's glosses lie, as an import would place them."""
        tiers = read_eaf(path).tiers
        whose = {name: who for who, own in self._people(path).items() for name in own}
        glosses = [said for name in whose for said in tiers[name] if said.gloss]
        counts: dict[str, Counter[TrackRecord]] = defaultdict(Counter)
        with suppress(BadFileError):
            for token in place(self.store, glosses):
                assert token.annotation
                counts[whose[token.annotation.tier or ""]][token.track] += 1
        return {
            who: [t for t, n in own.items() if 10 * n >= own.total()] for who, own in counts.items()
        }

    def _for_hands(
        self, theirs: Sequence[str], hands: Sequence[str], track: TrackRecord
    ) -> tuple[str, ...]:
        tiers = {naming.hand_of(name): name for name in reversed(theirs)}
        if len(hands) == 2 and "both" in tiers:
            return (tiers["both"],)
        if tiers.keys() & {"dominant", "other"}:
            strong = self._dominant(track.id)
            sides = {"dominant": strong, "other": _OTHER[strong]}
            tiers = {sides.get(hand or "", hand): name for hand, name in tiers.items()}
        if not hands and len(theirs) == 1:
            return tuple(theirs)
        found = (tiers.get(hand) or tiers.get(None) for hand in hands)
        return tuple(dict.fromkeys(filter(None, found)))


def _check_names(store: "Store", files: Iterable[Path]) -> None:
    """Refuse a file that uses a name for one gloss which a written hit would use for another."""
    paths, sources, names = set(map(absolute, files)), store.sources.all(), GlossNames(store)
    for own in (own for own in store.annotations.sets() if sources[own.source_id].path in paths):
        for value, gloss in sorted(
            {(a.value, a.gloss) for a in store.annotations.of_set(own) if a.gloss}
        ):
            if names.is_former(value) and normalize_name(names.meant(value)) != normalize_name(
                gloss
            ):
                reason = f"says {value} for {gloss}, but {value} now names another gloss"
                advice = "correct the file in ELAN, and import it"
                raise BadFileError(sources[own.source_id].path, f"{reason}: {advice}")


def _refusal(verdict: Verdict, conflict: Conflict) -> str:
    """Say why an accepted hit is no token."""
    if conflict.one.annotation:
        return (
            f"it overlaps {conflict.one.gloss} on {conflict.one.annotation.tier or 'a gloss tier'}"
        )
    others = [side.gloss for side in conflict[:2] if side.key != verdict.key]
    return f"it is also accepted as {others[0]}" if others else "another annotator rejected it"


def _person(tier: str, signer: str | None = None) -> str:
    return naming.person_of(Annotation("", 0.0, 0.0, "", tier, signer))
