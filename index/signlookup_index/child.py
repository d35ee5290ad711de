"""This module calls functions in a child process, which may crash without ending its parent.

Unlike `multiprocessing`, this neither forks nor imports the caller's script again, so it works in
notebooks and in scripts with no `__main__` guard. Only the two processes' own pipes carry pickles.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, BinaryIO, TypeVar

T = TypeVar("T")
_START = "import sys; sys.path[:] = sys.argv[1:]; from signlookup_index.child import serve; serve()"


class ChildDiedError(Exception):
    """The child process ended before it answered."""


class Child:
    """A child is a process that runs one call at a time, and never outlives its parent."""

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self._lock = threading.Lock()
        self.process = subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # Decoders and model runtimes chatter; errors come back as exceptions.
            stderr=subprocess.DEVNULL,
            env={**os.environ, **(environment or {})},
        )

    @property
    def alive(self) -> bool:
        """Tell whether the process is still running."""
        return self.process.poll() is None

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        """Call a function in the child, and return or raise what it does.

        A crash raises `ChildDiedError`.
        """
        assert self.process.stdin and self.process.stdout
        request = pickle.dumps((function, arguments))
        with self._lock:
            try:
                pickle.dump(request, self.process.stdin)
                self.process.stdin.flush()
                error, result = pickle.load(self.process.stdout)
            except (EOFError, OSError, ValueError, pickle.UnpicklingError):
                self.close()
                raise ChildDiedError(f"exit status {self.process.returncode}") from None
            except BaseException:
                # After Ctrl-C the answer is still on its way, and would go to the next caller.
                self.close()
                raise
        if error:
            raise error
        return result

    def close(self) -> None:
        """Kill the process and close its pipes."""
        self.process.kill()
        self.process.wait()
        for pipe in (self.process.stdin, self.process.stdout):
            with suppress(OSError):
                assert pipe
                pipe.close()


def serve() -> None:
    """Answer the parent's calls until it closes the pipe. This is the child's main loop."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Private copies of the pipes, so that a library that prints cannot garble an answer.
    source, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(source, requests), daemon=True).start()
    while True:
        answer: tuple[Exception | None, Any]
        try:
            function, arguments = pickle.loads(requests.get())
            answer = (None, function(*arguments))
        except Exception as error:
            error.add_note(traceback.format_exc())
            answer = (_picklable(error), None)
        pickle.dump(answer, answers)
        answers.flush()


def _listen(source: BinaryIO, requests: "queue.SimpleQueue[bytes]") -> None:
    """Queue the parent's requests, and exit as soon as its pipe closes, even during a call."""
    try:
        while True:
            requests.put(pickle.load(source))
    finally:
        os._exit(0)


def _picklable(error: Exception) -> Exception:
    """Give the error itself if it survives pickling, and otherwise a RuntimeError with its text."""
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
    return error
