"""This module brings the library's warnings to the page, since nobody there sees the terminal."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from signlookup.core.errors import for_command_line


class _Collector(logging.Handler):
    """This collects the warnings of the thread that made it, which answers one request."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if threading.get_ident() == self._thread:
            self.messages.append(for_command_line(record.getMessage()))


@contextmanager
def collect_warnings() -> Iterator[list[str]]:
    """Give a list that fills with the warnings which are logged within the context."""
    logger, collector = logging.getLogger("signlookup"), _Collector()
    logger.addHandler(collector)
    try:
        yield collector.messages
    finally:
        logger.removeHandler(collector)
