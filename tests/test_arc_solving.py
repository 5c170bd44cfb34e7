"The ARC solver, its batches and the scorer, through the Python interface and the command line."

import json
import subprocess
import time

import numpy as np
import pytest
from click.testing import CliRunner
from test_cli import POLYRL, run_polyrl

from polyrl import InputError
from polyrl.arc import batches
from polyrl.arc.feature_selection import PRIORS
from polyrl.arc.scoring import score
from polyrl.arc.solving import solve_task
from polyrl.arc.task_sets import read_tasks
from polyrl.arc.tasks import Task, load_named_sets, load_named_tasks
from polyrl.cli import main

SMALL_TASK_IDS = ["25ff71a9", "3c9b0459", "6150a2bd", "67a3c6ac", "68b16354", "74dd1130"]


def write_json(path, data):
    path.write_text(json.dumps(data))
    return path


def test_prior_names_match_stored_results_and_journals():
    feature_priors = "own neighbours surroundings lines objects panels symmetry sights whole places"
    assert " ".join(PRIORS) == f"{feature_priors} turns collages validation board"


def test_answer_does_not_depend_on_test_outputs(tmp_path):
    task = load_named_tasks()["3aa6fb7a"]
    tests_without_outputs = [{"input": test["input"]} for test in task["test"]]
    tests_with_wrong_outputs = [test | {"output": [[5]]} for test in tests_without_outputs]
    original_path = write_json(tmp_path / "original.json", task)
    missing_path = write_json(tmp_path / "missing.json", task | {"test": tests_without_outputs})
    wrong_path = write_json(tmp_path / "wrong.json", task | {"test": tests_with_wrong_outputs})

    expected = solve_task(original_path, steps=30).submission()["original"]
    assert expected[0]["attempt_1"] != expected[0]["attempt_2"]
    assert solve_task(missing_path, steps=30).submission()["missing"] == expected
    assert json.loads(run_polyrl("arc", "solve", wrong_path, "--steps", 30).stdout)["wrong"] == expected


def test_output_shape_scales_with_input_shape(tmp_path):
    examples = [{"input": [[1] * width] * 2, "output": [[2] * width] * 4} for width in (2, 3)]
    path = write_json(tmp_path / "task.json", {"train": examples, "test": [{"input": [[1] * 5]}, {"input": [[1]]}]})
    assert [first.shape for first, _ in solve_task(path, steps=20).attempts] == [(2, 5), (2, 1)]


def test_unknown_task_id_is_rejected():
    with pytest.raises(InputError, match="neither a file nor the id"):
        solve_task("00000000")


@pytest.mark.parametrize("seed", range(12))
def test_random_grids_get_two_different_valid_attempts(seed):
    rng = np.random.default_rng(seed)
    preserves_shape = seed % 2 == 1

    def draw_grid(shape=None):
        shape = shape or rng.choice([1, 1, 2, 5, 30], 2)
        palette = rng.choice(10, rng.integers(1, 4))
        return rng.choice(palette, shape).astype(np.int8)

    inputs = [draw_grid() for _ in range(rng.integers(1, 3))]
    examples = [(grid, draw_grid(grid.shape if preserves_shape else None)) for grid in inputs]
    ((first, second),) = solve_task(Task("random", examples, [draw_grid()]), steps=3).attempts
    assert not np.array_equal(first, second)
    for attempt in (first, second):
        assert max(attempt.shape) <= 30
        assert 0 <= attempt.min() <= attempt.max() <= 9


def test_rule_generalises_to_colours_absent_from_examples():
    rng = np.random.default_rng(0)
    palettes = [1, 2, 3], [2, 3, 4], [7, 8, 9]
    *inputs, test_input = (rng.choice(palette, (4, 5)).astype(np.int8) for palette in palettes)
    task = Task("mirror", [(grid, grid[:, ::-1]) for grid in inputs], [test_input])
    expected = test_input[:, ::-1]
    assert np.array_equal(solve_task(task, steps=60).attempts[0][0], expected)
    assert not np.array_equal(solve_task(task, steps=60, train=False).attempts[0][0], expected)


def test_invalid_and_crashing_tasks_do_not_affect_the_batch(tmp_path, monkeypatch, capsys):
    good = load_named_tasks()[SMALL_TASK_IDS[1]]
    ragged = {"train": [{"input": [[1, 2], [3]], "output": [[1]]}], "test": [{"input": [[1]]}] * 2}
    challenges = {"ragged": ragged, "good": good, "empty": {"train": [], "test": []}, "number": 7, "crash": good}
    path = tmp_path / "challenges.json"
    path.write_text(json.dumps(challenges, indent=1), encoding="utf-8-sig", newline="\r\n")

    def solve_or_crash(task, **options):
        if task.name != "good":
            raise ZeroDivisionError
        return solve_task(task, **options)

    monkeypatch.setattr(batches, "solve_task", solve_or_crash)
    submission = batches.solve_tasks(read_tasks(path), steps=60, jobs=1, progress=False)
    assert {name: len(entries) for name, entries in submission.items()} == dict.fromkeys(challenges, 1) | {"ragged": 2}
    assert submission["good"][0]["attempt_1"] == good["test"][0]["output"]
    assert submission.failed_tasks == ["crash"]

    stderr = capsys.readouterr().err
    assert "ragged, example 1, input, row 2" in stderr
    assert "empty has no examples" in stderr
    assert "crash could not be solved" in stderr


def test_failed_tasks_exit_1_and_are_retried(tmp_path, monkeypatch):
    failing_id, passing_id = SMALL_TASK_IDS[:2]
    challenges = {name: load_named_tasks()[name] for name in (failing_id, passing_id)} | {"malformed": 7}
    challenges_path = write_json(tmp_path / "challenges.json", challenges)
    output_path = tmp_path / "submission.json"
    command = ["arc", "solve", str(challenges_path), "--steps", "20", "--jobs", "1", "--out", str(output_path)]
    attempted_ids = []

    def solve_or_fail(task, **options):
        attempted_ids.append(task.name)
        if task.name == failing_id and attempted_ids.count(failing_id) <= 2:
            raise MemoryError
        return solve_task(task, **options)

    monkeypatch.setattr(batches, "solve_task", solve_or_fail)
    result = CliRunner().invoke(main, command)
    assert result.exit_code == 1
    assert "1 of 3 tasks failed" in result.stderr
    assert json.loads(output_path.read_text())[failing_id][0] == {"attempt_1": [[0]], "attempt_2": [[1]]}

    output_path.write_text("an earlier submission")
    assert CliRunner().invoke(main, command).exit_code == 1
    assert output_path.read_text() == "an earlier submission"

    assert CliRunner().invoke(main, command).exit_code == 0
    assert attempted_ids == [failing_id, passing_id, failing_id, failing_id]
    assert len(json.loads(output_path.read_text())[failing_id][0]["attempt_1"]) == 3
    assert not (tmp_path / "submission.json.journal").exists()


def test_killed_batch_resumes_to_the_same_answers(tmp_path, monkeypatch):
    task_directory = tmp_path / "tasks"
    task_directory.mkdir()
    for name in SMALL_TASK_IDS:
        write_json(task_directory / f"{name}.json", load_named_tasks()[name])
    output_path = tmp_path / "submission.json"
    journal_path = tmp_path / "submission.json.journal"

    command = [POLYRL, "arc", "solve", task_directory, "--steps", "40", "--jobs", "1", "--out", output_path]
    with subprocess.Popen(command) as process:
        while not journal_path.exists() or journal_path.read_text().count("\n") < 2:
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert not output_path.exists()
    with journal_path.open("a") as file:
        file.write('\n{"format": 1, "dig')  # a truncated record

    solved_ids = []

    def record_and_solve(task, **options):
        solved_ids.append(task.name)
        return solve_task(task, **options)

    monkeypatch.setattr(batches, "solve_task", record_and_solve)
    resumed = batches.solve_tasks(read_tasks(task_directory), steps=40, jobs=1, out=output_path, progress=False)
    assert SMALL_TASK_IDS[0] not in solved_ids
    assert not journal_path.exists()
    assert json.loads(output_path.read_text()) == resumed
    assert json.loads(run_polyrl("arc", "solve", task_directory, "--steps", 40, "--jobs", 2).stdout) == resumed

    # An output file inside the task directory would be read as a task by the next run.
    assert run_polyrl("arc", "solve", task_directory, "--out", task_directory / "submission.json").returncode == 2


def test_score_accepts_kaggle_solutions_and_rejects_challenges(tmp_path):
    solutions = {}
    challenges = {}
    for name in SMALL_TASK_IDS[:2]:
        task = load_named_sets()["training"][name]
        solutions[name] = [test["output"] for test in task["test"]]
        challenges[name] = task | {"test": [{"input": test["input"]} for test in task["test"]]}
    attempted_id = SMALL_TASK_IDS[0]
    submission = {attempted_id: [{"attempt_1": [[0]], "attempt_2": solutions[attempted_id][0]}]}
    solutions_path = write_json(tmp_path / "solutions.json", solutions)
    challenges_path = write_json(tmp_path / "challenges.json", challenges)
    submission_path = write_json(tmp_path / "submission.json", submission)

    figure_path = tmp_path / "score.png"
    result = run_polyrl("arc", "score", submission_path, solutions_path, "--draw", figure_path)
    assert result.stdout.startswith("score 25.00%: 0.5 of 2 tasks")
    assert figure_path.stat().st_size > 1000
    with pytest.raises(InputError, match="no test outputs"):
        score(submission, challenges_path)
    with pytest.raises(InputError, match="a submission is"):
        score(solutions_path)
