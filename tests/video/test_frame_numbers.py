from fractions import Fraction

import av
import numpy as np
import pytest

from signlookup.video.frame_numbers import picture_times

UNEVEN = [Fraction(n * n + 20 * n, 1000) for n in range(30)]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ntsc.mp4", {"rate": Fraction(30000, 1001)}),
        ("uneven.mkv", {"times": UNEVEN}),
        ("late.ts", {"rate": 50, "offset": 10}),
        ("old.avi", {"codec": "mpeg4", "rate": 15}),
        ("old.mpg", {"codec": "mpeg2video"}),
    ],
)
def test_each_picture_that_a_decoder_counts_has_its_time(clock, tmp_path, name, options):
    path = clock.write(tmp_path / name, seconds=1, **options)
    with av.open(path) as file:
        shown = [clock.read(frame.to_ndarray(format="rgb24")) for frame in file.decode(video=0)]
    assert np.allclose(picture_times(path), shown, atol=0.01)
