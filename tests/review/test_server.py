import io
import shutil
import socket
import tempfile
import zipfile

import pytest
from fastapi.testclient import TestClient

from signlookup import SignlookupError, video
from signlookup.core import limits
from signlookup.review.server import Server, create_app

HOME = "http://127.0.0.1:8765"


@pytest.fixture
def client(pose_corpus):
    return TestClient(create_app(pose_corpus, "secret", "ab"), f"{HOME}/secret/")


def test_only_its_own_page_is_answered(client):
    page = client.get("")
    assert "default-src 'self'" in page.headers["content-security-policy"]
    assert client.get("api/overview", headers={"Origin": HOME}).status_code == 200
    assert client.get("api/overview", headers={"Host": "localhost:9000"}).status_code == 200
    for headers in (
        {"Host": "rebound.example:8765"},
        {"Host": "127.0.0.1.example"},
        {"Origin": "http://127.0.0.1:9000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        assert client.get("api/overview", headers=headers).status_code == 403
    for path in ("/", "/api/overview", "/guess/api/overview"):
        assert client.get(HOME + path).status_code == 403


def test_only_indexed_footage_is_served(client, pose_corpus, tmp_path):
    person = pose_corpus.store.tracks()[0]
    asked = {"person": person.id, "start": 1, "end": 2}
    (tmp_path / "clip.mp4").write_bytes(client.get("api/clip", params=asked).content)
    assert video.probe(tmp_path / "clip.mp4").frames == 25
    assert client.get("api/clip", params=asked | {"end": 900}).status_code == 400
    assert client.get("api/clip", params=asked | {"end": "nan"}).status_code == 422
    assert client.get("%2e%2e/server.py").status_code == 404
    assert client.post("api/glosses", json={"gloss": str(person.video.path)}).status_code == 400
    pose_corpus.remove(person.video.path)
    assert client.get("api/clip", params=asked).status_code == 400


def test_uploads_are_limited_and_leave_nothing(client, poses, tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))

    def upload(name, content):
        return client.post("api/uploads", params={"name": name}, content=content)

    sign = (poses.dictionary / "SUN.pose").read_bytes()
    assert upload("../SUN_2.pose", sign).json()["name"] == "../SUN_2.pose"
    refused = upload("notes.mp4", b"not a video")
    assert (refused.status_code, refused.text.partition(":")[0]) == (400, "notes.mp4")
    assert not any((tmp_path / "temporary").iterdir())
    monkeypatch.setattr(limits, "MAX_UPLOAD_BYTES", len(sign) - 1)
    assert upload("SUN.pose", sign).status_code == 413
    assert upload("SUN.pose", iter([sign])).status_code == 411
    assert client.post("api/glosses", json={"gloss": "x" * 10**5}).status_code == 413


def test_several_recordings_export_as_one_archive(client, pose_corpus):
    assert client.get("api/export?format=eaf").status_code == 400
    said = {"proposed": [1, 2], "start": 1, "end": 2, "score": 0.5, "gloss": "A", "annotator": "ab"}
    for track, accepted in zip(pose_corpus.store.tracks(), (True, False), strict=True):
        client.post("api/verdicts", json=said | {"person": track.id, "accepted": accepted})
    archive = zipfile.ZipFile(io.BytesIO(client.get("api/export?format=eaf").content))
    assert archive.namelist() == ["story-a.checked.eaf", "story-b.checked.eaf"]
    assert "rejected" not in client.get("api/export?format=csv&rejected=false").text


def test_a_taken_port_and_a_missing_index_are_one_line_errors(cli, pose_corpus):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(SignlookupError, match="port"),
    ):
        Server(pose_corpus, taken.getsockname()[1])
    shutil.rmtree(pose_corpus.path)
    code, _, message = cli("serve", "--no-browser", "--index", pose_corpus.path)
    assert (code, message.count("\n")) == (1, 1)
