"""An index that a user's own extractor has made."""

import numpy as np
import pytest

from signlookup import Corpus, SignlookupError, tracking
from signlookup.core.landmarks import hands_of, mirrored, normalise
from signlookup.features.plugin import Excerpt
from tests.features.foreign import Hands


@pytest.fixture
def corpus(poses, tmp_path):
    corpus = Corpus(tmp_path / "index", features=Hands())
    corpus.add(poses.corpus)
    corpus.dictionary.add(poses.dictionary)
    return corpus


def test_without_the_extractor_only_new_footage_is_refused(corpus, poses):
    bare = Corpus(corpus.path)
    for query in ("HOUSE", "story-a.pose@1-2"):
        assert bare.search(query) == corpus.search(query) != []
    assert corpus.search(poses.dictionary / "HOUSE.pose")[0].start == bare.search("HOUSE")[0].start
    for job in (bare.search, bare.add):
        with pytest.raises(SignlookupError, match="needs the extractor 'hands'"):
            job(poses.dictionary / "HOUSE.pose")
    with pytest.raises(SignlookupError, match="needs the extractor 'hands'"):
        bare.dictionary.add(poses.corpus / "story-a.pose")
    assert len(bare.add(poses.corpus).unchanged) == 2


def test_a_new_version_encodes_the_index_anew_and_another_name_is_refused(corpus):
    same, newer, other = Hands(), Hands(), Hands()
    newer.version, other.name = "2027-01", "feet"
    Corpus(corpus.path, features=same).search("story-a.pose@1-2")
    assert same.calls == 0
    hits = Corpus(corpus.path, features=newer).search("story-a.pose@1-2")
    assert newer.calls >= 2 and hits == Corpus(corpus.path).search("story-a.pose@1-2")
    with pytest.raises(SignlookupError, match="holds hands features"):
        Corpus(corpus.path, features=other).search("HOUSE")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"dim": 7}, r"gave the shape \(\d+, 48\), not \(rows, 7\)"),
        ({"dim": None}, "an object with a name, a dim"),
        ({"name": "Pose"}, "is taken"),
    ],
)
def test_a_wrong_extractor_gets_a_short_error(poses, tmp_path, change, cause):
    vars(extractor := Hands()).update(change)
    with pytest.raises(SignlookupError, match=cause):
        Corpus(tmp_path / "index", features=extractor).add(poses.corpus)


def test_an_installed_package_adds_a_name(poses, cli, tmp_path, monkeypatch):
    package = tmp_path / "site/mine-1.0.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1.0\n")
    points = "[signlookup.features]\nMy-Hands = tests.features.foreign:Hands\nbroken = gone:X\n"
    (package / "entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(package.parent)
    monkeypatch.chdir(tmp_path)
    assert "broken, my-hands or files" in cli("index", poses.corpus, "--features", "hand").stderr
    assert "broken did not load" in cli("index", poses.corpus, "--features", "broken").stderr
    assert cli("index", poses.corpus, "--features", "my-hands").code == 0
    found = cli("search", poses.dictionary / "HOUSE.pose", "--format", "csv")
    assert found.code == 0 and "story-a.pose" in found.stdout


def test_a_mirrored_excerpt_swaps_the_hands_and_flips_the_pictures(footage):
    video = footage.dictionary / "SUN.mp4"
    (track,) = tracking.track(video)
    plain, mirror = Excerpt(track, video), Excerpt(track, video, mirror=True)
    hands, swapped = (hands_of(normalise(one.landmarks)) for one in (plain, mirror))
    np.testing.assert_allclose(swapped, hands[:, ::-1] * [-1, 1, 1], atol=1e-4)
    np.testing.assert_allclose(mirrored(mirror.landmarks), plain.landmarks, atol=1e-5)
    pictures = plain.pictures(32, rate=5)
    assert pictures.shape == (pytest.approx(len(track.points) / 5, abs=2), 32, 32, 3)
    assert np.array_equal(mirror.pictures(32, rate=5), pictures[:, :, ::-1])
