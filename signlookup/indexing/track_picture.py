"""This module draws who is on which track of a video, so that users can write their metadata."""

import io
import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from signlookup.core.errors import BadFileError
from signlookup.core.spans import Span, to_frame, to_seconds
from signlookup.core.tracks import (
    Box,
    Track,
    box_at,
    box_iou,
    require_landmarks,
    seen_for,
    tracklets_of,
    visible_spans,
)
from signlookup.formats.footage_files import has_changed
from signlookup.formats.outputs import check_outputs, corpus_files, write_outputs
from signlookup.formats.pose_writer import BACKGROUND, draw_figure
from signlookup.formats.times import format_spans, short_time
from signlookup.tracking.pose_files import is_pose_file
from signlookup.tracking.tracklets import picture_size
from signlookup.video import frames
from signlookup_index import Store
from signlookup_index.records import Tracklet, TrackRecord, VideoRecord

log = logging.getLogger(__name__)

_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
_COLOURS = ("#ffd23f", "#56b4e9", "#ff7f6b", "#3ddc97", "#e59cff", "#ffa630", "#f4f4f4", "#b5e048")
_BACKDROP, _TEXT, _FAINT_TEXT = "#0d1117", "#f0f3f6", "#9aa4b2"
_FONTS = ("DejaVuSans.ttf", "Arial Unicode.ttf", "arial.ttf", "NotoSans-Regular.ttf")
_WIDTH, _GAP, _LINE, _PORTRAIT, _TALLEST = 1280, 16, 30, 132, 540
_SCENES, _MOST_SCENES, _MOST_TRACKS = 6, 24, 200


def write_picture(
    store: Store, video: VideoRecord, output: Path, *, overwrite: bool = False
) -> None:
    """Save a picture of a video's moments with each person numbered, and of when each is there."""
    if (format := _FORMATS.get(output.suffix.lower())) is None:
        raise BadFileError(output, "name a picture that ends in .png or .jpg")
    require_landmarks(video, "a picture of who is who")
    check_outputs([output], overwrite=overwrite, inputs=corpus_files(store))
    data = io.BytesIO()
    _draw_sheet(store, video).save(data, format, quality=90)
    write_outputs({output: data.getvalue()}, overwrite=overwrite, inputs=corpus_files(store))


class _FrameSource:
    """This gives a video's frames or, if its file cannot, stick figures of everyone in them."""

    def __init__(self, store: Store, video: VideoRecord, tracks: Sequence[TrackRecord]) -> None:
        self.store, self.video, self.tracks, self.fault = store, video, tracks, ""
        size = None
        if not video.path.is_file():
            self.fault = "is not there"
        elif has_changed(video):
            self.fault = "has changed since it was indexed"
        elif not (size := picture_size(video.path)):
            self.fault = "cannot be read"
        self.aspect = size[0] / size[1] if size else self._aspect()

    def _aspect(self) -> float:
        """Estimate the aspect ratio: landmarks are in picture heights, and boxes in widths."""
        for track in self.tracks:
            tracklet = _longest(tracklets_of(track))
            points = Track.stored(self.store, track).cut(*tracklet[:2]).points
            across = points[:: len(points) // 100 + 1, :13, 0]
            if np.isfinite(across).any():
                return float(np.clip(2 * np.nanmedian(across) / sum(tracklet.box[::2]), 0.3, 8))
        return 16 / 9

    def at(self, frame: int) -> Image.Image:
        if not (self.fault or is_pose_file(self.video.path)):
            with suppress(BadFileError):
                for picture in frames(self.video.path, frame, frame + 1, height=2 * _TALLEST):
                    return Image.fromarray(picture)
            self.fault = "cannot be read"
        image = Image.new("RGB", (round(_TALLEST * self.aspect), _TALLEST), BACKGROUND)
        for track in self.tracks:
            for points in Track.stored(self.store, track).cut(frame, frame + 1).points:
                draw_figure(image, points[:, :2] * _TALLEST, 4)
        return image


def _draw_sheet(store: Store, video: VideoRecord) -> Image.Image:
    everyone = store.snapshot().tracks_of[video.id]
    tracks, source = everyone[:_MOST_TRACKS], _FrameSource(store, video, everyone)
    moments = _choose_frames(tracks) or [to_frame(video.duration) // 2]
    columns = 1 if len(moments) == 1 else 2 if len(moments) in (2, 4) else 3
    wide = min((_WIDTH - _GAP) // columns - _GAP, round(_TALLEST * source.aspect))
    size = wide, max(round(wide / source.aspect), 1)
    scenes = [_draw_scene(source, frame, size) for frame in moments]
    rows = [_draw_track_row(source, track) for track in tracks]
    notes = [] if tracks else ["nobody was found"]
    if video.crop:
        notes.append("only the part in the grey frame was tracked")
    if tracks != everyone:
        notes.append(f"the first {len(tracks)} of {len(everyone)} tracks")
    if source.fault and not is_pose_file(video.path):
        notes.append(f"drawn from the index, since the file {source.fault}")
        log.warning("%s %s, so its people are drawn as stick figures", video.path, source.fault)
    title = _canvas(_WIDTH, 2 * _LINE if notes else _LINE)
    _draw_text(title, (0, 0), video.path.name, 22, _TEXT)
    _draw_text(title, (0, _LINE), "; ".join(notes), 18, _FAINT_TEXT)
    grid = [scenes[first : first + columns] for first in range(0, len(scenes), columns)]
    return _stack([[title], *grid, *([row] for row in rows)])


def _longest(tracklets: Iterable[Tracklet]) -> Tracklet:
    return max(tracklets, key=lambda tracklet: tracklet.end_frame - tracklet.first_frame)


def _middle(tracklet: Tracklet) -> int:
    return (tracklet.first_frame + tracklet.end_frame) // 2


def _span(frame: int) -> Span:
    return to_seconds(frame), to_seconds(frame + 1)


def _choose_frames(tracks: Sequence[TrackRecord]) -> list[int]:
    """Choose a few frames that show everybody, and then the other places of those who move."""
    chosen: list[int] = []

    def shown(track: TrackRecord, box: Box | None = None) -> bool:
        spans = (_span(frame) for frame in chosen if seen_for(track, _span(frame)))
        return any(box is None or box_iou(box_at(track, span), box) > 0.5 for span in spans)

    for track in tracks:
        if len(chosen) < _MOST_SCENES and not shown(track):
            chosen.append(_middle(_longest(tracklets_of(track))))
    tracklets = [(track, tracklet) for track in tracks for tracklet in tracklets_of(track)]
    tracklets.sort(key=lambda pair: pair[1].first_frame - pair[1].end_frame)
    for track, tracklet in tracklets:
        if len(chosen) < _SCENES and not shown(track, tracklet.box):
            chosen.append(_middle(tracklet))
    return sorted(chosen)


def _draw_scene(source: _FrameSource, frame: int, size: tuple[int, int]) -> Image.Image:
    image = _canvas(size[0], size[1] + _LINE)
    image.paste(source.at(frame).resize(size, Image.Resampling.LANCZOS))
    pen = ImageDraw.Draw(image)
    if source.video.crop:
        pen.rectangle(_pixels(source.video.crop, size), outline=_FAINT_TEXT, width=6)
    there = [track for track in source.tracks if seen_for(track, _span(frame))]
    boxes = {track: _pixels(box_at(track, _span(frame)), size) for track in there}
    for track, box in boxes.items():
        pen.rectangle(box, outline=_colour(track), width=3)
    # After all the frames, so that none runs through a number; under the middle of each person.
    for track, (left, _, right, bottom) in boxes.items():
        label = _truncate(_label(track), 22, max(right - left - 16, 60))
        half = _font(22).getlength(label) / 2 + 8
        middle, top = min(max((left + right) / 2, half), size[0] - half), max(bottom - _LINE, 0)
        pen.rectangle((middle - half, top, middle + half, top + _LINE), _colour(track))
        pen.text((middle, top + _LINE / 2), label, _BACKDROP, _font(22), anchor="mm")
    _draw_text(image, (0, size[1] + 4), f"at {short_time(to_seconds(frame))}", 18, _FAINT_TEXT)
    return image


def _draw_track_row(source: _FrameSource, track: TrackRecord) -> Image.Image:
    """Draw a person, their number and name, and a bar of the video's length with their turns."""
    image, tracklet = _canvas(_WIDTH - 2 * _GAP, _PORTRAIT), _longest(tracklets_of(track))
    whole = source.at(_middle(tracklet))
    portrait = whole.crop(_pixels(tracklet.box, whole.size))
    scale = _PORTRAIT / max(portrait.size)
    size = max(round(portrait.width * scale), 1), max(round(portrait.height * scale), 1)
    corner = (_PORTRAIT - size[0]) // 2, (_PORTRAIT - size[1]) // 2
    image.paste(portrait.resize(size, Image.Resampling.LANCZOS), corner)
    pen, left, turns = ImageDraw.Draw(image), _PORTRAIT + _GAP, visible_spans(track)
    pen.rectangle((0, 0, _PORTRAIT - 1, _PORTRAIT - 1), outline=_colour(track), width=3)
    _draw_text(image, (left, 8), f"track {_label(track)}", 26, _colour(track))
    _draw_text(image, (left, 50), format_spans(turns), 18, _TEXT)
    pen.rectangle((left, 90, image.width, 112), "#2b323c")
    per_second = (image.width - left) / max(source.video.duration, turns[-1][1])
    for start, end in turns:
        pen.rectangle((left + start * per_second, 90, left + end * per_second, 112), _colour(track))
    return image


def _stack(lines: Sequence[Sequence[Image.Image]]) -> Image.Image:
    sheet, top = _canvas(_WIDTH, _GAP + sum(line[0].height + _GAP for line in lines)), _GAP
    for line in lines:
        for place, image in enumerate(line):
            sheet.paste(image, (_GAP + place * (image.width + _GAP), top))
        top += line[0].height + _GAP
    return sheet


def _canvas(width: int, height: int) -> Image.Image:
    return Image.new("RGB", (width, height), _BACKDROP)


def _pixels(box: Box, size: tuple[int, int]) -> tuple[int, int, int, int]:
    left, top, right, bottom = (round(side * (size[n % 2] - 1)) for n, side in enumerate(box))
    return left, top, max(right, left + 1), max(bottom, top + 1)


def _colour(track: TrackRecord) -> str:
    return _COLOURS[(track.number - 1) % len(_COLOURS)]


def _label(track: TrackRecord) -> str:
    return f"{track.number}: {track.signer}" if track.signer else str(track.number)


def _draw_text(image: Image.Image, at: tuple[int, int], text: str, size: int, colour: str) -> None:
    ImageDraw.Draw(image).text(at, _truncate(text, size, image.width - at[0]), colour, _font(size))


def _truncate(text: str, size: int, width: int) -> str:
    text, ellipsis = " ".join(text.encode(errors="replace").decode().split())[:200], ""
    while len(text) > 3 and _font(size).getlength(text + ellipsis) > width:
        text, ellipsis = text[:-1], "..."
    return text + ellipsis


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Load a system font if there is one, since Pillow's has hardly more than English letters."""
    for name in _FONTS:
        with suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)
