"""This module runs MediaPipe's model files with LiteRT."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from signlookup.core.errors import SignlookupError
from signlookup.tracking.model_graph import ModelGraph
from signlookup.tracking.pictures import Picture, Region

MODELS = Path(__file__).parents[1] / "weights" / "mediapipe"  # Filled by hatch_build.py.
_loaded = threading.local()  # An interpreter cannot serve two threads.

_log_lock = threading.Lock()


@dataclass(frozen=True, eq=False)
class Model:
    """A model is a file in `MODELS`, with the way in which it is run.

    It gets pixels from 0 to 1, or if `signed`, from -1 to 1. If `outputs` are named, it computes
    only those, and `rewrites` are applied to its layers in turn.
    """

    name: str
    outputs: tuple[int, ...] = ()
    rewrites: tuple[Callable[[ModelGraph], None], ...] = ()
    signed: bool = False

    def content(self) -> bytes:
        """Read the model's file, and rewrite it in memory."""
        path = MODELS / f"{self.name}.tflite"
        if not path.is_file():
            raise SignlookupError(
                f"the tracking model {path} is missing: installing signlookup with pip fetches it"
            )
        if not self.outputs:
            assert not self.rewrites, "a model that is rewritten must name its outputs"
            return path.read_bytes()
        graph = ModelGraph(path.read_bytes(), self.outputs)
        for rewrite in self.rewrites:
            rewrite(graph)
        return graph.save()


def run(model: Model, picture: Picture, region: Region, *, smooth: bool = True) -> list[np.ndarray]:
    """Run a model on a region of a picture, and return its outputs."""
    networks = vars(_loaded).setdefault("by_model", {})
    if model not in networks:
        networks[model] = _Interpreter(model)
    network: _Interpreter = networks[model]
    return network(picture.rgb(region, network.side, smooth=smooth))


class _Interpreter:
    """This is one loaded model, to be called with (side, side, 3) RGB pixels."""

    def __init__(self, model: Model) -> None:
        from ai_edge_litert.interpreter import Interpreter

        content, self._signed = model.content(), model.signed
        with _no_native_log():
            self._interpreter = Interpreter(model_content=content, num_threads=1)
            self._interpreter.allocate_tensors()
        source = self._interpreter.get_input_details()[0]
        self.side = int(source["shape"][1])
        self._input = self._interpreter.tensor(source["index"])
        self._outputs = [output["index"] for output in self._interpreter.get_output_details()]

    def __call__(self, pixels: np.ndarray) -> list[np.ndarray]:
        np.multiply(pixels, np.float32((2 if self._signed else 1) / 255), out=self._input()[0])
        if self._signed:
            np.subtract(self._input(), 1, out=self._input())
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(index)[0] for index in self._outputs]


@contextmanager
def _no_native_log() -> Iterator[None]:
    """Silence standard error, where LiteRT announces its CPU delegate with no switch to stop it."""
    with _log_lock, Path(os.devnull).open("wb") as nowhere:
        saved = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)
