"""These routes serve the glossing view. The page keeps its own proposed signs, and sends them."""

import random
from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from signlookup.annotate.choices import choices, spelling
from signlookup.annotate.glossing import Glossing, dropped_signs, glossed_signs
from signlookup.annotations.finished import SignSpan, unmatched
from signlookup.annotations.gloss_names import GlossNames
from signlookup.annotations.tokens import Token
from signlookup.annotations.verdicts import Verdict, Verdicts
from signlookup.core.errors import SignlookupError
from signlookup.core.occurrences import Occurrence
from signlookup.core.spans import intersect_spans
from signlookup.core.text import normalize_name
from signlookup.dictionary.gloss_classifier import GlossClassifier
from signlookup.review import media
from signlookup.review.schemas import Json, Name, Seconds, check_span, mp4_response, person_by_id
from signlookup.spotting.open_index import OpenIndex
from signlookup_index.verdicts import VerdictKind

_AROUND = 2.0
"""The glosses and the text within these seconds of a stretch are shown with it."""

Hand = Literal["left", "right", "both"]


class Place(BaseModel):
    """A place is a span of one person's signing."""

    person: int
    start: Seconds
    end: Seconds


class Proposal(BaseModel):
    """A proposal is a sign that has no token yet, as the annotator has shaped it."""

    start: Seconds
    end: Seconds
    hand: Hand | None = None

    @property
    def sign(self) -> SignSpan:
        return SignSpan(self.start, self.end, self.hand)


class Change(Proposal):
    """A change is one verdict to store. Its gloss is `typed`, or else one that was offered."""

    kind: Literal["gloss", "placeholder", "dropped"]
    gloss: Name = ""
    typed: bool = False
    accepted: bool = True


class Known(BaseModel):
    tokens: list[Proposal] = Field([], max_length=500)
    dropped: list[Proposal] = Field([], max_length=500)


class StretchRequest(Place):
    """This asks what a stretch holds. With no `proposals`, the segmenter makes them.

    `known` has the tokens and the dropped signs that the page had beside its proposals.
    """

    annotator: Name
    proposals: list[Proposal] | None = Field(None, max_length=500)
    known: Known = Known(tokens=[], dropped=[])


class StepRequest(StretchRequest):
    """This stores some `changes` in a stretch, and may `finish` or `reopen` all of it.

    If the annotator took the changed sign for `unglossed`, another's gloss there stops the step.
    """

    changes: list[Change] = Field([], max_length=10)
    finish: bool = False
    reopen: bool = False
    new_hands: bool = False
    unglossed: Proposal | None = None


class UndoRequest(BaseModel):
    ids: list[Annotated[int, Field(ge=1, lt=2**31)]] = Field(max_length=100)
    annotator: Name


class FindRequest(BaseModel):
    """This asks for an unglossed stretch, or for the one just before or after a `time`."""

    way: Literal["next", "random", "before", "after"]
    person: int | None = None
    time: Seconds = 0.0
    annotator: Name = ""


class ChoicesRequest(Place):
    typed: Name = ""


def gloss_routes(index: OpenIndex) -> APIRouter:
    """Make the routes of the glossing view."""
    routes, store = APIRouter(prefix="/gloss"), index.store
    glossing, classifier, verdicts = Glossing(store), GlossClassifier(index), Verdicts(store)

    def occurrence(place: Place) -> Occurrence:
        check_span(place.start, place.end)
        return Occurrence(person_by_id(store, place.person), place.start, place.end)

    def spelt(typed: str) -> str:
        with classifier.known() as known:
            return spelling(typed, [known.entries[n].gloss for n in known.usable.nonzero()[0]])

    @routes.get("/progress")
    def progress() -> list[Json]:
        return [{"person": r.track.id, "done": r.done, "left": r.left} for r in glossing.progress()]

    @routes.post("/find")
    def find(body: FindRequest) -> Json | None:
        track = None if body.person is None else person_by_id(store, body.person)
        if body.way == "random":
            found = glossing.random_stretch(random.Random())
        elif body.way == "next" or track is None:
            found = glossing.next_stretch(track, body.time, body.annotator)
        elif body.way == "before":
            found = glossing.stretch_before(track, body.time)
        else:
            found = glossing.stretch_after(track, body.time)
        return _place(found) if found else None

    @routes.post("/stretch")
    def describe(body: StretchRequest) -> Json:
        stretch, table = occurrence(body), glossing.table()
        track, imported = stretch.track, table.imported
        around = Occurrence(track, stretch.start - _AROUND, stretch.end + _AROUND)
        found = table.around(around)
        known = ([one.sign for one in some] for some in (body.known.tokens, body.known.dropped))
        proposed = None if body.proposals is None else [one.sign for one in body.proposals]
        left = glossing.signs_to_gloss(stretch, found, proposed, *known)
        return {
            "tokens": [_token(*sign, body.annotator) for sign in glossed_signs(found, around)],
            "proposals": [_proposal(sign) for sign in left],
            "dropped": [_proposal(sign) for sign in dropped_signs(found, stretch)],
            "finished": intersect_spans([around.span], imported.glossed_in_full(track, found)),
            "text": [(piece.start, piece.end, piece.value) for piece in imported.text_at(around)],
        }

    def overtaken(body: StepRequest, new: list[Verdict]) -> str | None:
        """Say who has glossed a sign otherwise, while this annotator took it for unglossed."""
        if not body.unglossed:
            return None
        stretch, keys = occurrence(body), {verdict.key for verdict in new if verdict.accepted}
        for token, _ in glossing.signs(stretch):
            sign = token.sign_span.shifted(stretch.track.video.offset)
            others = _others(token, body.annotator) if not token.placeholder else []
            if others and token.key not in keys and not unmatched([body.unglossed.sign], [sign]):
                said = f"{', '.join(others)} has just glossed this sign as {token.gloss}"
                return f"{said}. Press the key again to disagree."
        return None

    @routes.post("/steps")
    def store_step(body: StepRequest) -> Json:
        stretch, names = occurrence(body), GlossNames(store)
        new = glossing.reopening(stretch, body.annotator) if body.reopen else []
        for change in body.changes:
            check_span(change.start, change.end)
            kind: VerdictKind = change.kind
            # An offered gloss may have been renamed since it was shown.
            gloss = spelt(change.gloss) if change.typed else names.current_name(change.gloss)
            verdict = Verdict(
                stretch.track, change.start, change.end, gloss if kind == "gloss" else "",
                accepted=change.accepted, annotator=body.annotator, made="", kind=kind,
                proposed=(change.start, change.end), hand=change.hand,
            )  # fmt: skip
            new.append(verdict)
        if refusal := overtaken(body, new):
            return {"refusal": refusal}
        ids = verdicts.record_all(new, new_hands=body.new_hands)
        # Another annotator may have taken a token back since the page last asked.
        if body.finish and not describe(body)["proposals"]:
            ids += verdicts.record_all(glossing.finishing(stretch, body.annotator))
        return {"ids": ids, **describe(body)}

    @routes.post("/undo")
    def undo(body: UndoRequest) -> None:
        for verdict_id in reversed(body.ids):
            verdicts.undo(body.annotator, verdict_id)

    @routes.post("/choices")
    def offer(body: ChoicesRequest) -> Json:
        with classifier.known() as known:
            offered = choices(classifier, known.priors.imported, occurrence(body), body.typed)
            tokens, rows = known.typical_tokens(choice.gloss for choice in offered), []
            for gloss, score in offered:
                row = known.rows.get(normalize_name(gloss))
                examples = () if row is None else known.entries[row].examples
                clip = next((example.id for example in examples if not example.in_corpus), None)
                shown: Json = {}
                if gloss in tokens and not clip:
                    shown = {"token": _place(tokens[gloss])}
                elif examples:
                    shown = {"example": clip or examples[0].id}
                count = 0 if row is None else int(known.tokens[row])
                rows.append({"gloss": gloss, "score": score, "tokens": count, **shown})
            row = known.rows.get(normalize_name(body.typed))
            is_new = row is None or not known.usable[row]
            return {"choices": rows, "typed": spelt(body.typed), "isNew": bool(is_new)}

    @routes.get("/examples/{number}")
    def example_clip(number: int) -> Response:
        with classifier.known() as known:
            dictionary = known.dictionary
        examples = (e for entry in dictionary.entries.values() for e in entry.examples)
        if not (example := next((e for e in examples if e.id == number), None)):
            raise SignlookupError("this example is no longer in the dictionary")
        person = dictionary.person(example)
        return mp4_response(media.example_clip(example, dictionary.track(example), person))

    return routes


def _place(at: Occurrence) -> Json:
    return {"person": at.track.id, "start": at.start, "end": at.end}


def _token(token: Token, disputed: bool, annotator: str) -> Json:
    """Describe a token. One from a `file` cannot be changed, and `others` have accepted it too."""
    return {
        "start": token.start,
        "end": token.end,
        "gloss": token.gloss,
        "placeholder": token.placeholder,
        "hand": token.annotation.hand if token.annotation else token.hand,
        "file": token.source.name if token.source else None,
        "others": _others(token, annotator),
        "isOwn": any(v.who == normalize_name(annotator) for v in token.verdicts),
        "disputed": disputed,
    }


def _others(token: Token, annotator: str) -> list[str]:
    """Name the other annotators who have accepted a token."""
    others = (v.annotator for v in token.verdicts if v.who != normalize_name(annotator))
    return list(dict.fromkeys(others))


def _proposal(sign: SignSpan) -> Json:
    """Describe a sign that has no token. A file's dominant or other hand cannot be stored."""
    return sign._asdict() | {"hand": sign.hand if sign.hand in get_args(Hand) else None}
