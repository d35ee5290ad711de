import shutil

import numpy as np
import pytest

from signlookup import Corpus
from signlookup.demo.footage import save_pose, write_video
from signlookup.demo.performance import RIGHT_HANDED, landmarks
from tests.indexing.scenes import Scene


@pytest.fixture
def files(poses, tmp_path):
    """A folder of story-a.pose and story-b.pose that a test may change."""
    return shutil.copytree(poses.corpus, tmp_path / "files")


@pytest.fixture
def corpus(files, tmp_path):
    corpus = Corpus(tmp_path / "index")
    corpus.add(files)
    return corpus


@pytest.fixture
def query(poses):
    return poses.dictionary / "BIRD.pose"


@pytest.fixture
def nobody(tmp_path):
    save_pose(tmp_path / "nobody.pose", np.full((30, 75, 3), np.nan))
    return tmp_path / "nobody.pose"


@pytest.fixture
def short_pose(tmp_path):
    save_pose(tmp_path / "short.pose", landmarks(["SUN"], RIGHT_HANDED)[0])
    return tmp_path / "short.pose"


@pytest.fixture(scope="session")
def short_video(tmp_path_factory):
    """Two signs in a real video file."""
    path = tmp_path_factory.mktemp("short") / "short.mp4"
    write_video(path, ["BIRD", "SUN"], RIGHT_HANDED)
    return path


@pytest.fixture
def scene(tmp_path, monkeypatch):
    return Scene(tmp_path, monkeypatch)
