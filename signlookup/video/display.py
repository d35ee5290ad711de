"""This module turns a decoded picture into the one that a player shows."""

import struct

import av
from av.filter import Graph

from signlookup.core.spans import FPS
from signlookup.core.tracks import Box
from signlookup.video import colour
from signlookup.video.container import VideoInfo, quarter_turns


class Display:
    """A display deinterlaces, crops, scales, turns and converts a video's pictures in one pass.

    Call it with a frame. The result has `size`: that of the `crop`, scaled down to at most
    `height`. Without `enlarge`, a field or a picture of wide pixels stays smaller than that.
    """

    def __init__(
        self,
        info: VideoInfo,
        crop: Box,
        height: int | None,
        pixel_format: str = "rgb24",
        *,
        enlarge: bool = True,
    ) -> None:
        left, top, right, bottom = crop
        if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
            raise ValueError(f"a crop is left, top, right, bottom between 0 and 1, not {crop}")
        wide, high = (right - left) * info.width, (bottom - top) * info.height
        scale = min(1.0, (height or high) / high)
        self.size = max(1, round(wide * scale)), max(1, round(high * scale))
        self._crop = crop
        self._pixel_format, self._enlarge = pixel_format, enlarge
        self._graphs: dict[tuple, Graph] = {}

    def __call__(self, frame: av.VideoFrame) -> av.VideoFrame:
        # A broadcast can change its size, scan or colours from one picture to the next.
        kind = (
            frame.width,
            frame.height,
            frame.format.name,
            frame.interlaced_frame,
            frame.color_range,
            colour.tags(frame),
        )
        if kind not in self._graphs:
            self._graphs = {**dict(list(self._graphs.items())[-3:]), kind: self._build(frame)}
        graph = self._graphs[kind]
        graph.vpush(frame)
        return graph.vpull()

    def _build(self, frame: av.VideoFrame) -> Graph:
        turns, mirrored = quarter_turns(frame), _is_mirrored(frame)
        left, top, right, bottom = self._crop
        for _ in range(turns):
            left, top, right, bottom = 1 - bottom, left, 1 - top, right
        if mirrored:
            top, bottom = 1 - bottom, 1 - top
        width, height = self.size[::-1] if turns % 2 else self.size
        # The two fields are different moments, which would comb a moving hand: keep one.
        steps = [("field", "top")] if frame.interlaced_frame else []
        retagging = colour.before_scaling(frame)
        steps += retagging
        if (left, top, right, bottom) != (0, 0, 1, 1):
            size = f"max(2,round(iw*{right - left})):max(2,round(ih*{bottom - top}))"
            steps.append(("crop", f"{size}:round(iw*{left}):round(ih*{top}):exact=1"))
        scaled = f"{width}:{height}" if self._enlarge else f"min(iw,{width}):min(ih,{height})"
        steps += [("scale", f"{scaled}:flags=bilinear"), *colour.after_scaling(frame)]
        steps.append(("format", self._pixel_format))
        if mirrored:
            steps.append(("vflip", ""))
        steps += [("transpose", "clock")] if turns == 3 else [("transpose", "cclock")] * turns
        graph = Graph()
        graph.threads = 1
        layout = f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}"
        # Colours that the source is not told of are converted, which is slow, to those of old TV.
        colours = "" if retagging else f":colorspace={frame.colorspace}:range={frame.color_range}"
        source = graph.add("buffer", f"{layout}:time_base=1/{FPS}{colours}")
        graph.link_nodes(source, *(graph.add(*step) for step in steps), graph.add("buffersink"))
        graph.configure()
        return graph


def _is_mirrored(frame: av.VideoFrame) -> bool:
    """Say whether a picture is to be flipped top to bottom before it is turned."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    return bool(a * d < b * c)
