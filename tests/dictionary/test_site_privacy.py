"""No filter, update or removal puts on a site what was not allowed."""

import shutil
from pathlib import Path

import pytest

from signlookup import Corpus, SignlookupError, video
from signlookup.dictionary.site.clip_sources import ClipSource
from signlookup.formats.footage_files import SITE_MANIFEST
from tests.dictionary.test_site import rows
from tests.features.foreign import write_feature_files

SIGNERS = """video,signer,consent,region,location
story-a,Ana,public,north,Lima
story-b,Ben,no,north,Ica
"""
RATE = {"rate": 6.25}
PUBLIC = "consent=public"


@pytest.fixture
def cut(monkeypatch):
    """List the sources that are cut. In place of its pictures, a clip holds its source's name."""
    sources = []

    def mp4(source, store):
        sources.append(source)
        return f"{source.path.name} {source.span}".encode()

    monkeypatch.setattr(ClipSource, "mp4", mp4)
    return sources


@pytest.fixture
def corpus(poses, tmp_path, monkeypatch, cut):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(poses.corpus, "videos")
    shutil.copytree(poses.dictionary, "clips")
    Path("signers.csv").write_text(SIGNERS)
    corpus = Corpus("index")
    corpus.add("videos", metadata="signers.csv")
    corpus.import_annotations(poses.annotations)
    corpus.dictionary.add("clips/HOUSE.pose")
    return corpus


def add(corpus, table):
    Path("list.csv").write_text(table)
    assert not corpus.dictionary.add("list.csv").skipped


def publish(corpus, **options):
    return corpus.dictionary.publish("site", overwrite=True, **options)


def site():
    return " ".join(path.read_text("utf-8") for path in Path("site").rglob("*.*"))


def give_text(corpus):
    lines = [
        f"{t.video},{t.start},{t.end},words of {Path(t.video).stem}\n"
        for t in corpus.concordance("HOUSE").itertuples()
    ]
    Path("text.csv").write_text("video,start,end,text\n" + "".join(lines))
    corpus.import_annotations("text.csv")


def test_removing_a_video_that_is_not_allowed_does_not_publish_it(corpus):
    moon = corpus.concordance("MOON", within="story-b").iloc[0]
    add(corpus, f"gloss,file,start,end\nNAME,videos/story-b.pose,{moon.start},{moon.end}\n")
    shutil.copy("clips/SUN.pose", "videos/whole.pose")
    corpus.add("videos")
    corpus.dictionary.add("videos/whole.pose")
    assert publish(corpus, where=PUBLIC).entries == ["HOUSE"]
    corpus.remove(["story-b.pose", "whole.pose"])
    assert publish(corpus, where=PUBLIC).entries == ["HOUSE"]
    assert "NAME" in corpus.dictionary.publish("new", within="story-a").left_out
    assert "story-b" not in site() and "whole.pose" not in site()


def test_a_clip_that_entries_excludes_is_not_shown_and_nor_are_its_fields(corpus):
    add(
        corpus,
        "gloss,file,open,senses,by\nX,clips/SUN.pose,no,hush,Eva\nX,clips/BIRD.pose,yes,fly,Jo\n",
    )
    publish(corpus, entries="open=yes", fields="by")
    assert all(word in site() for word in ("BIRD.pose", "fly", "Jo"))
    assert not any(word in site() for word in ("SUN.pose", "hush", "Eva"))


def test_a_field_that_the_corpus_and_the_dictionary_share_must_filter_both(corpus):
    listed = "SUN,clips/SUN.pose,no,head\nBIRD,clips/BIRD.pose,public,chin\n"
    add(corpus, f"gloss,file,consent,location\n{listed}")
    with pytest.raises(SignlookupError, match="also give `entries=` consent=public"):
        publish(corpus, where=PUBLIC)
    with pytest.raises(SignlookupError, match="also give `where=` consent=public"):
        publish(corpus, entries=PUBLIC)
    assert not Path("site").exists()
    report = publish(
        corpus, where=[PUBLIC, "location=Lima"], entries=PUBLIC,
        fields=["entry:location", "corpus:location"],
    )  # fmt: skip
    assert report.entries == ["BIRD"] and "story-b" not in site()
    assert (rows(report)[1]["entry:location"], rows(report)[1]["corpus:location"]) == (
        "chin",
        "Lima",
    )


def test_an_update_may_narrow_a_site_but_widens_it_only_when_asked(corpus):
    made = {
        "where": ["consent=public,open", "signer!=Ben"],
        "entries": "gloss=HOUSE",
        "within": "story-*",
    }
    publish(corpus, title="Señas\n%41", **made)
    before = site()
    assert "ben" not in Path("site", SITE_MANIFEST).read_text().lower()
    for change in (
        {"entries": None}, {"entries": "gloss=HOUSE,SUN"}, {"where": None}, {"within": None},
        {"where": "region=north"}, {"within": "story-b", "where": None}, {"within": "*"},
        {"where": [*made["where"], "consent=no"]}, {"where": [PUBLIC, "signer!=Eva"]},
    ):  # fmt: skip
        with pytest.raises(SignlookupError, match="`widen=True`"):
            publish(corpus, **made | change)
    assert site() == before
    publish(corpus, **made | {"where": ["Signer != Ben,Eva", "Consent=PUBLIC", "region=north"]})
    publish(corpus, entries="gloss=HOUSE", per_entry=0)
    with pytest.raises(SignlookupError, match="limited by `per_entry=`"):
        publish(corpus, entries="gloss=HOUSE")
    assert "<title>Señas\n%41</title>" in publish(corpus, widen=True).page.read_text("utf-8")
    assert "story-b" in site()


def test_the_last_allowed_signer_can_withdraw_too(corpus):
    publish(corpus, where=PUBLIC)
    assert "story-a" in site()
    corpus.erase("story-a.pose")
    report = publish(corpus, where=PUBLIC)
    assert (
        report.removed
        and report.entries == ["HOUSE"]
        and "story" not in site().replace("history", "")
    )


def test_an_interrupted_update_has_already_taken_away_what_is_withdrawn(corpus, monkeypatch):
    give_text(corpus)
    publish(corpus, per_entry=2)
    assert "words of story-b" in site()
    for folder in ("site", "site/entries"):
        Path(folder, "0" * 32 + ".part").write_text("words of story-b")

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(ClipSource, "mp4", interrupt)
    corpus.dictionary.add("clips/SUN.pose")
    with pytest.raises(KeyboardInterrupt):
        publish(corpus, where=PUBLIC)
    assert "story-b" not in site() and "words of story-a" in site()


def test_erasing_a_camera_does_not_reveal_text_that_names_no_speaker(corpus, caplog):
    give_text(corpus)
    assert "words of" in rows(corpus.dictionary.publish("alone", where=PUBLIC))[1]["text"]
    Path("cameras.csv").write_text("video,recording\nstory-a,talk\nstory-b,talk\n")
    corpus.add("videos", metadata="cameras.csv")
    corpus.erase("story-b.pose")
    assert publish(corpus).tokens and "words of" not in site()
    assert "`unattributed_text=True`" in caplog.text
    publish(corpus, unattributed_text=True)
    assert "words of story-a" in site()


def test_a_clip_with_a_bystander_gives_way_to_the_next_best(corpus, cut, monkeypatch):
    add(corpus, "gloss,file\nSUN,clips/SUN.pose\nSUN,clips/MOON.pose\nX,clips/RAIN.pose\n")
    crowded, mp4 = {"HOUSE.pose", "SUN.pose", "RAIN.pose", "story-a.pose"}, ClipSource.mp4
    monkeypatch.setattr(
        ClipSource, "mp4", lambda s, store: (mp4(s, store), None)[s.path.name in crowded]
    )
    report = publish(corpus, per_entry=1)
    assert (report.entries, report.removed) == (["HOUSE", "SUN"], 0)
    assert "somebody else" in report.left_out["X"]
    shown = [(r["gloss"], Path("site", r["clip"]).read_text().split()[0]) for r in rows(report)]
    assert shown == [("HOUSE", "story-b.pose"), ("SUN", "MOON.pose"), ("SUN", "story-b.pose")]
    before, _ = site(), cut.clear()
    assert publish(corpus, per_entry=1).removed == 0 and site() == before and not cut


def test_a_site_among_the_videos_is_not_indexed(corpus):
    corpus.dictionary.publish("videos/site")
    report = corpus.add("videos")
    assert not report.added and not report.skipped
    assert "is a published site" in str(*corpus.add("videos/site").skipped)


def test_the_command_warns_of_stray_files_and_of_old_metadata(corpus, cli):
    Path("site").mkdir()
    shutil.copy("signers.csv", "site")
    said = cli("dictionary", "publish", "site", "--where", PUBLIC, "--index", "index").stderr
    assert "such as signers.csv" in said and "If you have edited your table" in said


def test_an_index_with_no_landmarks_is_published_uncropped(footage, poses, tmp_path, caplog):
    arrays = write_feature_files(tmp_path / "arrays", poses.corpus.iterdir())
    corpus = Corpus(tmp_path / "index", features=f"files:{arrays}", settings=RATE)
    corpus.add(footage.corpus)
    corpus.import_annotations(footage.annotations)
    corpus.dictionary.import_examples(per_gloss=1)
    report = corpus.dictionary.publish(tmp_path / "site", entries="gloss=SUN", per_entry=2)
    assert (report.entries, report.videos) == (["SUN"], 2) and "not cropped" in caplog.text
    assert all(video.probe(tmp_path / "site" / row["clip"]).frames > 5 for row in rows(report))
