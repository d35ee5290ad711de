"""Subtitles as people and programs really write them."""

import io
import random
import re

import pytest

from signlookup.core.errors import BadFileError
from signlookup.formats.subtitles import read_subtitles, subtitle_languages, write_vtt
from signlookup.formats.times import format_time
from tests.formats.subtitled import with_subtitles

CUES = [(1.04, 2.33, "Año nuevo"), (3, 4, "3"), (63.2, 64, "<laugh>")]
SRT = (
    "1\n00:00:01,040 --> 00:00:02,330\nAño\nnuevo\n\n"
    "2\n00:00:03,000 --> 00:00:04,000\n3\n\n"
    "3\n00:01:03,200 --> 00:01:04,000\n<laugh>\n"
)
VTT = (
    "WEBVTT\n\nSTYLE\n::cue { color: red }\n\nfirst\n00:01.040 --> 00:02.330 line:0\nAño\nnuevo\n\n"
    "00:03.000 --> 00:04.000\n3\n\nNOTE check\nthis\n\n3\n01:03.200 --> 01:04.000\n<laugh>\n"
)
ASS = """[Script Info]
ScriptType: v4.00+

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,0:00:01.04,0:00:02.33,Default,,0,0,0,,{\\an8\\i1}Año\\Nnuevo{a remark}
Comment: 0,0:00:02.00,0:00:03.00,Default,,0,0,0,,check this
Dialogue: 0,0:00:02.00,0:00:03.00,Default,,0,0,0,,{\\p1}m 0 0 l 9 9{\\p0}
Dialogue: 0,0:00:03.00,0:00:04.00,Default,,0,0,0,,3
Dialogue: 0,0:01:03.20,0:01:04.00,Default,,0,0,0,,<laugh>
"""
SBV = (
    "0:00:01.040,0:00:02.330\nAño\nnuevo\n\n0:00:03.000,0:00:04.000\n3\n\n"
    "0:01:03.200,0:01:04.000\n<laugh>\n"
)
FILES = [("a.SRT", SRT), ("a.vtt", VTT), ("a.ass", ASS), ("a.sbv", SBV)]
ENCODED = [
    pytest.param(name, "\ufeff" + text, encoding, id=f"{name}-{encoding}")
    for name, text in FILES
    for encoding in ("utf-8", "utf-16-le", "utf-16-be")
    if name != "a.vtt" or encoding == "utf-8"
]


def read(tmp_path, name, text, encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return read_subtitles(tmp_path / name)


def timed(annotations):
    return [(a.start, a.end, a.gloss) for a in annotations]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize(("name", "text"), FILES)
def test_each_format_gives_the_same_cues(tmp_path, name, text, encoding, newline):
    assert timed(read(tmp_path, name, text.replace("\n", newline), encoding)) == CUES


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Año", "\nAño"),
        ("\nnuevo", "\n\nnuevo"),
        ("\n\n", "\n"),
        ("1\n00:00:01", "A title\n\n1\n00:00:01"),
        ("1\n00:00:01", "00:00:01"),
        ("00:00:01,040 --> 00:00:02,330", "0:00:01.04-->0:00:02.33"),
        ("00:00:03,000 --> 00:00:04,000", " 00:00:03 --> 00:00:04"),
        ("00:01:03,200 --> 00:01:04,000", "01:03,2 --> 01:04,0"),
        ("00:00:03,000 --> 00:00:04,000", "3.0 --> 4.0"),
        ("00:00:03,000 --> 00:00:04,000", "00: 00: 03,000 -> 00: 00: 04,000"),
        ("-->", "->"),
        ("-->", "\u2192"),
        ("Año", '{\\an8}<font color="red"><i>Año</i></font>'),
    ],
)
def test_an_untidy_srt_file_gives_the_same_cues(tmp_path, old, new, encoding):
    assert timed(read(tmp_path, "a.srt", "\ufeff" + SRT.replace(old, new), encoding)) == CUES


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Año", "\nAño"),
        ("\nnuevo", "\n\nnuevo"),
        ("nuevo\n\n", "nuevo\n"),
        ("00:03.000", "00:00:03,000"),
        ("WEBVTT\n", "A title\n"),
        ("00:03.000 --> 00:04.000", "3.0 --> 4.0"),
        ("00:03.000 -->", "\u200f00:03.000 ->"),
        ("nuevo\n\n", "nuevo\n \nsecond\n"),
        ("nuevo\n\n", "nuevo\n2\n"),
    ],
)
def test_an_untidy_webvtt_file_gives_the_same_cues(tmp_path, old, new):
    text = VTT.replace(old, new)
    assert timed(read(tmp_path, "a.vtt", text)) == CUES


@pytest.mark.parametrize(("name", "text", "encoding"), ENCODED)
@pytest.mark.parametrize(
    "words",
    ["[Music]", "[Ana] hola, 2", "1 --> 2", "10:30 -> 11:00", "1:30,2:00, 3:00 h", "20 años"],
)
def test_text_that_looks_like_something_else_is_kept(tmp_path, name, text, encoding, words):
    cues = timed(read(tmp_path, name, text.replace("Año", words).replace("nuevo", words), encoding))
    assert cues == [(1.04, 2.33, f"{words} {words}"), *CUES[1:]]


@pytest.mark.parametrize(("name", "text"), FILES)
def test_a_stray_zero_byte_costs_nothing(tmp_path, name, text):
    assert timed(read(tmp_path, name, text.replace("nuevo", "nuevo\0") + "\0")) == CUES


def test_webvtt_may_have_no_cues(tmp_path):
    assert read(tmp_path, "a.vtt", "WEBVTT\n\nNOTE nothing yet\n") == []


@pytest.mark.parametrize(("name", "text", "encoding"), ENCODED)
@pytest.mark.parametrize("typed", [":63", ":O3", ":03:12:00"])
@pytest.mark.parametrize(("minute", "lost"), [("00", 1), ("01", 2)])
def test_a_mistyped_time_costs_only_its_cue(
    tmp_path, caplog, name, text, encoding, typed, minute, lost
):
    cues = timed(read(tmp_path, name, text.replace(f"{minute}:03", minute + typed), encoding))
    assert cues == CUES[:lost] + CUES[lost + 1 :]
    assert re.search(f"{name}: left out a cue: '[0:]*{minute}{typed}", caplog.text)


@pytest.mark.parametrize(("name", "text", "encoding"), ENCODED)
def test_a_bad_cue_costs_only_itself(tmp_path, caplog, name, text, encoding):
    text = re.sub(r"[0:]+01[.,]04", r"-\g<0>", text).replace("00:04", "00:02")
    assert timed(read(tmp_path, name, text, encoding)) == [(0, 2.33, "Año nuevo"), CUES[2]]
    (warning,) = caplog.messages
    assert f"{name}: left out '3' at 00:00:03.000" in warning


@pytest.mark.parametrize(
    ("name", "text", "encoding", "cause"),
    [
        ("a.srt", SRT, "cp1252", "subtitles are not UTF-8"),
        ("a.vtt", VTT, "utf-16", "subtitles are not UTF-8"),
        ("a.srt", "Only prose.", "utf-8", "no subtitles"),
        ("a.vtt", "Only prose.", "utf-8", "no subtitles"),
        ("a.ass", SRT, "utf-8", "no subtitles"),
        ("a.srt", SRT.replace(",", ":"), "utf-8", "'00:00:01:040' is not a time"),
        ("a.vtt", "WEBVTT\n\n1 --> 2\nhi\n", "utf-8", "no subtitles"),
        ("a.ass", ASS.replace("Name, MarginL, ", ""), "utf-8", "its Format line"),
        ("a.ass", ASS.replace("Start, End", "End, Start"), "utf-16", "its Format line"),
        *(
            (name, text.replace("Año", "да"), encoding, "subtitles are not UTF-8")
            for name, text in FILES
            for encoding in ("utf-16-le", "utf-16-be", "utf-32")
        ),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path, name, text, encoding, cause):
    with pytest.raises(BadFileError, match=f"{name}: .*{cause}"):
        read(tmp_path, name, text, encoding)


def test_each_speaker_keeps_their_words(tmp_path):
    text = "WEBVTT\n\n00:01.000 --> 00:02.000\n<v.loud P01>Is it\nyou?</v>\n<v P02>Yes &amp; no\n"
    said = [(a.signer, a.gloss) for a in read(tmp_path, "a.vtt", text)]
    assert said == [("P01", "Is it you?"), ("P02", "Yes & no")]
    first, second, _ = read(tmp_path, "a.ass", ASS.replace("Default,,", "Default,P01,", 1))
    assert (first.signer, second.signer) == ("P01", None)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("name", ["a.vtt", "a.srt"])
def test_rolling_captions_give_each_line_once_at_its_own_time(tmp_path, name, seed):
    """As YouTube writes them: a new line under the last, and a flash of it alone between."""
    chance, text, expected, above = random.Random(seed), "WEBVTT\n\n", [], " "
    for second in range(chance.randint(1, 8)):
        words = chance.choices(["sí", "no"], k=chance.randint(1, 2))
        stamp = f"<{format_time(second + 0.5)}>" if name == "a.vtt" else ""
        new = words[0] + "".join(f"{stamp}<c> {word}</c>" for word in words[1:])
        start, end, then = map(format_time, (second, second + 0.99, second + 1))
        text += f"{start} --> {end}\n{above}\n{new}\n\n"
        above = " ".join(words)
        text += f"{end} --> {then}\n{above}\n \n\n"
        expected.append((second, round(second + 0.99, 2), above))
    assert timed(read(tmp_path, name, text)) == expected


def test_written_subtitles_come_back_as_they_were(tmp_path):
    cues = [(1, 2, "NO"), (2, 3, "NO"), (3, 4, "NOTE"), (4, 5, "<b>A & B --> C"), (5, 6, "7")]
    write_vtt(file := io.StringIO(), [(7.0, 8.0, "two\n\nlines"), *cues])
    assert timed(read(tmp_path, "a.vtt", file.getvalue())) == [*cues, (7, 8, "two lines")]


@pytest.mark.parametrize(("name", "delay"), [("a.mkv", 0), ("a.mkv", 5), ("a.mp4", 0)])
def test_the_subtitles_inside_a_video_are_read_by_language(footage, tmp_path, name, delay):
    streams = {"spa": SRT, "eng": SRT.replace("Año\nnuevo", "New year")}
    video = with_subtitles(footage.dictionary / "SUN.mp4", tmp_path / name, streams, delay)
    assert subtitle_languages(video) == ["spa", "eng"]
    assert timed(read_subtitles(video, ["SPA"])) == CUES
    both = {(a.language, a.gloss) for a in read_subtitles(video) if a.start == 1.04}
    assert both == {("spa", "Año nuevo"), ("eng", "New year")}
    with pytest.raises(BadFileError, match="no subtitles in es; its languages are: spa, eng"):
        read_subtitles(video, ["es"])


def test_a_video_without_subtitles_says_what_to_do(footage):
    with pytest.raises(BadFileError, match=r"has no subtitles; .*speech recogniser"):
        read_subtitles(footage.dictionary / "SUN.mp4")
