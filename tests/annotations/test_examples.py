"""Examples from the corpus mirror the annotations that they were taken from."""

from dataclasses import replace

import pytest

from signlookup.annotations.token_table import TokenTable
from signlookup.dictionary.entries import Dictionary
from signlookup.formats.eaf_writing import Entry, write_eaf

pytestmark = pytest.mark.slow

FELIZ, SUN = Entry(2.92, 3.6, "FELIZ"), Entry(6.96, 7.6, "SUN")


def elan(project, name, *entries):
    path = project.folder / f"{name}.eaf"
    write_eaf(path, [(project.video(), 0)], {"Gloss": list(entries)}, overwrite=True)
    return path


def examples(project):
    return sorted((e.gloss, round(e.span[0], 2)) for e in project.corpus.store.examples.all())


@pytest.mark.parametrize("own", ["unchanged", "deleted", "not stored"])
def test_another_file_renames_nothing(project, run, own):
    project.verdicts.record(project.at("story-a", 2.92, 3.6), "FELIZ", True, "ab")
    path = elan(project, "b", FELIZ, SUN)
    run("dictionary", "import", path)
    if own == "not stored":  # As in an index from before glosses were.
        store = project.corpus.store
        store.annotations.replace([layer.id for layer in store.annotations.sets()], [])
        store.examples.update(
            [replace(example, source_id=None) for example in store.examples.all()]
        )
    run("dictionary", "import", elan(project, "colleague", Entry(2.9, 3.6, "CONTENTO")))
    if own == "deleted":
        run("dictionary", "import", elan(project, "b", SUN))
    assert [verdict.gloss for verdict in project.verdicts.all()] == ["FELIZ"]
    assert (("FELIZ", 2.92) in examples(project)) == (own == "not stored")
    assert ("CONTENTO", 2.9) in examples(project)  # Its file was saved last, so it is the token.


def test_unchanged_files_add_nothing_after_a_trim(project, run):
    run("dictionary", "import", path := elan(project, "a", FELIZ, SUN))
    project.edit(project.video(), slice(37, None))
    run("index", project.video())
    assert "dropped" not in run("dictionary", "import", path).stderr
    assert examples(project) == [("FELIZ", 1.44), ("SUN", 5.48)]


def test_an_example_goes_with_its_annotation(project, run):
    run("dictionary", "import", elan(project, "a", FELIZ, SUN))
    run("dictionary", "rename", "FELIZ", "HAPPY")
    for start in (3.1, 5.36):
        run("dictionary", "import", elan(project, "a", Entry(start, start + 0.6, "FELIZ"), SUN))
        assert examples(project) == [("HAPPY", start), ("SUN", 6.96)]
    assert "dropped" in run("dictionary", "import", elan(project, "a", SUN)).stderr
    assert examples(project) == [("SUN", 6.96)]
    run("dictionary", "import", elan(project, "a"))
    assert examples(project) == []


def test_unplaced_examples_count_towards_the_limit(project, poses, run):
    command = "dictionary", "import", "--per-gloss", 2
    run(*command, poses.annotations)
    before = examples(project)
    run("remove", "story-a")
    run(*command)
    run("index", project.video())
    assert examples(project) == before


def test_files_keep_their_meaning_when_their_gloss_is_used_and_renamed_again(project, run):
    run("dictionary", "import", elan(project, "a", FELIZ))
    run("dictionary", "rename", "FELIZ", "HAPPY")
    run("dictionary", "import")
    project.verdicts.record(project.at("story-a", 5, 5.6), "FELIZ", True, "ab")
    run("dictionary", "rename", "FELIZ", "GLAD")
    run("dictionary", "import")
    assert [token.gloss for token in TokenTable(project.corpus.store).annotated()] == ["HAPPY"]
    assert Dictionary(project.corpus).glosses() == ["HAPPY"]
