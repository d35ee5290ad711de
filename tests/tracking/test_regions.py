import numpy as np
import pytest
from PIL import Image

from signlookup.tracking.regions import Region, cut


@pytest.mark.parametrize("smooth", [True, False])
def test_a_spot_seen_in_any_region_maps_back_to_its_place(smooth):
    random = np.random.default_rng(0)
    pixels = np.zeros((300, 400), np.uint8)
    pixels[20:32, 40:52] = 255
    for _ in range(50):
        size = random.uniform(60, 900)
        x, y = (46, 26) + random.uniform(-0.2, 0.2, 2) * size
        region = Region(x, y, size, random.uniform(-4, 4))

        seen = np.asarray(cut(Image.fromarray(pixels), region, 224, smooth=smooth), float)

        row, column = (np.indices(seen.shape) * seen).sum(axis=(1, 2)) / seen.sum() + 0.5
        back = region.to_picture(np.array([[column, row]]) / 224)[0]
        assert back == pytest.approx((46, 26), abs=max(0.3, 0.6 * size / 224))


def test_a_region_outside_the_picture_is_black():
    assert not np.any(cut(Image.new("L", (50, 50), 255), Region(-90, 20, 40, 1), 32))
