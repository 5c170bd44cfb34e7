"Each stored format is tested against a file in `formats/` that an earlier version wrote. Never regenerate those files."

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import sympy

from polyrl import Circuit, InputError, pretrained, read_target, solve_many, train
from polyrl.arc import batches as arc_batches
from polyrl.arc.sample_encoding import decode_samples
from polyrl.arc.sample_files import SampleFile
from polyrl.arc.scoring import score
from polyrl.arc.tasks import read_task
from polyrl.boards.board import make_board
from polyrl.boards.storage import save_board
from polyrl.experiments.recording import load_results
from polyrl.search import batches, labelling
from polyrl.search.datasets.examples import load_examples


@pytest.fixture
def stored_directory(tmp_path):
    "A writable copy of the files of format 1."
    return Path(shutil.copytree(Path(__file__).parent / "formats" / "1", tmp_path / "1"))


def test_stored_circuit_loads(stored_directory):
    circuit = Circuit.from_json((stored_directory / "circuit.json").read_text())
    assert circuit.computes(read_target("p = -x*y - x/3; q = (x - y)^2"))
    assert circuit.names == ("p", "q")


def test_stored_examples_load(stored_directory):
    examples = load_examples(stored_directory / "examples.jsonl")
    actual = [
        (example.target.format_polynomials(), example.target.ring, example.size, example.proven) for example in examples
    ]
    assert actual == [(["x^2 + 2*x + 1"], "F5", 2, True), (["x*y + 1"], "F5", 2, True)]


def test_saved_board_matches_the_stored_files(stored_directory, tmp_path):
    "polyrl does not read boards, so the format is pinned by what it writes."
    actual = {path.name: path.read_text() for path in save_board(make_board(1), tmp_path / "board")}
    expected = {path.name: path.read_text() for path in (stored_directory / "board").iterdir()}
    assert len(expected) == 5
    assert actual == expected


def test_stored_run_solves_and_resumes(stored_directory):
    run_directory = stored_directory / "run"
    assert pretrained(run_directory).solve("x*y + x*z").computes(read_target("x*y + x*z"))

    metrics_path = run_directory / "metrics.jsonl"
    stored_metrics = metrics_path.read_text()
    run = train(run_directory / "config.toml", run_directory, steps=2, progress=False)
    assert run.curve("step") == [0, 1, 2]
    assert metrics_path.read_text().startswith(stored_metrics)


def test_stored_samples_load(stored_directory):
    samples = SampleFile(stored_directory / "samples.h5").read(0, 9)
    assert len(samples) == 30
    assert decode_samples(samples)[1]["input"][0].tolist() == [[1, 2]]
    assert samples["action_value"].max() == pytest.approx(1.99)


def test_stored_journals_prevent_recomputation(stored_directory, monkeypatch):
    # Each worker function is removed, so a result can come only from a journal.
    monkeypatch.setattr(batches, "_solve_target", None)
    monkeypatch.setattr(labelling, "_draw_example", None)
    monkeypatch.setattr(arc_batches, "_solve_in_worker", None)

    assert solve_many(["x*y + x*z"], journal=stored_directory / "solve.journal")[0].size == 2
    assert labelling.random_examples([3], 1, journal=stored_directory / "label.journal")[0].size == 3
    submission = arc_batches.solve_tasks([read_task("3c9b0459")], steps=60, out=stored_directory / "submission.json")
    assert score(submission).by_task == {"3c9b0459": 1}


# These digests were computed by release 0.1.0. If one changes, users' journals silently stop matching.
@pytest.mark.parametrize(
    ("target", "options", "expected_digest"),
    [
        ("x*y + x*z", {}, "4fb40f6de5731a88dff323c14e946daf"),
        ("(x + y/3)^2 + 1.5", {}, "639f197a6b09e0584a01f0f432401a92"),
        (["a*b", "a + b"], {}, "0b6d2d15e1730d3be784f32a985c2bd4"),
        ("p = x^2; q = p + y", {}, "fb8e45ed5f073b3327df1bd181b3cd51"),
        (sympy.sympify("(x + 1)**2*y"), {}, "ea5f441f9c341c7588053395ec80f1f5"),
        (replace(read_target("(x + 1)^2"), formula=None), {}, "489581783dc8f0297911531e3640ed89"),
        ("x*y + 1", {"variables": ["y", "x"]}, "1d40d0bce0233db7717617c89d61bef5"),
        ("x^2 - 7", {"ring": "F5"}, "a2b4de37ce6d5fb4666ded36d689b02e"),
        ("x^2 + 2*x", {"model": "chain"}, "744a31a96517263e476d28f1ea7a366e"),
        ("x^2 - 1", {"effort": 0.1, "seed": 3}, "38ede2845bf4a6b38320811f21088eb8"),
        ("x^2 - 1", {"time_limit": 0.1}, "9e72dac301b0f5f71d4d6c9cfcb27b27"),
    ],
)
def test_solve_many_writes_the_released_journal_digest(target, options, expected_digest, tmp_path):
    journal_path = tmp_path / "solve.journal"
    solve_many([target], jobs=1, journal=journal_path, **options)
    assert json.loads(journal_path.read_text())["digest"] == expected_digest


def test_stored_results_load(stored_directory):
    assert load_results("scaling", stored_directory, terms=10_000)[0]["gates"] > 10_000


@pytest.mark.parametrize(
    ("file_name", "load_file"),
    [
        ("circuit.json", lambda path: Circuit.from_json(path.read_text())),
        ("examples.jsonl", load_examples),
        ("run/config.toml", lambda path: pretrained(path.parent)),
        ("run/model.safetensors", lambda path: pretrained(path.parent)),
        ("solve.journal", lambda path: solve_many(["x"], journal=path)),
        ("scaling.json", lambda path: load_results("scaling", path.parent)),
    ],
)
def test_later_format_version_is_rejected(file_name, load_file, stored_directory):
    path = stored_directory / file_name
    content = path.read_bytes()
    for version_prefix in (b'"format": ', b'"format":"', b"format = "):  # in JSON, safetensors and TOML
        content = content.replace(version_prefix + b"1", version_prefix + b"2")
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"format\W+1"):
        load_file(path)
