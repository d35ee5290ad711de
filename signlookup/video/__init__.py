"""Any video file as a stream of upright RGB frames on the one timeline."""

from signlookup.video.container import VIDEO_SUFFIXES, VideoInfo, probe
from signlookup.video.decoding import frames

__all__ = ["VIDEO_SUFFIXES", "VideoInfo", "frames", "probe"]
