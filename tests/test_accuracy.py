"""A floor on how well search finds real signs, so that worse weights or ranking cannot pass."""

import csv
import json
import subprocess
import sys

import numpy as np

from signlookup import Corpus, to_dataframe
from signlookup.demo.footage import save_pose

# The shipped weights give 0.271 and 0.362 on every third query. Raise these as search improves.
FLOORS = {"other-signer": 0.265, "same-signer": 0.356}


def test_search_finds_peruvian_signs_as_well_as_it_did(shared, tmp_path):
    aec = shared / "data" / "aec"
    with np.load(aec / "holistic.npz") as landmarks:
        for key in landmarks.files:
            (tmp_path / key).parent.mkdir(exist_ok=True)
            save_pose(tmp_path / f"{key}.pose", landmarks[key].astype(np.float32))
    corpus = Corpus(tmp_path / "index")
    corpus.add([tmp_path / "corpus"])

    with (aec / "queries.csv").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    rows = rows[::3]
    with (tmp_path / "queries.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    (tmp_path / "truth.csv").write_bytes((aec / "truth.csv").read_bytes())

    hits = [
        hit
        for query, *_ in rows
        for video in ("signer-a*", "signer-b*")
        for hit in corpus.search(
            (tmp_path / "queries" / query).with_suffix(".pose"), top=105, within=video
        )
    ]
    to_dataframe(hits).to_csv(tmp_path / "hits.csv", index=False)
    command = [sys.executable, shared / "tools" / "score.py", tmp_path, tmp_path / "hits.csv"]
    figures = json.loads(subprocess.check_output(command))
    assert all(figures[task]["mAP"] >= floor for task, floor in FLOORS.items()), figures
