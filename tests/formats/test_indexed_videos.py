import time
from types import SimpleNamespace

from signlookup.formats.video_names import select_videos
from signlookup_index import VideoRecord


def test_thousands_of_paths_are_selected_in_linear_time(tmp_path):
    videos = [VideoRecord(n, tmp_path / f"{n}.mp4", "", 1.0, str(n)) for n in range(1, 3001)]
    store, began = SimpleNamespace(videos=lambda: videos), time.process_time()
    assert select_videos(store, [video.path for video in videos]) == videos
    assert time.process_time() - began < 5
