"""The rewritten models against MediaPipe's files as they are."""

from dataclasses import replace

import av
import numpy as np
import pytest

from signlookup import demo
from signlookup.tracking import litert, mediapipe_models
from signlookup.tracking.mediapipe_models import (
    BODY_MODEL,
    HAND_MODEL,
    LEFT,
    RECROP_MODEL,
    RIGHT,
    find_body,
    find_hand,
    recrop_hand,
)
from signlookup.tracking.model_rewrites import halve_input, quantise
from signlookup.tracking.pictures import Crop, Picture, Region


def blocks(side):
    colours = np.random.default_rng(0).integers(0, 256, (side // 8, side // 8, 3))
    return colours.astype(np.uint8).repeat(8, 0).repeat(8, 1)


@pytest.mark.parametrize("model", [HAND_MODEL, BODY_MODEL, RECROP_MODEL], ids=lambda m: m.name)
def test_pruning_and_regrouping_change_no_output(model):
    exact = tuple(step for step in model.rewrites if step not in (quantise, halve_input))
    whole = litert._Interpreter(litert.Model(model.name))
    rewritten = litert._Interpreter(replace(model, rewrites=exact))

    expected = whole(blocks(whole.side))

    for output, found in zip(model.outputs, rewritten(blocks(whole.side)), strict=True):
        np.testing.assert_allclose(found, expected[output], atol=0.01, rtol=1e-3)


def test_a_halved_input_gives_what_its_pixels_give_when_repeated():
    whole, halved = map(litert._Interpreter, (litert.Model(RECROP_MODEL.name), RECROP_MODEL))
    pixels = np.random.default_rng(0).integers(0, 256, (128, 128, 3), np.uint8)

    expected = whole(pixels.repeat(2, 0).repeat(2, 1))

    np.testing.assert_allclose(halved(pixels), expected, atol=0.01)


def drawn(request):
    frames, _ = demo.draw_frames(["SUN"], demo.RIGHT_HANDED)
    for pixels in list(frames)[::2]:
        frame = av.VideoFrame.from_ndarray(pixels).reformat(format="yuv420p")
        yield Picture(frame, frame.width, frame.height)


def filmed(request):
    video = request.getfixturevalue("shared") / "data" / "aec" / "corpus" / "signer-b.mp4"
    return list(Crop(video, None).pictures(0, 120))[::8]


@pytest.mark.parametrize("pictures", [drawn, filmed])
def test_8_bit_layers_move_landmarks_by_under_half_a_percent_of_their_region(pictures, request):
    def in_floats(name, find, picture, region):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(mediapipe_models, name, floats[name])
            return find(picture, region)

    def error(ours, theirs, region):
        return np.linalg.norm((ours.points - theirs.points)[:21, :2], axis=1).mean() / region.size

    floats = {
        "BODY_MODEL": replace(BODY_MODEL, rewrites=()),
        "HAND_MODEL": replace(HAND_MODEL, rewrites=()),
    }
    bodies, hands = [], []
    for picture in pictures(request):
        whole = Region(picture.width / 2, picture.height / 2, picture.width)
        region = mediapipe_models.detect_people(picture, whole)[0].region
        body = in_floats("BODY_MODEL", find_body, picture, region)
        bodies.append(error(find_body(picture, region), body, region))
        for side in (LEFT, RIGHT):
            region = recrop_hand(picture, body.hand_region(side))
            hand = in_floats("HAND_MODEL", find_hand, picture, region)
            if hand.score > 0.5:
                hands.append(error(find_hand(picture, region), hand, region))

    assert len(hands) >= 8
    assert 0 < np.mean(bodies) < 0.005 and 0 < np.mean(hands) < 0.005
