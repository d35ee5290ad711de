"""What a user can trade between speed and faithfulness to the paper. The index records it."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

from signlookup.errors import SignlookupError
from signlookup.features.i3d.recipes import Recipe
from signlookup.features.protocol import SCALE_FRAMES
from signlookup.timeline import FPS

WINDOW = SCALE_FRAMES
RATES = (25.0, 12.5, 6.25)
MIN_SIZE, MAX_SIZE = 32, 448

Given = Mapping[str, int | float | str]


@dataclass(frozen=True)
class Settings:
    """A window always lasts 16 frames of the timeline; a lower `rate` leaves some of them out.

    `stride` is the number of frames between computed windows. `windows` is "shared" to run the
    network once along time, or "exact" to run it on each window by itself.
    """

    size: int
    rate: float
    stride: int
    windows: str

    @property
    def skip(self) -> int:
        """Frames from one picture that the network sees to the next."""
        return round(FPS / self.rate)


def read_settings(given: Given, recipe: Recipe, trained: Given | None = None) -> Settings:
    """Check the settings given, which may be text, and fill in the rest, first from `trained`.

    >>> from signlookup.features.i3d.recipes import RECIPES
    >>> read_settings({"rate": "12.5"}, RECIPES["bsl1k"])
    Settings(size=224, rate=12.5, stride=4, windows='exact')
    """
    names = [field.name for field in fields(Settings)]
    if unknown := sorted(set(given) - set(names)):
        raise SignlookupError(f"I3D has no setting {unknown[0]!r}; it has {', '.join(names)}")

    inherited = dict(trained or {})
    if "rate" in given or "windows" in given:
        inherited.pop("stride", None)  # It may not fit them.
    given = {**inherited, **given}

    # Sharing shows a window its neighbours where a network was trained to see zeros.
    windows = str(given.get("windows", "shared" if recipe.from_images else "exact")).casefold()
    if windows not in ("shared", "exact"):
        raise SignlookupError(f"the I3D setting windows is shared or exact, not {windows!r}")
    size = _number(given, "size", 224)
    if size not in range(MIN_SIZE, MAX_SIZE + 1):
        raise SignlookupError(f"the I3D size is {MIN_SIZE} to {MAX_SIZE} pixels, not {size:g}")
    rate = _number(given, "rate", FPS)
    if rate not in RATES:
        raise SignlookupError(f"the I3D rate is 25, 12.5 or 6.25 frames a second, not {rate:g}")

    least = round(FPS / rate) * (recipe.step if windows == "shared" else 1)
    stride = _number(given, "stride", max(least, 4))
    if stride not in range(least, WINDOW + 1, least):
        allowed = ", ".join(map(str, range(least, WINDOW + 1, least)))
        raise SignlookupError(
            f"with {windows} windows at {rate:g} frames a second, the stride of "
            f"i3d:{recipe.name} is one of {allowed}, not {stride:g}"
        )
    return Settings(int(size), rate, int(stride), windows)


def _number(given: Given, name: str, default: float) -> float:
    try:
        return float(given.get(name, default))
    except ValueError:
        raise SignlookupError(f"the I3D setting {name} is a number, not {given[name]!r}") from None
