"""These tests share the editable project of the annotation tests."""

from tests.annotations.conftest import project, run  # noqa: F401
