"""Long commands that are killed or run out of disk space. Those of `solve` and `arc` are with their other tests."""

import json
import os
import signal
import subprocess
import time

import pytest
from test_cli import DENSE_QUARTIC, POLYRL, make_file_size_limiter, run_polyrl
from test_runs import SMALL_SETTINGS, are_identical_runs

from polyrl import Circuit, read_target, solve, train
from polyrl.arc.tasks import load_named_tasks
from polyrl.boards.storage import BOARD_FILE_NAMES
from polyrl.common.journal import append_to_journal, read_journal
from polyrl.experiments import timings
from polyrl.experiments.recording import load_results, run_experiment
from polyrl.search.datasets.examples import load_examples
from polyrl.search.labelling import random_examples

POLL_INTERVAL = 0.005  # seconds


def run_until(condition, arguments, signal_number=signal.SIGKILL):
    "Run polyrl with `arguments`, send it `signal_number` once `condition()` holds, and check how it exits."
    with subprocess.Popen([POLYRL, *map(str, arguments)], stderr=subprocess.PIPE, text=True) as process:
        while not condition():
            assert process.poll() is None, process.stderr.read()
            time.sleep(POLL_INTERVAL)
        process.send_signal(signal_number)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == (-signal.SIGKILL if signal_number == signal.SIGKILL else 130)


def run_with_full_disk(arguments, max_file_bytes, **options):
    "Run polyrl with `arguments` and with files limited to `max_file_bytes`, and check that it fails cleanly."
    result = run_polyrl(*arguments, preexec_fn=make_file_size_limiter(max_file_bytes), **options)
    assert result.returncode == 1, result.stderr
    assert "Traceback" not in result.stderr
    return result


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM, None], ids=["kill", "term", "full disk"])
def test_label_resumes_from_its_journal(signal_number, tmp_path):
    output_path = tmp_path / "examples.jsonl"
    journal_path = tmp_path / "examples.jsonl.journal"
    command = ["label", "--size", 7, "--count", 40, "--effort", 0.5, "--jobs", 1, "--out", output_path]
    if signal_number:
        run_until(lambda: len(read_journal(journal_path)) > 2, command, signal_number)
    else:
        run_with_full_disk(command, max_file_bytes=2000)
    journalled_count = len(read_journal(journal_path))
    assert 2 < journalled_count < 40
    assert not output_path.exists()

    # Rename the outputs in the journal, to tell its circuits from recomputed ones.
    journal_path.write_text(journal_path.read_text().replace('[\\"f\\"]', '[\\"journalled\\"]'))
    assert run_polyrl(*command).returncode == 0
    assert list(tmp_path.iterdir()) == [output_path]

    circuits = [example.circuit for example in load_examples(output_path)]
    expected_examples = random_examples([7], 40, variables=3, effort=0.5, jobs=1, progress=False)
    assert [circuit.nodes for circuit in circuits] == [example.circuit.nodes for example in expected_examples]
    assert sum(circuit.names == ("journalled",) for circuit in circuits) >= journalled_count


def test_an_interrupted_batch_leaves_only_complete_files(tmp_path):
    texts = {f"p{i}": f"{DENSE_QUARTIC} + {i}" for i in range(6)}
    for name, text in texts.items():
        (tmp_path / f"{name}.txt").write_text(text)
    output_directory = tmp_path / "out"
    command = ["batch", *tmp_path.iterdir(), "--to", "json", "--out", output_directory]

    run_with_full_disk([*command, "--jobs", 1], max_file_bytes=500)
    assert not list(output_directory.glob("*.json"))

    run_until(lambda: any(output_directory.glob("*.json")), [*command, "--jobs", 2], signal.SIGTERM)
    early_outputs = {path: path.read_text() for path in output_directory.glob("*.json")}
    assert early_outputs

    assert run_polyrl(*command, "--jobs", 1).returncode == 0
    assert {path: path.read_text() for path in early_outputs} == early_outputs
    assert sorted(path.stem for path in output_directory.iterdir()) == list(texts)
    for path in output_directory.iterdir():
        assert Circuit.from_json(path.read_text()).computes(read_target(texts[path.stem]))


def test_a_board_is_replaced_atomically(tmp_path):
    def read_board_files():
        return {name: (tmp_path / name).read_text() for name in BOARD_FILE_NAMES}

    def has_partial_file():
        return len(list(tmp_path.iterdir())) > len(BOARD_FILE_NAMES)

    run_polyrl("board", "--steps", 2, "--out", tmp_path)
    old_contents = read_board_files()
    command = ["board", "--force", "--out", tmp_path]
    run_with_full_disk([*command, "--steps", 3], max_file_bytes=20_000)
    run_until(has_partial_file, [*command, "--steps", 4])
    assert read_board_files() == old_contents

    assert run_polyrl(*command, "--steps", 3).returncode == 0
    assert {path.name for path in tmp_path.iterdir()} == set(BOARD_FILE_NAMES)


def test_training_resumes_after_a_full_disk(tmp_path):
    settings = SMALL_SETTINGS | {"evaluate_every": 2, "progress": False}
    reference_directory = tmp_path / "reference"
    run_directory = tmp_path / "resumed"
    train("ppo-split", reference_directory, steps=4, **settings)
    train("ppo-split", run_directory, steps=2, **settings)

    command = ["train", run_directory / "config.toml", "--steps", 4, "--out", run_directory]
    assert "checkpoint.safetensors" in run_with_full_disk(command, max_file_bytes=20_000).stderr

    train("ppo-split", run_directory, steps=4, **settings)
    assert are_identical_runs(reference_directory, run_directory)


@pytest.fixture
def arc_solve_command(tmp_path):
    "The arguments that solve three small tasks. A journal of 400 bytes holds two of them."
    tasks = {name: load_named_tasks()[name] for name in ("3c9b0459", "6150a2bd", "74dd1130")}
    (tmp_path / "tasks.json").write_text(json.dumps(tasks))
    return ["arc", "solve", tmp_path / "tasks.json", "--steps", 5, "--jobs", 1]


def test_a_full_disk_keeps_the_old_submission_and_the_solved_tasks(arc_solve_command, tmp_path):
    output_path = tmp_path / "submission.json"
    command = [*arc_solve_command, "--out", output_path]
    assert run_polyrl(*command).returncode == 0
    old_submission = output_path.read_text()

    run_with_full_disk(command, max_file_bytes=400)
    assert output_path.read_text() == old_submission
    assert len(read_journal(tmp_path / "submission.json.journal")) == 2


def test_arc_solve_to_standard_output_resumes_from_a_user_journal(arc_solve_command, tmp_path):
    environment = os.environ | {"HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)}
    run_with_full_disk(arc_solve_command, max_file_bytes=400, env=environment)
    (journal_path,) = tmp_path.rglob("*.journal")

    journal_path.write_text(journal_path.read_text().replace("attempt_2", "journalled"))
    assert run_polyrl(*arc_solve_command, env=environment).stdout.count("journalled") == 2
    assert not journal_path.exists()


def test_an_interrupted_search_adds_no_row_to_an_experiment(tmp_path, monkeypatch):
    started_rings = []

    def interrupt_second_part(ring, *_):
        started_rings.append(ring)
        if started_rings == ["Z", "F5"]:
            monkeypatch.setattr("polyrl.search.solver.shorten_and_prove", lambda *_: signal.raise_signal(signal.SIGINT))
            solve("x*y + x")
        yield {"ring": ring}

    monkeypatch.setattr(timings, "_time_proofs", interrupt_second_part)
    with pytest.raises(KeyboardInterrupt):
        run_experiment("proofs", tmp_path, tmp_path)
    assert not (tmp_path / "proofs.json").exists()

    run_experiment("proofs", tmp_path, tmp_path)
    assert started_rings == ["Z", "F5", "F5", "F3"]
    assert len(load_results("proofs", tmp_path)) == 3


def test_an_experiment_resumes_from_a_journal_of_an_earlier_release(tmp_path, monkeypatch):
    (tmp_path / "proofs").mkdir()
    append_to_journal(tmp_path / "proofs" / "journal", "086dfdbbfa623bed9e74d42ce383da61", [{"ring": "journalled"}])
    monkeypatch.setattr(timings, "_time_proofs", lambda ring, *_: [{"ring": ring}])
    run_experiment("proofs", tmp_path, tmp_path)
    assert [row["ring"] for row in load_results("proofs", tmp_path)] == ["journalled", "F5", "F3"]
