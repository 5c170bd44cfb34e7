"Sample files: their layout, round trips, interrupted writes, and training on them."

import resource
import subprocess
import time

import h5py
import numpy as np
import pytest
from test_cli import POLYRL, run_polyrl

from polyrl import evaluate, train
from polyrl.arc.sample_encoding import decode_samples
from polyrl.arc.sample_files import simulate
from polyrl.arc.tasks import read_task
from polyrl.games.paint import PaintGame

TASK_ID = "3aa6fb7a"
ACTION_COUNT = 490  # in the first state of a 7×7 grid
SAMPLES_PER_PLAYOUT = 12_250


def read_samples(path):
    with h5py.File(path) as file:
        return file["samples"][:]


def test_sample_file_has_the_layout_of_the_post(tmp_path):
    path = tmp_path / "samples.h5"
    assert run_polyrl("arc", "simulate", TASK_ID, "--playouts", 2, "--out", path).returncode == 0
    samples = read_samples(path)

    text_lengths = {"input_state": 60, "full_move_counter": 7, "current_state": 60, "action": 60}
    text_fields = [(name, "u1", length) for name, length in text_lengths.items()]
    assert samples.dtype == np.dtype([*text_fields, ("action_value", "<f4")])
    assert len(samples) == 2 * SAMPLES_PER_PLAYOUT
    assert bytes(samples[0]["input_state"]).startswith(b"ini\n0000000\n0800000\n")
    assert bytes(samples[SAMPLES_PER_PLAYOUT - 1]["full_move_counter"]) == b"cnt\n48\n"
    assert bytes(samples[SAMPLES_PER_PLAYOUT]["current_state"]) == b"cur\n" + b"_______\n" * 7

    # The second state is the result of the first optimal action of the first state.
    first_optimal = samples[samples["action_value"][:ACTION_COUNT].argmax()]
    assert bytes(first_optimal["action"])[3:] == bytes(samples[ACTION_COUNT]["current_state"])[3:]

    # An existing file is not overwritten.
    assert run_polyrl("arc", "simulate", TASK_ID, "--out", path).returncode == 2


@pytest.mark.parametrize("shapes", [[(1, 1), (1, 1)], [(2, 5), (4, 3)], [(30, 30), (30, 30)]])
def test_samples_round_trip_for_any_grid_shape(shapes, tmp_path):
    input_grid, output = (np.random.default_rng(0).integers(10, size=shape) for shape in shapes)
    example = input_grid, output
    simulate(example, tmp_path / "samples.h5", 1, keep=min(1, 50 / output.size**2), mistakes=0.5)
    samples = read_samples(tmp_path / "samples.h5")
    assert len(samples) > 0

    game, states, actions = decode_samples(samples)
    (initial_state,) = PaintGame.from_problems([example]).start([example])
    states["output"] = initial_state["output"]
    assert (states["input"] == initial_state["input"]).all()
    assert (game.compute_action_values(states)[np.arange(len(states)), actions] == samples["action_value"]).all()


def test_killed_simulation_leaves_no_output_and_next_run_removes_partial_file(tmp_path):
    path = tmp_path / "samples.h5"
    with subprocess.Popen([POLYRL, "arc", "simulate", TASK_ID, "--compress", "--out", path]) as process:
        while not any(tmp_path.iterdir()):
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert not path.exists()

    simulate(read_task(TASK_ID).example(1), path, 1)
    assert list(tmp_path.iterdir()) == [path]


def test_write_error_exits_1_and_leaves_no_file(tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5_000_000, 5_000_000))

    path = tmp_path / "samples.h5"
    result = run_polyrl("arc", "simulate", TASK_ID, "--playouts", 20, "--out", path, preexec_fn=limit_file_size)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert not any(tmp_path.iterdir())


def test_file_from_another_writer_trains_and_evaluates(tmp_path):
    simulate(read_task(TASK_ID).example(1), tmp_path / "original.h5", 10, keep=0.01)
    samples = read_samples(tmp_path / "original.h5")
    with h5py.File(tmp_path / "external.h5", "w") as file:  # with other chunks, and no `format` attribute
        file.create_dataset("samples", data=samples, chunks=(96,), maxshape=(None,))

    run = train("arc-cells", tmp_path / "run", samples=tmp_path / "external.h5", progress=False)
    assert run.curve("samples") == [len(samples)]
    trained_metrics, untrained_metrics = evaluate(run)
    assert trained_metrics["right"] > untrained_metrics["right"]
