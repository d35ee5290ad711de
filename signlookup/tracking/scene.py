"""Everyone in a stream of pictures."""

from collections.abc import Iterable, Iterator

from signlookup.tracking.finding import Finder
from signlookup.tracking.following import Follower, Sightings, apart
from signlookup.tracking.models import Body
from signlookup.tracking.pictures import Picture

_KEY_EVERY, _CAREFUL_KEY_EVERY = 6, 3
_SEARCH_EVERY = 24  # Also how many pictures are kept, to follow a newcomer back to their entrance.
_MOST_PEOPLE = 8


def watch(pictures: Iterable[Picture], start: int, *, careful: bool) -> Iterator[Sightings]:
    """Each person's stay in one shot, as it ends. The first picture is frame `start`."""
    recent: dict[int, Picture] = {}
    step = _CAREFUL_KEY_EVERY if careful else _KEY_EVERY
    followers: list[Follower] = []
    gone: list[tuple[int, Body]] = []
    finder, searched = None, start - _SEARCH_EVERY
    for key, is_last in _key_frames(pictures, recent, start, step):
        staying: list[Follower] = []
        lost: list[Body] = []
        for follower in followers:
            # Two followers can end up on one person when people pass each other.
            if follower.advance(key) and all(apart(follower.body, f.body) > 0.3 for f in staying):
                staying.append(follower)
            else:
                lost.append(follower.body)
                gone.append((follower.frame, follower.body))
                yield follower.sightings
        followers = staying
        gone = [(frame, body) for frame, body in gone if frame in recent]
        eager = is_last or (not followers and (careful or bool(gone)))
        if not (lost or eager or key - searched >= _SEARCH_EVERY):
            continue
        finder, searched = finder or Finder(recent[key].width, recent[key].height), key
        known = [follower.body for follower in followers]
        missed = [body for _, body in gone if all(apart(body, other) > 0.5 for other in known)]
        for body in finder.find(recent[key], known, missed[-_MOST_PEOPLE:]):
            if len(followers) == _MOST_PEOPLE:
                break
            sightings = Sightings({key: body})
            followers.append(Follower(recent, sightings, key, careful=careful))
            taken = [frame + 1 for frame, other in gone if apart(body, other) < 1]
            _follow_back(recent, sightings, key, max([min(recent), *taken]), step, careful)
    yield from (follower.sightings for follower in followers)


def _follow_back(
    recent: dict[int, Picture], sightings: Sightings, key: int, first: int, step: int, careful: bool
) -> None:
    if first < key:
        follower = Follower(recent, sightings, key, careful=careful)
        while follower.frame > first and follower.advance(max(follower.frame - step, first)):
            pass


def _key_frames(
    pictures: Iterable[Picture], recent: dict[int, Picture], start: int, step: int
) -> Iterator[tuple[int, bool]]:
    """Every `step`th frame with False, then the last one, perhaps again, with True."""
    frame = start
    for frame, picture in enumerate(pictures, start):
        recent[frame] = picture
        recent.pop(frame - _SEARCH_EVERY - 1, None)
        if (frame - start) % step == 0:
            yield frame, False
    if frame > start:
        yield frame, True
