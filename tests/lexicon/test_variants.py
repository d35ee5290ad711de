import shutil

import numpy as np
import pytest

from signlookup import Corpus, SignlookupError
from signlookup.demo import LEFT_HANDED, RIGHT_HANDED
from signlookup.demo.footage import write_pose
from signlookup.lexicon.groups import kept_groups
from signlookup.lexicon.variants import cluster_forms
from signlookup.models.layers import unit

STORIES = {
    "ana": (RIGHT_HANDED, "north", "HOUSE SUN HOUSE BIRD HOUSE"),
    "ben": (LEFT_HANDED, "north", "SUN HOUSE RAIN HOUSE"),
    "cy": (RIGHT_HANDED, "south", "RIVER SUN RIVER MOON RIVER"),
}
"""Both HOUSE and RIVER are glossed as HOME."""


@pytest.fixture(scope="module")
def glossed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("variants")
    people, glosses = ["video,signer,region"], ["video,start,end,gloss"]
    for name, (signer, region, story) in STORIES.items():
        people.append(f"{name}.pose,{name},{region}")
        for sign in write_pose(folder / f"{name}.pose", story.split(), signer):
            gloss = "HOME" if sign.gloss in ("HOUSE", "RIVER") else sign.gloss
            glosses.append(f"{name}.pose,{sign.start},{sign.end},{gloss}")
    (folder / "people.csv").write_text("\n".join(people))
    (folder / "glosses.csv").write_text("\n".join(glosses))
    with Corpus(folder / "index") as corpus:
        corpus.add(folder.glob("*.pose"), metadata=folder / "people.csv", workers=1)
        corpus.import_annotations(folder / "glosses.csv")
    return folder / "index"


@pytest.fixture
def corpus(glossed, tmp_path):
    return Corpus(shutil.copytree(glossed, tmp_path / "index"))


def test_forms_are_told_apart_and_the_other_hand_is_no_form(corpus, cli):
    table = corpus.discover(gloss="home")
    assert table.groupby(["group", "signer"]).size().to_dict() == {
        (1, "ana"): 3, (1, "ben"): 2, (2, "cy"): 3,
    }  # fmt: skip
    assert [(g.gloss, len(g.members)) for g in kept_groups(corpus.store)] == [
        ("HOME", 5),
        ("HOME", 3),
    ]
    assert list(corpus.discover(gloss="SUN").group) == [1, 1, 1]
    assert list(corpus.discover(gloss="MOON").group) == [1]
    assert list(corpus.discover(gloss="HOME", where="region=north").group) == [1] * 5
    shown = cli("discover", "HOME", "--index", corpus.path).stdout
    assert "Group 2, 3 of 8 tokens\nsigner: cy (3 of 3)\nregion: south (3 of 3)\n" in shown


def test_top_limits_the_screen_and_the_page_but_not_the_totals(corpus, cli):
    assert len(corpus.discover(1, gloss="HOME")) == 8
    shown = cli("discover", "HOME", "--top", "1", "--index", corpus.path).stdout
    assert "Group 1, 5 of 8 tokens" in shown and "Group 2" not in shown and "1 more group" in shown
    assert [len(group.members) for group in kept_groups(corpus.store)] == [5]


@pytest.mark.parametrize(
    ("gloss", "cause"),
    [("HOEM", "no tokens of HOEM"), ("*", "several"), ("SUN HOME", "several"), (" ", "empty")],
)
def test_a_mistake_leaves_the_last_groups(corpus, gloss, cause):
    corpus.discover(gloss="HOME")
    with pytest.raises(SignlookupError, match=cause):
        corpus.discover(gloss=gloss)
    assert len(kept_groups(corpus.store)) == 2


@pytest.mark.parametrize(("tokens", "noise"), [(30, 0.5), (30, 1.5), (2500, 1.0)])
def test_forms_are_found_whatever_the_noise_and_the_number_of_tokens(tokens, noise):
    random = np.random.default_rng(0)
    forms = random.permutation(np.arange(tokens) % 3 == 0).astype(int)
    views = random.normal(size=(2, 2, 400))[forms] + noise * random.normal(size=(tokens, 2, 400))
    left_handed = random.random(tokens) < 0.3
    views[left_handed] = views[left_handed, ::-1]
    assert cluster_forms(unit(views)).tolist() == forms.tolist()
