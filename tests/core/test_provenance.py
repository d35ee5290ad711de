"""Model files say what made them, in a way that changes nothing for those who load them."""

import json
import runpy
import shutil
import subprocess
from importlib.metadata import version

import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from scripts.shipped.datasets import MSL, WLASL
from signlookup.annotate.segmenter import SHIPPED_SEGMENTER
from signlookup.core import provenance
from signlookup.weight_files import SHIPPED, read_part, write_parts


def header(path):
    with safe_open(path, "numpy") as file:
        return json.loads(file.metadata()["signlookup"])


@pytest.mark.parametrize("path, data", [(SHIPPED, [WLASL, MSL]), (SHIPPED_SEGMENTER, [MSL])])
def test_the_shipped_files_name_their_data_and_a_clean_commit(path, data):
    made = header(path)["provenance"]
    assert made["data"] == data and len(bytes.fromhex(made["commit"])) == 20


def test_provenance_changes_no_part_and_the_first_releases_files_have_none(tmp_path):
    part, new, old = read_part(SHIPPED, "encoder"), tmp_path / "new", tmp_path / "old"
    write_parts(new, {"encoder": part}, data=["drawn"])
    first = {"format": 1, "parts": {"encoder": part.config}}
    save_file(load_file(new), old, {"signlookup": json.dumps(first)})

    made = {"version": version("signlookup"), "commit": provenance.commit(), "data": ["drawn"]}
    assert header(new) == first | {"provenance": made}
    assert read_part(new, "encoder").hash == read_part(old, "encoder").hash == part.hash


@pytest.mark.parametrize(
    "options",
    [["--task", "segmenter"], ["--extractor-steps", 0, "--transformer-steps", 1]],
    ids=["segmenter", "spotter"],
)
def test_a_trained_model_counts_its_data_and_names_nobody(pose_corpus, poses, cli, options):
    model = pose_corpus.path.parent / "mine.safetensors"
    files = "--annotations", poses.annotations, "--index", pose_corpus.path, "--output", model
    run = cli("train", *files, *options)
    assert run.code == 0, run.stderr

    made = header(model)["provenance"]
    assert made["commit"] == provenance.commit()
    assert all(type(count) is int for count in made["data"].values())
    assert (made["data"]["videos"], made["data"]["glosses"]) == (2, 6)
    assert made["data"]["signs"] > made["data"]["held_out"] > 0
    assert made["data"]["signs"] + made["data"]["held_out"] == 18
    if "segmenter" not in options:
        encoder = read_part(SHIPPED, "encoder").hash
        assert made.pop("base")[0].startswith(encoder)
        assert all(int(key, 16) for key in made.pop("trained_on"))
    assert set(made) == {"version", "commit", "data"}


def test_the_commit_is_the_packages_own_and_never_a_surrounding_repositorys(tmp_path):
    def git(*arguments):
        who = "-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"
        return subprocess.check_output(["git", *who, *arguments], cwd=tmp_path, text=True).strip()

    def commit(package):
        return runpy.run_path(str(package / "core/provenance.py"))["commit"]()

    clone, installed = tmp_path / "signlookup", tmp_path / "venv" / "signlookup"
    for package in (clone, installed):
        (package / "core").mkdir(parents=True)
        shutil.copy(provenance.__file__, package / "core")
    git("init")
    assert commit(clone) is None
    git("add", ".")
    git("commit", "-m", "Start")
    assert commit(clone) == git("rev-parse", "HEAD")
    with (installed / "core/provenance.py").open("a") as changed:
        changed.write("\n")
    assert commit(clone) == git("rev-parse", "HEAD") + "-dirty"
    assert commit(installed) is None
    (installed / "COMMIT").write_text("abc123\n")
    assert commit(installed) == "abc123"
