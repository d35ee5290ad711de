"""This module sets the sizes past which input is refused at once. Each is well above real use."""

MAX_FRAME_PIXELS = 8192 * 4320
MAX_VIDEO_SECONDS = 24 * 3600.0
MAX_QUERY_SECONDS = 30.0
MAX_ANNOTATION_BYTES = 256 * 2**20
MAX_FEATURE_BYTES, MAX_FEATURE_WIDTH = 8 * 2**30, 8192
MAX_UPLOAD_BYTES = 200 * 2**20
