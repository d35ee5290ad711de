"""Glossing sign by sign: how often the suggestions are right, the keys needed, and the speed.

    python benchmarks/glossing.py --work DIR [--index INDEX] [--only suggestions keys speed]

A simulated annotator goes through the second half of `aec` in order, with the first half and the
captions imported. Each token is stored as the page stores it. `--index` names an index of
`aec/corpus` to copy, which saves tracking it. The exit status is 1 if a floor is missed.
"""

import argparse
import csv
import hashlib
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from fastapi.routing import APIRoute

from signlookup import Corpus
from signlookup.annotate.choices import choices
from signlookup.annotate.glossing import Glossing
from signlookup.annotations.verdicts import Verdict, Verdicts
from signlookup.core.occurrences import Occurrence
from signlookup.core.spans import FPS, iou, overlap_length, shifted
from signlookup.core.text import normalize_name
from signlookup.core.tracks import WHOLE_PICTURE
from signlookup.dictionary.gloss_classifier import GlossClassifier
from signlookup.review import gloss_routes as routes
from signlookup_index.dates import now
from signlookup_index.records import Description, NewTrack, NewVideo, VideoFile
from signlookup_index.writer import writing

AEC = Path(__file__).resolve().parents[2] / "shared/data/aec"
FLOORS = {"first": 0.34, "in the top five": 0.53}
SECONDS_FLOOR = 0.3
NEAR_ENOUGH = 0.5
"""The annotator leaves a segment as it is if it has this IoU with the true sign."""
missed: list[str] = []


def half_glossed(work: Path, index: Path | None, name: str) -> Corpus:
    if not (base := work / "aec").exists():
        draft = work / "aec.part"
        shutil.rmtree(draft, ignore_errors=True)
        with Corpus(shutil.copytree(index, draft) if index else draft) as corpus:
            if not index:
                corpus.add(AEC / "corpus")
            corpus.import_annotations([AEC / "first-half.csv", AEC / "subtitles"])
        draft.rename(base)
    shutil.rmtree(work / name, ignore_errors=True)
    return Corpus(shutil.copytree(base, work / name))


def truth(corpus: Corpus, name: str = "second-half.csv") -> list[tuple[Occurrence, str]]:
    tracks = {track.video.path.name: track for track in corpus.store.tracks()}
    with (AEC / name).open(encoding="utf-8") as file:
        rows = sorted(csv.DictReader(file), key=lambda row: (row["video"], float(row["start"])))
    return [
        (Occurrence(tracks[row["video"]], float(row["start"]), float(row["end"])), row["gloss"])
        for row in rows
        if row["gloss"].strip()
    ]


def glossed(at: Occurrence, gloss: str) -> Verdict:
    return Verdict(
        at.track, *at.span, gloss, accepted=True, annotator="AB", made="", proposed=at.span,
        kind="gloss",
    )  # fmt: skip


def suggestion_ranks(corpus: Corpus) -> np.ndarray:
    """The place of the right gloss for each true sign, from 0, or infinity if it is not known."""
    classifier, ranks = GlossClassifier(corpus), []
    for at, gloss in truth(corpus):
        keys = [normalize_name(found) for found, _ in classifier.rank_at(at)]
        ranks.append(keys.index(key) if (key := normalize_name(gloss)) in keys else np.inf)
        Verdicts(corpus.store).record_all([glossed(at, gloss)])
    return np.array(ranks)


def suggestions(corpus: Corpus) -> None:
    ranks = suggestion_ranks(corpus)
    print(f"{len(ranks)} tokens, {np.isinf(ranks).mean():.1%} with a gloss never seen before")
    for (name, floor), most in zip(FLOORS.items(), (1, 5), strict=True):
        right = ranks < most
        error = right.std() / np.sqrt(len(right))
        print(f"{name}: {right.mean():.1%} ± {error:.1%} (floor {floor:.0%})", flush=True)
        if right.mean() < floor:
            missed.append(name)


def keys_for_gloss(classifier: GlossClassifier, at: Occurrence, gloss: str) -> int:
    """A digit; or letters until the gloss is offered, and Tab; or all its letters, and Enter."""
    with classifier.known() as known:
        for letters in range(len(gloss)):
            offered = choices(classifier, known.priors.imported, at, gloss[:letters])
            keys = [normalize_name(choice.gloss) for choice in offered]
            if (key := normalize_name(gloss)) in keys:
                if not letters:
                    return 1
                # An annotator types on rather than go far down the list.
                if keys.index(key) <= 1:
                    return min(letters + keys.index(key), len(gloss)) + 1
    return len(gloss) + 1


def segment_edits(
    proposals: list[tuple[float, float]], sign: tuple[float, float], keys: Counter[str]
) -> tuple[float, float]:
    """Drop, join, split, add or move segments until the first fits a true sign, and take it."""
    while proposals and proposals[0][1] <= sum(sign) / 2 and not fits(proposals, sign):
        first = proposals.pop(0)
        if proposals and 2 * overlap_length(first, sign) > first[1] - first[0]:
            proposals[0] = first[0], proposals[0][1]
            keys["join"] += 1
        else:
            keys["drop"] += 1
    if not (proposals and overlap_length(proposals[0], sign)):
        proposals.insert(0, (sign[0], sign[0] + 0.48))
        keys["add"] += 1
    while not fits(proposals, sign):
        (start, end), middle = proposals[0], round(sum(proposals[0]) / 2 * FPS) / FPS
        joined = (start, proposals[1][1]) if len(proposals) > 1 else (start, end)
        if iou(joined, sign) >= NEAR_ENOUGH:
            proposals[:2] = [joined]
            keys["join"] += 1
        elif end - start >= 0.16 and iou((start, middle), sign) > iou((start, end), sign):
            proposals[:1] = [(start, middle), (middle, end)]
            keys["split"] += 1
        else:
            steps = [(a / FPS, b / FPS) for a, b in ((-1, 0), (1, 0), (0, -1), (0, 1))]
            moved = max(((start + a, end + b) for a, b in steps), key=lambda s: iou(s, sign))
            if len(proposals) > 1 and proposals[1][0] <= max(end, moved[1]) + 1e-6:
                proposals[1] = min(moved[1], proposals[1][1] - 2 / FPS), proposals[1][1]
            proposals[0] = moved
            keys["move an end"] += 1
    return shifted(proposals.pop(0), 0)


def fits(proposals: list[tuple[float, float]], sign: tuple[float, float]) -> bool:
    return iou(proposals[0], sign) >= NEAR_ENOUGH


def keys(corpus: Corpus) -> None:
    glossing, classifier = Glossing(corpus.store), GlossClassifier(corpus)
    pressed, signs, verdicts = Counter[str](), truth(corpus), Verdicts(corpus.store)
    typing, count, one_key = sum(len(gloss) + 1 for _, gloss in signs), len(signs), 0
    for track in corpus.store.tracks():
        waiting = [(at, gloss) for at, gloss in signs if at.track.id == track.id]
        while waiting and (stretch := glossing.next_stretch(track, waiting[0][0].start - 0.4)):
            proposals = glossing.proposals(stretch)
            while waiting and sum(waiting[0][0].span) / 2 < stretch.end:
                true, gloss = waiting.pop(0)
                at = Occurrence(track, *segment_edits(proposals, true.span, pressed))
                pressed["gloss"] += (used := keys_for_gloss(classifier, at, gloss))
                one_key += used == 1
                verdicts.record_all([glossed(at, gloss)])
            pressed.update(drop=len(proposals), finish=1)
            verdicts.record_all(glossing.finishing(stretch, "AB"))
        count -= len(waiting)
    parts = ", ".join(f"{name} {total / count:.2f}" for name, total in pressed.most_common())
    print(f"keys for each of {count} tokens: {pressed.total() / count:.2f} ({parts})")
    print(f"glossed with one key: {one_key / count:.1%}")
    print(f"typing each gloss and Enter, with no keys for its times: {typing / len(signs):.2f}")


def enlarge(corpus: Corpus, hours: float) -> None:
    """Add half-hour videos that repeat `aec`, glossed in the view with about 2,500 glosses."""
    store, chance = corpus.store, np.random.default_rng(0)
    source = max(store.tracks(), key=lambda track: track.frames)
    frames, signs = 1800 * FPS, [s for s in truth(corpus, "truth.csv") if s[0].track == source]
    arrays = store.landmarks(source.id), store.features(source.id)
    tiled = [np.resize(array, (frames, *array.shape[1:])) for array in arrays]
    with writing(store) as writer:
        for number in range(round(2 * hours)):
            name = f"repeat-{number:02}"
            digest = hashlib.sha256(name.encode()).hexdigest()
            file = VideoFile(writer.path / f"{name}.mp4", digest, 1, 1)
            writer.add(
                NewVideo(file, 1800.0, [NewTrack(0, WHOLE_PICTURE, *tiled)]), Description(name)
            )
    zipf = 1 / np.arange(1, 2101)

    def tokens(track: Occurrence) -> Iterator[Verdict]:
        for lap in range(frames // source.frames + 1):
            ranks = chance.choice(len(zipf), len(signs), p=zipf / zipf.sum())
            for (at, gloss), rank in zip(signs, ranks, strict=True):
                moved = Occurrence(track.track, *shifted(at.span, lap * source.frames / FPS))
                if moved.end < track.end:
                    yield glossed(moved, f"SIGN{rank}" if lap else gloss)

    verdicts, glossing = Verdicts(store), Glossing(store)
    verdicts.record_all([glossed(*signs[-1])])
    stored = verdicts.all()[0]  # Its fingerprints give the rows their real size.
    for track in store.tracks("repeat-*"):
        done = Occurrence(track, 0.0, 1700.0)
        new = [*tokens(done), *glossing.finishing(done, "AB")]
        with store.verdicts.adding() as add:
            dated = (replace(v, made=now(), fingerprints=stored.fingerprints) for v in new)
            add([(verdict.to_record(), []) for verdict in dated])


def speed(work: Path, index: Path | None) -> None:
    """Time the page's two requests, from a key to the next suggestions, late in a long video."""
    if not (large := work / "10h").exists():
        with half_glossed(work, index, "10h.part") as corpus:
            enlarge(corpus, 10)
            corpus.prepare()
        (work / "10h.part").rename(large)
    corpus, began = Corpus(large), time.process_time()
    for word in ("first", "next"):
        corpus.dictionary.lookup("repeat-03.mp4@1:02-1:02.6")
        print(f"{word} lookup: {time.process_time() - began:.2f} CPU s", flush=True)
        began = time.process_time()
    served = routes.gloss_routes(corpus).routes
    call = {r.path.rpartition("/")[2]: r.endpoint for r in served if isinstance(r, APIRoute)}
    people = corpus.store.tracks("repeat-07*")[0], corpus.store.tracks("signer-b*")[0]
    print(f"{corpus.store.verdicts.counts()[True]} tokens, {len(corpus.priors().signs)} glosses")
    for track in people:
        began, stored, seconds = time.process_time(), [], []
        place = call["find"](routes.FindRequest(way="next", person=track.id)) | {"annotator": "AB"}
        signs = call["stretch"](routes.StretchRequest(**place))["proposals"]
        offered = call["choices"](routes.ChoicesRequest(person=track.id, **signs[0]))
        opening = time.process_time() - began
        while len(signs) > 1:
            began, wall = time.process_time(), time.perf_counter()
            change = routes.Change(**signs[0], kind="gloss", gloss=offered["choices"][1]["gloss"])
            step = call["steps"](routes.StepRequest(**place, proposals=signs, changes=[change]))
            signs, stored = step["proposals"], stored + step["ids"]
            offered = call["choices"](routes.ChoicesRequest(person=track.id, **signs[0]))
            seconds.append((time.process_time() - began, time.perf_counter() - wall))
        call["undo"](routes.UndoRequest(ids=stored, annotator="AB"))
        (cpu, wall), slowest = np.median(seconds, 0), np.max(seconds, 0)[0]
        print(
            f"{track.video.path.name}: opens in {opening:.2f} CPU s; next suggestions in {cpu:.3f}"
            f" CPU s, {wall:.3f} s of wall time, at most {slowest:.3f} CPU s"
            f" (floor {SECONDS_FLOOR})"
        )
        if slowest > SECONDS_FLOOR:
            missed.append("speed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--index", type=Path)
    parts = ["suggestions", "keys", "speed"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    for part in (suggestions, keys):
        if part.__name__ in args.only:
            with half_glossed(args.work, args.index, part.__name__) as corpus:
                part(corpus)
    if "speed" in args.only:
        speed(args.work, args.index)
    if missed:
        raise SystemExit(f"floors missed: {', '.join(missed)}")


if __name__ == "__main__":
    main()
