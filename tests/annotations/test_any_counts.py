"""After any history of edits, renamings and verdicts, `count` agrees with a plain model.

The model knows five signs of one story by their numbers, and a gloss as an object with a name.
"""

import shutil
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from itertools import count as numbers
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from lxml import etree

from signlookup import Corpus, SignlookupError
from signlookup.annotations.verdicts import Verdicts
from signlookup.core.occurrences import Occurrence
from signlookup.demo import GLOSSES, RIGHT_HANDED
from signlookup.demo.footage import write_pose
from signlookup.dictionary.entries import Dictionary
from signlookup.formats.eaf_writing import Entry, write_eaf
from signlookup.verdict_files.export import verdicts_to_export, write_verdicts
from signlookup.verdict_files.imports import import_verdicts
from signlookup.verdict_files.own_tiers import OwnTiers

pytestmark = pytest.mark.slow

signs, picks = st.integers(0, 4), st.integers(0, 20)
ELAN, TABLE = "files/a.eaf", "files/story.csv"


@dataclass(eq=False)
class Gloss:
    name: str


@dataclass
class Written:
    """This is an annotation. One that was `added` from a hit is not glossed in full."""

    spelling: str
    gloss: Gloss
    added: bool = False


@dataclass
class Said:
    """This is a verdict. One that is `halved` was given on each half of the sign."""

    annotator: str
    sign: int
    gloss: Gloss
    accepted: bool
    halved: bool

    def overturns(self, old):
        if (old.annotator, old.sign) != (self.annotator, self.sign):
            return False
        if old.gloss is not self.gloss:
            return self.accepted and old.accepted
        return old.halved or not self.halved


def written_in(file):
    return {sign: (written.spelling, written.added) for sign, written in file.items()}


class Counts(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root, self.numbers = Path(tempfile.mkdtemp()).resolve(), numbers()
        self.folder = self.root / "project"
        (self.folder / "files").mkdir(parents=True)
        timed = write_pose(self.folder / "story.pose", list(GLOSSES)[:5], RIGHT_HANDED)
        self.spans = [(round(sign.start, 2), round(sign.end, 2)) for sign in timed]
        self.corpus = Corpus(self.folder / "index")
        self.corpus.add(self.folder / "story.pose")
        self.glosses = [Gloss(f"G{next(self.numbers)}") for _ in range(4)]
        self.files, self.said, self.exports = {}, [], []  # The file that was changed last is last.
        self.write(ELAN, [0, 1], 0)

    def teardown(self):
        shutil.rmtree(self.root, ignore_errors=True)

    def annotations(self):
        return [written for file in self.files.values() for written in file.values()]

    def in_use(self):
        used = {id(thing.gloss) for thing in (*self.annotations(), *self.said)}
        return [gloss for gloss in self.glosses if id(gloss) in used]

    def spelt(self, number):
        """Write a gloss by its present name, unless a file still has that name for another."""
        gloss = self.glosses[number % len(self.glosses)]
        if any(w.spelling == gloss.name and w.gloss is not gloss for w in self.annotations()):
            self.glosses.append(gloss := Gloss(f"G{next(self.numbers)}"))
        return Written(gloss.name, gloss)

    def saved(self, name, file):
        paths = None if name in self.files else self.folder / "files"
        if written_in(file) != written_in(self.files.get(name, {})):
            self.files.pop(name, None)
        self.files[name] = file
        assert not self.corpus.import_annotations(paths).skipped
        time.sleep(0.01)  # File times are coarser than the clock.

    @rule(
        name=st.sampled_from([ELAN, TABLE]),
        chosen=st.lists(signs, min_size=1, max_size=3),
        first=picks,
    )
    def write(self, name, chosen, first):
        path = self.folder / name
        file = {sign: self.spelt(first + sign) for sign in sorted(chosen)}
        entries = [Entry(*self.spans[sign], written.spelling) for sign, written in file.items()]
        if name == ELAN:
            write_eaf(path, [(self.folder / "story.pose", 0)], {"Gloss": entries}, overwrite=True)
        else:
            path.write_text(
                "start,end,gloss\n" + "".join(f"{e.start},{e.end},{e.value}\n" for e in entries)
            )
        self.saved(name, file)

    def tier(self, path):
        """Read an ELAN file, and map each sign to its value on the gloss tier."""
        tree = etree.parse(path)
        times = {
            s.get("TIME_SLOT_ID"): int(s.get("TIME_VALUE")) / 1000 for s in tree.iter("TIME_SLOT")
        }
        starts = [start for start, _ in self.spans]
        found = tree.iterfind("TIER[@TIER_ID='Gloss']/ANNOTATION/*")
        return tree, {starts.index(times[a.get("TIME_SLOT_REF1")]): a[0] for a in found}

    @precondition(lambda self: ELAN in self.files)
    @rule(number=picks, gloss=picks)
    def correct_in_elan(self, number, gloss):
        file = self.files[ELAN]
        sign, written = list(file)[number % len(file)], self.spelt(gloss)
        tree, values = self.tier(self.folder / ELAN)
        values[sign].text, written.added = written.spelling, file[sign].added
        tree.write(self.folder / ELAN)
        self.saved(ELAN, file | {sign: written})

    @rule(name=st.sampled_from([ELAN, TABLE]))
    def delete(self, name):
        if self.files.pop(name, None):
            (self.folder / name).unlink()
            assert list(self.corpus.import_annotations().deleted) == [self.folder / name]

    @rule()
    def carry_on_in_a_copy(self):
        copy = self.root / str(next(self.numbers))
        self.folder = shutil.copytree(self.folder, copy, copy_function=shutil.copy)
        self.corpus = Corpus(self.folder / "index")

    @precondition(lambda self: self.in_use())
    @rule(first=picks, second=picks, how=st.sampled_from(["rename", "merge", "swap"]))
    def rename(self, first, second, how):
        used, rename = self.in_use(), Dictionary(self.corpus).rename
        one, other, fresh = (
            used[first % len(used)],
            used[second % len(used)],
            f"G{next(self.numbers)}",
        )
        if how == "rename" or one is other:
            rename(one.name, fresh)
            one.name = fresh
        elif how == "swap":
            for old, new in ((one.name, fresh), (other.name, one.name), (fresh, other.name)):
                rename(old, new)
            one.name, other.name = other.name, one.name
        else:
            rename(one.name, other.name, merge=True)
            self.glosses.remove(one)
            for thing in (*self.annotations(), *self.said):
                thing.gloss = other if thing.gloss is one else thing.gloss

    @rule(
        annotator=st.sampled_from(["AB", "AB", "CD"]),
        sign=signs,
        gloss=picks,
        how=st.sampled_from(["accept", "reject", "accept both halves", "widen a half"]),
    )
    def judge(self, annotator, sign, gloss, how):
        (start, end), (track,) = self.spans[sign], self.corpus.store.tracks()
        middle = round((start + end) / 2, 3)
        hits = {
            "accept both halves": [(start, middle, None), (middle, end, None)],
            "widen a half": [(start, middle, (start, end)), (middle, end, None)],
        }.get(how, [(start, end, None)])
        gloss = self.glosses[gloss % len(self.glosses)]
        new = Said(annotator, sign, gloss, how != "reject", how == "accept both halves")
        for first, last, span in hits:
            hit = Occurrence(track, first, last)
            Verdicts(self.corpus.store).record(hit, gloss.name, new.accepted, annotator, span=span)
        self.said = [old for old in self.said if not new.overturns(old)] + [new]

    @precondition(lambda self: self.said)
    @rule(format=st.sampled_from(["csv", "eaf"]), number=picks)
    def export_and_import_some_export(self, format, number):
        store, path = self.corpus.store, self.root / f"{next(self.numbers)}.{format}"
        self.exports += write_verdicts(store, verdicts_to_export(store), format, path)
        for path in (self.exports[number % len(self.exports)], self.exports[-1]):
            path.touch()
            assert import_verdicts(store, [path]) == 0

    @precondition(lambda self: ELAN in self.files and any(said.accepted for said in self.said))
    @rule()
    def write_accepted_hits_onto_the_gloss_tier(self):
        store, path = self.corpus.store, self.folder / ELAN
        output, counted = self.folder / f"out{next(self.numbers)}", self.counted()
        if not (accepted := verdicts_to_export(store, rejected=False)):
            return
        written = self.files[ELAN].values()
        if any(w.spelling == g.name and w.gloss is not g for w in written for g in self.glosses):
            with pytest.raises(SignlookupError, match="now names another gloss"):
                OwnTiers(store, [path])
            return
        write_verdicts(store, accepted, "eaf", output, base=[path], own=OwnTiers(store, [path]))
        (output / path.name).replace(path)
        names = {gloss.name: gloss for gloss in self.glosses}
        file = {
            sign: self.files[ELAN].get(sign) or Written(value.text, names[value.text], added=True)
            for sign, value in self.tier(path)[1].items()
        }
        self.saved(ELAN, file)
        assert self.counted() == counted or TABLE in self.files  # The copy was saved later.

    def token(self, sign):
        """Give a sign's gloss and whether it is glossed in full, or None."""
        if there := [file[sign] for file in reversed(self.files.values()) if sign in file]:
            best = min(there, key=lambda written: written.added)
            return best.gloss.name, not best.added
        said = [one for one in self.said if one.sign == sign]
        said = [
            old
            for n, old in enumerate(said)
            if not any(new.overturns(old) for new in said[n + 1 :])
        ]
        accepted = [one for one in said if one.accepted]
        if len({id(one.gloss) for one in accepted}) != 1:
            return None
        gloss = accepted[0].gloss
        against = {one.annotator for one in said if one.gloss is gloss and not one.accepted}
        return (gloss.name, False) if against <= {one.annotator for one in accepted} else None

    def counted(self):
        if not (self.files or self.corpus.store.verdicts.counts()[True]):
            return {}
        return {row.gloss: (row.tokens, row.glossed) for row in self.corpus.count().itertuples()}

    @invariant()
    def counts_are_the_models(self):
        tokens = Counter(filter(None, map(self.token, range(len(self.spans)))))
        expected = {g: (tokens[g, True] + tokens[g, False], tokens[g, True]) for g, _ in tokens}
        assert self.counted() == expected
        learned = {
            sign.gloss: (sign.count, sign.glossed) for sign in self.corpus.priors().signs.values()
        }
        assert learned == expected


TestCounts = Counts.TestCase
TestCounts.settings = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    stateful_step_count=30,
    phases=[Phase.generate],  # Shrinking a history takes minutes.
    suppress_health_check=list(HealthCheck),
)
