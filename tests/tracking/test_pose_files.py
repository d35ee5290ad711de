import numpy as np
import pytest
from pose_format import Pose
from pose_format.numpy import NumPyPoseBody
from pose_format.pose_header import PoseHeaderComponent

from signlookup import demo, tracking
from signlookup.core.errors import BadFileError
from signlookup.demo.footage import save_pose
from signlookup.demo.performance import HEIGHT, WIDTH
from signlookup.formats.pose_writer import write_pose

POINTS = demo.landmarks(["SUN", "RIVER"], demo.RIGHT_HANDED)[0]


@pytest.fixture
def plain(tmp_path):
    save_pose(tmp_path / "plain.POSE", POINTS)
    return tmp_path / "plain.POSE"


def rewrite(path, change):
    """`change(header, data, confidence)` gives the new rate, data and confidence."""
    pose = Pose.read(path.read_bytes())
    body = change(pose.header, np.array(pose.body.data.data), np.array(pose.body.confidence))
    with path.open("wb") as file:
        Pose(pose.header, NumPyPoseBody(*body)).write(file)
    return path


def test_the_demo_writes_what_export_does(plain, tmp_path):
    write_pose(tmp_path / "exported.pose", POINTS, WIDTH, HEIGHT)
    assert plain.read_bytes() == (tmp_path / "exported.pose").read_bytes()


def assert_same(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_landmarks_come_back_in_picture_heights_whole_or_in_pieces(plain):
    (whole,) = tracking.track(plain)
    pieces = [tracking.track_piece(plain, n, n + 20) for n in range(0, len(POINTS) + 20, 20)]

    assert tracking.duration(plain) == len(POINTS) / 25
    assert_same(whole.points, POINTS)
    assert_same(tracking.join(pieces)[0].points, POINTS)


def test_fifty_frames_a_second_land_on_the_timeline(plain):
    rewrite(plain, lambda _, data, seen: (50, data.repeat(2, 0), seen.repeat(2, 0)))

    assert_same(tracking.track(plain, 10, 30)[0].points, POINTS[10:30])


def test_depth_written_in_pixels_is_recognised(plain):
    rewrite(plain, lambda header, data, seen: (25, data * (1, 1, header.dimensions.width), seen))

    assert_same(tracking.track(plain)[0].points, POINTS)


def test_a_face_is_read_apart_and_a_body_without_legs_will_do(plain):
    def reduce(header, data, seen):
        del header.components[0].points[23:]
        names = list(map(str, range(468)))
        header.components.insert(1, PoseHeaderComponent("FACE_LANDMARKS", names, [], [], "XYZC"))
        columns = [*range(23), *np.arange(468) % 11, *range(33, 75)]
        return 25, data[:, :, columns], seen[:, :, columns]

    (track,) = tracking.track(rewrite(plain, reduce), 5)

    assert np.isnan(track.points[:, 23:33]).all()
    assert_same(track.points[:, 33:], POINTS[5:, 33:])
    assert_same(tracking.face_landmarks(plain, track)[:, :11, :2], POINTS[5:, :11, :2])


def test_two_people_are_two_tracks_and_a_crop_picks_one(plain):
    def pair(header, data, seen):
        width = header.dimensions.width
        header.dimensions.width *= 2
        return 25, np.hstack([data + np.array([width, 0, 0]), data]), np.hstack([seen, seen])

    left, right = tracking.track(rewrite(plain, pair))

    assert_same(left.points[..., :2], POINTS[..., :2])
    assert [track.box for track in tracking.track(plain, crop=(0.5, 0, 1, 1))] == [right.box]


def test_a_file_with_nobody_gives_no_track(plain):
    assert tracking.track(rewrite(plain, lambda _, data, seen: (25, data, 0 * seen))) == []


def test_another_layout_is_refused_by_name(plain):
    def openpose(header, data, seen):
        header.components[0].name = "pose_keypoints_2d"
        return 25, data, seen

    with pytest.raises(BadFileError, match=r"Holistic.*pose_keypoints_2d"):
        tracking.track(rewrite(plain, openpose))


@pytest.mark.parametrize("kept", [0, 0.005, 0.5, 0.99])
def test_a_truncated_file_is_refused(plain, kept):
    plain.write_bytes(plain.read_bytes()[: int(kept * plain.stat().st_size)])

    with pytest.raises(BadFileError, match="truncated"):
        tracking.duration(plain)
