"""MediaPipe's model files, run by LiteRT."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from signlookup.errors import SignlookupError
from signlookup.tracking.pictures import Picture
from signlookup.tracking.regions import Region

MODELS = Path(__file__).parents[1] / "weights" / "mediapipe"  # Filled by hatch_build.py.
_loaded = threading.local()  # An interpreter cannot serve two threads.


def run(
    name: str,
    picture: Picture,
    region: Region,
    *,
    signed: bool = False,
    smooth: bool = True,
    outputs: tuple[int, ...] | None = None,
) -> list[np.ndarray]:
    """A model's outputs for a region, whose pixels it gets from 0 (or -1 if `signed`) to 1."""
    networks = vars(_loaded)
    if name not in networks:
        networks[name] = _Network(name, outputs)
    network = networks[name]
    return network(picture.rgb(region, network.side, smooth=smooth), signed)


class _Network:
    def __init__(self, name: str, outputs: tuple[int, ...] | None) -> None:
        from ai_edge_litert.interpreter import Interpreter

        from signlookup.tracking.pruning import pruned

        model = _model_file(name).read_bytes()
        with _no_native_log():
            self._interpreter = Interpreter(
                model_content=pruned(model, outputs) if outputs else model, num_threads=1
            )
            self._interpreter.allocate_tensors()
        source = self._interpreter.get_input_details()[0]
        self.side = int(source["shape"][1])
        self._input = self._interpreter.tensor(source["index"])
        self._outputs = [output["index"] for output in self._interpreter.get_output_details()]

    def __call__(self, pixels: np.ndarray, signed: bool) -> list[np.ndarray]:
        np.multiply(pixels, np.float32((1 + signed) / 255), out=self._input()[0])
        if signed:
            np.subtract(self._input(), 1, out=self._input())
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(index)[0] for index in self._outputs]


def _model_file(name: str) -> Path:
    path = MODELS / f"{name}.tflite"
    if not path.is_file():
        raise SignlookupError(
            f"the tracking model {path} is missing: installing signlookup with pip fetches it"
        )
    return path


_log_lock = threading.Lock()


@contextmanager
def _no_native_log() -> Iterator[None]:
    """LiteRT announces its CPU delegate on standard error and has no switch for it."""
    with _log_lock, Path(os.devnull).open("wb") as nowhere:
        saved = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)
