"""These fixtures give each test its own copy of the model corpus, in one of its states."""

import csv
import io
import json
import shlex
import shutil
import zlib
from pathlib import Path

import pytest
from filelock import FileLock

from signlookup import demo
from tests.model_corpus import corpus
from tests.model_corpus.states import STATES


class Shell:
    """Runs command lines, written as a user types them after `signlookup`."""

    def __init__(self, cli):
        self.cli = cli

    def __call__(self, line):
        """Run a command that must succeed, and return its exit code, stdout and stderr."""
        result = self.cli(*shlex.split(line))
        assert result.code == 0, f"{line}: {result.stderr}"
        return result

    def rows(self, line):
        """Return a command's CSV output as a dictionary for each row."""
        return list(csv.DictReader(io.StringIO(self(f"{line} --format csv").stdout)))

    def json(self, line):
        """Return a command's JSON output."""
        return json.loads(self(f"{line} --format json").stdout)

    def error(self, line):
        """Run a command that must fail with one line and no results, and return that line."""
        code, stdout, stderr = self.cli(*shlex.split(line))
        assert (code, stdout) == (1, ""), f"{line}: {stderr}"
        assert stderr.startswith("error: ") and stderr.count("\n") == 1, stderr
        return stderr


class Snapshots:
    """Keeps a copy of the project in each state, so that a state is reached only once.

    An index holds absolute paths, so every copy is put back into the same folder to be used.
    """

    def __init__(self, folder, files):
        self.folder, self.project, self.kept = folder, folder / "project", {None: files}

    def enter(self, name, run, monkeypatch):
        """Make the project, in the state of that name, the current folder."""
        if name in self.kept:
            monkeypatch.chdir(self.folder)
            if self.project.exists():
                shutil.rmtree(self.project)
            monkeypatch.chdir(shutil.copytree(self.kept[name], self.project))
        else:
            self.enter(STATES[name].after, run, monkeypatch)
            STATES[name].reach(run)
            self.kept[name] = shutil.copytree(self.project, self.folder / name)


@pytest.fixture(scope="session")
def model_files(tmp_path_factory, pytestconfig):
    """The corpus's files, with no index. The videos are cached until their code or data change."""
    folder = tmp_path_factory.mktemp("model-files")
    if hasattr(pytestconfig, "cache"):
        sources = [Path(corpus.__file__), *sorted(Path(demo.__file__).parent.glob("*.py"))]
        checksum = zlib.crc32(b"".join(map(Path.read_bytes, sources)))
        kept = pytestconfig.cache.mkdir(f"model-corpus-{checksum:08x}")
        with FileLock(kept.with_suffix(".lock")):  # Tests run in several processes.
            if not (kept / "complete").exists():
                corpus.write_videos(kept)
                (kept / "complete").touch()
        shutil.copytree(kept, folder, ignore=shutil.ignore_patterns("complete"), dirs_exist_ok=True)
    else:
        corpus.write_videos(folder)
    corpus.write_documents(folder)
    return folder


@pytest.fixture(scope="session")
def snapshots(model_files, tmp_path_factory):
    return Snapshots(tmp_path_factory.mktemp("model-corpus"), model_files)


@pytest.fixture
def run(cli):
    return Shell(cli)


@pytest.fixture(params=STATES)
def state(request, snapshots, run, monkeypatch):
    """Each `State` in turn. The current folder is then a fresh copy of the project in it."""
    snapshots.enter(request.param, run, monkeypatch)
    return STATES[request.param]
