from dataclasses import replace

import numpy as np
import pytest

from signlookup import Corpus, Hit, video
from signlookup.core.errors import BadFileError
from signlookup.formats.clips import write_clip, write_clips


def test_a_clip_shows_the_frames_and_the_part_asked_for(footage, tmp_path):
    source, box = footage.corpus / "story-a.mp4", (0.25, 0.0, 0.75, 1.0)
    write_clip(source, 2.0, 2.6, tmp_path / "clip.mp4", box=box)
    cut = np.array(list(video.frames(tmp_path / "clip.mp4")), float)
    around = np.array(list(video.frames(source, 48, 67, crop=box)), float)
    assert len(cut) == 15
    errors = [np.abs(around[shift : shift + 15] - cut).mean() for shift in range(5)]
    assert np.argmin(errors) == 2


def test_clips_stay_in_their_folder_and_replace_nothing(pose_corpus, poses, tmp_path):
    store = pose_corpus.store
    hit = Hit("../A/B", 1, str(poses.corpus / "story-a.pose"), 1.0, 1.4, 0.9)
    paths = write_clips(store, [hit, hit], tmp_path / "clips").paths
    assert sorted(paths) == sorted((tmp_path / "clips").iterdir())
    assert [video.probe(path).frames for path in paths] == [20, 20]
    assert next(video.frames(paths[0])).max() > 150
    paths[0].write_bytes(b"mine")
    assert not write_clips(store, [hit], tmp_path / "clips").skipped
    with pytest.raises(BadFileError, match="exists"):
        write_clip(poses.corpus / "story-a.pose", 1.0, 1.4, paths[0])
    assert paths[0].read_bytes() == b"mine"


@pytest.mark.parametrize("lag", [0.0, 0.8, -0.5])
def test_the_text_of_a_hit_is_what_its_clip_shows(pose_corpus, poses, tmp_path, lag):
    hits = pose_corpus.search(poses.dictionary / "HOUSE.pose", 1, within="story-a@2-6")
    start, end = hits[0].start - 0.3 - lag, hits[0].end + 0.3 - min(lag, 0)
    cues = [(start - 0.6, start, "before"), (start, end, "during"), (end, end + 0.6, "after house")]
    rows = (f"story-a,{a:.2f},{b:.2f},{text}\n" for a, b, text in cues)
    (tmp_path / "text.csv").write_text("".join(["video,start,end,text\n", *rows]))
    pose_corpus.import_annotations(tmp_path / "text.csv")
    stored = pose_corpus.store.annotations
    stored.update([replace(text, lag=lag) for text in stored.sets()])
    corpus = Corpus(pose_corpus.path)
    hits = corpus.search(
        poses.dictionary / "HOUSE.pose", 1, within="story-a@2-6", words="house", form_only=True
    )
    assert "clip" not in hits.to_dataframe()
    for context, text in {
        None: "during",
        "utterance": "during",
        3: "before during after house",
    }.items():
        (path,) = hits.write_clips(tmp_path / "clips", context=context).paths
        (row,) = hits.to_dataframe().itertuples()
        assert (row.clip, row.text, row.word) == (str(path), text, context == 3)
