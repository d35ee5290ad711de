"""Random small corpora in which cameras, files, hands, annotators and links overlap."""

import hashlib
import random
from dataclasses import replace

import numpy as np

from signlookup.annotations.annotation_sets import with_track
from signlookup.annotations.verdicts import Verdict
from signlookup.core.spans import merge_spans
from signlookup_index import Store
from signlookup_index.annotations import AnnotationRecord, AnnotationSet, NewSet
from signlookup_index.links import LinkedEntry, LinkRecord
from signlookup_index.records import Description, Encoding, NewTrack, NewVideo, Person, VideoFile
from signlookup_index.sources import SourceRecord
from signlookup_index.writer import writing

GLOSSES = "SUN", "Sun", "MOON", "RIVER", "HOUSE", "house", "TREE"
SIGNERS = None, None, "Ana", "ana", "Bo"
SECONDS = 80


def tangle(folder, seed, recordings=8, database=None):
    """Write a store whose recordings range from bare to crowded."""
    store, dice = Store(folder, database, create=True), random.Random(seed)
    frames = 25 * SECONDS
    track = NewTrack(0, (0, 0, 1, 1), np.ones((frames, 75, 3)), np.ones((frames, 2), np.float16))
    with writing(store) as writer:
        writer.set_encoding(Encoding("made-up", "0", {}, 2), None)
        for recording in range(recordings):
            for offset in (0.0, 1.2345)[: dice.randint(1, 2)]:
                name = f"{recording}-{offset}.mp4"
                file = VideoFile(folder / name, hashlib.sha256(name.encode()).hexdigest(), 1, 1)
                people = {n: Person(dice.choice(SIGNERS)) for n in range(1, dice.randint(2, 3))}
                about = Description(str(recording), offset, {"age": dice.choice("123")}, people)
                writer.add(NewVideo(file, SECONDS, [track] * len(people)), about)
    links = {gloss.casefold(): [] for gloss in GLOSSES}
    for tracks in store.snapshot().recordings.values():
        # Many spans are drawn from these few, so that some are the same and some only meet.
        usual = [_span(dice) for _ in range(12)]
        usual += [(end + gap, end + 0.4) for _, end in usual for gap in (0, 0.05)]
        for track in tracks:

            def span(offset=track.video.offset, usual=usual):
                start, end = dice.choice(usual) if dice.random() < 0.3 else _span(dice)
                return start + offset, end + offset

            for _ in range(dice.choice((0, 1, 1, 2))):
                _import(store, dice, track, [span() for _ in range(dice.choice((3, 20, 60)))])
            _judge(store, dice, track, [span() for _ in range(dice.choice((0, 0, 5, 60)))])
            for key in dice.choices([*links], k=dice.choice((0, 60))):
                links[key].append(LinkRecord(key, track.id, *span(), dice.randint(1, 9) / 10))
    store.links.add({LinkedEntry(key, "", "", 0.1, 1): own for key, own in links.items()})
    store.glosses.rename("TREE", "Wood", "2020-01-01T00:00:00")
    return store


def _span(dice):
    start = round(dice.uniform(1, SECONDS - 6), dice.choice((1, 3, 5)))
    return start, start + dice.choice((0.04, 0.3, 0.4, 0.5, 2.0))


def _import(store, dice, track, spans):
    signers, partial = dice.sample(SIGNERS, dice.randint(1, 2)), dice.choice((0, 0.2, 1))
    records = [
        AnnotationRecord(
            *span, gloss or "?", gloss, dice.choice("ab"), dice.choice((None, "left", "right")),
            dice.choice(signers), partial=dice.random() < partial,
        )
        for span, gloss in zip(spans, dice.choices([*GLOSSES, None], k=len(spans)), strict=True)
    ]  # fmt: skip
    path = store.path / f"{dice.getrandbits(32)}.eaf"
    path.touch()
    covered = merge_spans((r[:2] for r in records if not r.partial), 1.0)
    stored = with_track(AnnotationSet(0, "glosses", covered=covered, longest=2.1), track)
    source = SourceRecord(path, modified_ns=dice.randrange(3))
    store.annotations.replace([], [NewSet(stored, records)], source)


def _judge(store, dice, track, spans):
    kinds = ["hit"] * 9 + ["gloss", "placeholder", "dropped"] + ["finished"] * (dice.random() < 0.2)
    records, of_first_release = [], dice.choice((0, 0, 0, 0.1))
    for start, end in spans:
        kind, moved = dice.choice(kinds), dice.choice((0, 0, 0, 0.2))
        end += 3 * (kind == "finished")
        record = Verdict(
            track, start + moved, end + moved, dice.choice(GLOSSES) * (kind in ("hit", "gloss")),
            accepted=dice.random() < 0.4, annotator=dice.choice(("AB", "ab", "CD")),
            made=f"2021-01-0{dice.randint(1, 3)}T00:00:00", proposed=(start, end), kind=kind,
            hand=dice.choice((None, None, "left", "right")),
        ).to_record()  # fmt: skip
        old = dice.random() < of_first_release
        records.append((replace(record, track_key=None) if old else record, []))
    with store.verdicts.adding() as add:
        add(records)
