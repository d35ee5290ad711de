"""What a published site may show, and what it does to its folder."""

import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest

from signlookup import Corpus, SignlookupError, video
from signlookup.core.occurrences import Occurrence
from signlookup.core.spans import overlap_length
from signlookup.core.tracks import LEFT_SHOULDER, RIGHT_SHOULDER, Track
from signlookup.dictionary.saved_examples import save_clip, save_span
from signlookup.dictionary.site.clip_sources import CorpusClipSources
from signlookup.dictionary.site.cropping import crop_away, without_bystanders
from signlookup.dictionary.site.pages import slug
from signlookup.formats.footage_files import SITE_MANIFEST
from signlookup.spotting.queries import signing_track
from signlookup.spotting.scope import select
from tests.review.driving import transcode


def rows(report):
    with report.table.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def corpus(pose_corpus, poses):
    """Both stories are glossed in full, and SUN has a clip."""
    pose_corpus.import_annotations(poses.annotations)
    pose_corpus.dictionary.add(poses.dictionary / "SUN.pose")
    return pose_corpus


def test_the_users_files_are_never_replaced_even_with_overwrite(corpus, tmp_path):
    def publish(folder=tmp_path / "site"):
        return corpus.dictionary.publish(folder, per_entry=0, overwrite=True)

    (page := tmp_path / "site/index.html").parent.mkdir()
    page.write_text("my home page")
    with pytest.raises(SignlookupError, match=r"index\.html: is not listed"):
        publish()
    assert list(page.parent.iterdir()) == [page] and page.read_text() == "my home page"
    page.rename(mine := tmp_path / "site/custom.css")
    publish()
    assert "custom.css" in page.read_text()
    page.write_bytes(page.read_bytes().replace(b"\n", b"\r\n"))
    with (page.parent / SITE_MANIFEST).open("a") as manifest:
        manifest.write(f"{'0' * 64}  ../index/catalog.sqlite\n")
    publish()
    page.write_text(page.read_text() + "<p>My own words</p>")
    with pytest.raises(SignlookupError, match="has been edited"):
        publish()
    assert "My own words" in page.read_text() and mine.read_text() == "my home page"
    for folder in (tmp_path, corpus.path / "site"):
        with pytest.raises(SignlookupError, match="a folder for the site alone"):
            publish(folder)


def test_the_clips_of_an_interrupted_run_are_deleted_by_the_next(corpus, tmp_path):
    def interrupt(_):
        if len(list(tmp_path.glob("site/media/*"))) > 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        corpus.dictionary.publish(tmp_path / "site", progress=interrupt)
    report = corpus.dictionary.publish(tmp_path / "site", per_entry=0, overwrite=True)
    assert report.removed == len(list(tmp_path.glob("site/media/*"))) == 1


def test_no_example_of_an_entry_gets_around_the_scope(pose_corpus, poses, tmp_path):
    corpus, (_, b) = pose_corpus, pose_corpus.store.tracks()
    corpus.import_annotations(poses.annotations)
    moon, rain = (corpus.concordance(g, within="story-b").iloc[0] for g in ("MOON", "RAIN"))
    listed = f"gloss,file,start,end\nNAME-SIGN,{b.video.path},{moon.start},{moon.end}\n"
    (tmp_path / "list.csv").write_text(listed)
    corpus.dictionary.add(tmp_path / "list.csv")
    save_span(corpus.store, "SECRET", Occurrence(b, rain.start, rain.end), "AB")
    webcam = poses.dictionary / "BIRD.pose"
    save_clip(corpus.store, "BIRD", signing_track(webcam), webcam.read_bytes(), ".pose", "AB")

    report = corpus.dictionary.publish(tmp_path / "site", within="story-a", per_entry=1)
    assert (report.entries, list(report.left_out)) == (["BIRD"], ["NAME-SIGN", "SECRET"])
    (headline,) = rows(report)  # Its one token has no text, and is not shown twice.
    assert headline["kind"] == "entry" and report.videos == 1
    written = b"".join(path.read_bytes() for path in tmp_path.glob("site/**/*.*"))
    assert b"secret" not in written.lower() and b"name-sign" not in written.lower()
    report = corpus.dictionary.publish(tmp_path / "site", per_entry=1, overwrite=True, widen=True)
    assert report.entries == ["BIRD", "NAME-SIGN"]


def test_a_kept_token_comes_first_and_a_disputed_one_not_at_all(corpus, tmp_path):
    tokens = list(corpus.concordance("SUN").itertuples())
    tracks = {str(track.video.path): track for track in corpus.store.tracks()}
    texts = [f"{t.video},{t.start},{t.end},token {n}" for n, t in enumerate(tokens)]
    (tmp_path / "text.csv").write_text("\n".join(["video,start,end,text", *texts]))
    corpus.import_annotations(tmp_path / "text.csv")

    def published():
        report = corpus.dictionary.publish(tmp_path / "site", overwrite=True)
        return [int(row["text"].split()[1]) for row in rows(report)[1:]]

    best, _, worst = published()
    last, first = tokens[worst], tokens[best]
    save_span(corpus.store, "SUN", Occurrence(tracks[last.video], last.start, last.end), "AB")
    (hit,) = corpus.search("SUN", 1, tracks=[tracks[first.video]])
    corpus.verdicts.reject(replace(hit, start=first.start, end=first.end), "AB")
    now = published()
    assert now[0] == worst and best not in now


def test_a_video_that_has_changed_is_reported_and_loses_its_clips(poses, tmp_path):
    corpus = Corpus(tmp_path / "index")
    corpus.add(shutil.copytree(poses.corpus, tmp_path / "videos"))
    corpus.import_annotations(poses.annotations)
    corpus.dictionary.add(poses.dictionary / "SUN.pose")
    assert corpus.dictionary.publish(tmp_path / "site", per_entry=2).videos == 2
    shutil.copy(poses.dictionary / "SUN.pose", tmp_path / "videos/story-b.pose")
    report = corpus.dictionary.publish(tmp_path / "site", per_entry=1, overwrite=True)
    assert (report.videos, report.removed) == (1, 1)
    assert "story-b.pose: has changed" in str(*report.skipped)


def test_a_close_neighbour_is_cropped_away_and_their_subtitles_are_not_shown(footage, tmp_path):
    sides = [np.array(list(video.frames(footage.corpus / f"story-{s}.mp4", 0, 60))) for s in "ab"]
    edge = round(sides[0].shape[2] * 0.22)
    pair = np.concatenate([sides[0][:, :, :-edge], sides[1][:, :, edge:]], axis=2)
    transcode(tmp_path / "pair.mp4", list(pair), "mp4", "libx264", "yuv420p")
    (tmp_path / "pair.srt").write_text("1\n00:00:00,500 --> 00:00:02,000\nWhose words?\n")
    corpus = Corpus(tmp_path / "index")
    corpus.add(tmp_path / "pair.mp4", workers=1)
    corpus.import_annotations(tmp_path / "pair.srt")
    left, right = corpus.store.tracks()
    sign, imported = Occurrence(left, 0.8, 1.2), corpus.priors().imported

    source = CorpusClipSources(imported, select(corpus.store)).of_utterance(sign)
    shoulders = Track.stored(corpus.store, right).points[:, [LEFT_SHOULDER, RIGHT_SHOULDER], 0]
    assert source.box[2] < min(np.nanmin(shoulders) * pair.shape[1] / pair.shape[2], left.box[2])
    assert source.text == "Whose words?"
    alone = CorpusClipSources(imported, select(corpus.store, where="track=1"))
    assert alone.of_utterance(sign) is None and alone.of_sign(sign).text is None

    # Somebody who has no track is found when the clip is cut.
    (tmp_path / "clip.mp4").write_bytes(replace(source, box=(0, 0, 1, 1)).mp4(corpus.store))
    assert 0.4 < video.probe(tmp_path / "clip.mp4").width / pair.shape[2] < 0.6
    assert replace(source, box=(0, 0, 1, 1), signer=source.signer[:0]).mp4(corpus.store) is None

    # The detector finds nobody where this signer is, so the person in the box is a bystander.
    elsewhere = source.signer * (0.2, 0.2, 1)
    box = without_bystanders(source.path, source.span, source.box, elsewhere)
    assert box is None or box[2] - box[0] < (source.box[2] - source.box[0]) / 2 or box[3] < 0.5


def test_a_crop_keeps_the_signer_and_none_of_the_neighbour():
    random, found = np.random.default_rng(0), 0
    for _ in range(500):
        kept, unwanted = (tuple(np.sort(random.random((2, 2)), 0).ravel()) for _ in range(2))
        apart = not all(overlap_length(kept[n::2], unwanted[n::2]) for n in (0, 1))
        crop = crop_away((0, 0, 1, 1), unwanted, kept)
        assert bool(crop) == apart
        if crop:
            found += 1
            assert not all(overlap_length(crop[n::2], unwanted[n::2]) for n in (0, 1))
            assert all(crop[n] <= kept[n] and kept[n + 2] <= crop[n + 2] for n in (0, 1))
    assert 100 < found < 400


def test_each_gloss_has_a_plain_file_name_of_its_own():
    glosses = [
        "TU",
        "TÚ",
        "tu!",
        "../TU",
        "A B",
        "A-B",
        "A_B",
        "家",
        "国",
        "NUL",
        "x" * 300,
        "x" * 301,
    ]
    names = set(map(slug, glosses))
    assert len(names) == len(glosses) and "nul" not in names
    assert all(len(n) < 60 and n.replace("-", "").replace("_", "").isalnum() for n in names)
    assert all(map(str.isascii, names))
