"""This package reads any video file as upright RGB frames on the timeline of 25 fps."""

from signlookup.video.container import VIDEO_SUFFIXES, VideoInfo, probe
from signlookup.video.decoding import frames

__all__ = ["VIDEO_SUFFIXES", "VideoInfo", "frames", "probe"]
