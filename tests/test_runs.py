"""Run directories: resuming, config files, invalid settings, and the pretrained agents."""

import json
import signal
import subprocess
import time

import pytest
import torch
from safetensors.torch import load_file
from test_cli import POLYRL, run_polyrl

from polyrl import InputError, pretrained, solve, train
from polyrl.games.gate import GateGame
from polyrl.learn.evaluation import HEURISTIC_PLAYER
from polyrl.learn.runs import Run
from polyrl.learn.weights import SHIPPED_AGENTS, resolve_run_directory
from polyrl.search.datasets.examples import Example
from polyrl.training import make_config

SMALL_SETTINGS = {
    "width": 32,
    "smallest": 2,
    "largest": 4,
    "episodes": 6,
    "batch": 16,
    "test_targets": 4,
    "graph_rounds": 0,
}
POLL_SECONDS = 0.01
MAX_SHIPPED_MODEL_BYTES = 3_000_000
MAX_SHIPPED_TRAINING_SECONDS = 3600


def format_set_options(settings):
    return [f"--set={key}={value}" for key, value in settings.items()]


def are_equal_weights(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def read_untimed_metrics(directory):
    return [row | {"seconds": 0} for row in Run(directory).metrics]


def are_identical_runs(first_directory, second_directory):
    "Whether two run directories have the same weights, and the same metrics apart from their times."
    first_weights = load_file(first_directory / "model.safetensors")
    second_weights = load_file(second_directory / "model.safetensors")
    has_equal_metrics = read_untimed_metrics(first_directory) == read_untimed_metrics(second_directory)
    return has_equal_metrics and are_equal_weights(first_weights, second_weights)


@pytest.mark.parametrize(
    "preset, overrides, stop_signal, expected_exit_code",
    [
        ("sac-gate", {"prefill": 8, "updates": 2, "replay": 128, "promote_at": 0}, signal.SIGKILL, -signal.SIGKILL),
        ("ppo-split", {"cooldown": 0.5}, signal.SIGINT, 130),
    ],
    ids=["SIGKILL", "SIGINT"],
)
def test_stopped_run_resumes_to_same_result(preset, overrides, stop_signal, expected_exit_code, tmp_path):
    settings = SMALL_SETTINGS | overrides | {"steps": 16, "checkpoint_seconds": 0.2}
    reference_directory = tmp_path / "reference"
    stopped_directory = tmp_path / "stopped"
    train(preset, reference_directory, progress=False, **settings)

    command = [POLYRL, "train", preset, "--out", stopped_directory, "--quiet", *format_set_options(settings)]
    with subprocess.Popen(command) as process:
        while not (stopped_directory / "checkpoint.safetensors").exists():
            assert process.poll() is None
            time.sleep(POLL_SECONDS)
        process.send_signal(stop_signal)
    assert process.returncode == expected_exit_code
    assert Run(stopped_directory).curve("step")[-1] < settings["steps"]

    with (stopped_directory / "metrics.jsonl").open("a") as log:
        log.write('{"step": 9')  # a line that a kill has truncated
    train(stopped_directory / "config.toml", stopped_directory, progress=False)
    assert are_identical_runs(reference_directory, stopped_directory)


def test_draw_is_refused_by_a_learner_without_a_game(tmp_path):
    with pytest.raises(InputError, match="plays no game"):
        train("arc-cells", tmp_path, draw=lambda size, rng, side: None)


@pytest.mark.parametrize("preset", ["supervised-split", "translator"])
def test_finished_run_can_be_extended(preset, tmp_path):
    settings = SMALL_SETTINGS | {"cooldown": 0, "evaluate_every": 2, "replay": 50, "progress": False}
    train(preset, tmp_path / "reference", steps=4, **settings)
    train(preset, tmp_path / "extended", steps=2, **settings)
    train(preset, tmp_path / "extended", steps=4, **settings)
    assert are_identical_runs(tmp_path / "reference", tmp_path / "extended")


@pytest.mark.parametrize(
    "preset, overrides, expected_keys",
    [
        ("supervised-gate", {}, ["replay seen", "replay values"]),
        ("sac-gate", {"prefill": 2}, [f"replay {name}" for name in ("seen", "action", "reward", "done", "searched")]),
        ("translator", {"depth": 1}, ["replay sentence", "seen", "seen sizes"]),
    ],
)
def test_checkpoint_keeps_memory_keys_of_format_1(preset, overrides, expected_keys, tmp_path):
    train(preset, tmp_path, steps=1, replay=128, progress=False, **SMALL_SETTINGS | overrides)
    tensors = load_file(tmp_path / "checkpoint.safetensors")
    memory_keys = {key.removeprefix("memory/") for key in tensors if key.startswith("memory/")}
    assert memory_keys == {"curriculum", "replay written", *expected_keys}


def test_toml_with_byte_order_mark_crlf_and_relative_path(tmp_path):
    (tmp_path / "excluded.txt").write_text("0123456789abcdef\n")
    text = '\ufeff# mine\r\npreset = "ppo-gate"\r\nminutes = 2\r\nring = "GF(7)"\r\nexclude = "excluded.txt"\r\n'
    (tmp_path / "run.toml").write_bytes(text.encode())
    expected = make_config("ppo-gate", minutes=2, ring="F7", exclude=tmp_path / "excluded.txt")
    assert make_config(tmp_path / "run.toml") == expected


@pytest.mark.parametrize(
    "text, expected_message",
    [
        ("preset = ppo-gate\n", "line 1, column 10.*'preset = ppo-gate'"),
        ('preset = "ppo-gate"\rring = “F5”', r"line 2.*u201cF5"),
        ('[train]\npreset = "ppo-gate"', r"out of \[train\]"),
        ('preset = "ppo-gate"\nsteps = "12"', "steps must be an integer"),
    ],
)
def test_invalid_toml_error_quotes_the_cause(text, expected_message, tmp_path):
    (tmp_path / "run.toml").write_bytes(text.encode())
    with pytest.raises(InputError, match=expected_message):
        make_config(tmp_path / "run.toml")


@pytest.mark.parametrize(
    "setting, text, expected_message",
    [
        ("exclude", "0123456789ABCDEF, # mine\r\nx^2 + 1", "line 2: 'x\\^2' is not the 16 hex digits"),
        ("dataset", "x^2 + 1\n", "polyrl label makes those"),
        (
            "dataset",
            Example(solve("x*y - 1").circuit, True).to_json(),
            "code circuit over Z, in place of chain over F5",
        ),
    ],
    ids=["hashes", "polynomials", "another game"],
)
def test_invalid_target_file_is_reported(setting, text, expected_message, tmp_path):
    path = tmp_path / "targets.txt"
    path.write_text(text)
    mode = "dataset" if setting == "dataset" else "random"
    with pytest.raises(InputError, match=expected_message):
        train("ppo-gate", tmp_path / "run", targets=mode, **{setting: path})


@pytest.mark.parametrize(
    "overrides, expected_message",
    [
        ({"lr": 0.1}, "no setting 'lr'"),
        ({"p_mix": 1.5}, "p_mix must be a number from 0 to 1"),
        ({"ring": "F6"}, "not prime"),
        ({"smallest": 9, "largest": 3}, "above largest"),
        ({"steps": 0}, "needs a length"),
        ({"exclude": "missing.txt"}, "no file missing.txt"),
        ({"start_from": "split"}, "another network"),
        ({"targets": "dataset"}, "give a dataset"),
    ],
)
def test_invalid_setting_is_reported_before_any_write(overrides, expected_message, tmp_path):
    with pytest.raises(InputError, match=expected_message):
        train("ppo-gate", tmp_path / "run", **overrides)
    assert not (tmp_path / "run").exists()


def test_directory_of_another_run_is_not_modified(tmp_path):
    def read_files():
        return {path: path.read_bytes() for path in tmp_path.iterdir()}

    settings = SMALL_SETTINGS | {"steps": 1, "progress": False}
    game = GateGame("F5", 2, 6)
    train("ppo-gate", tmp_path, game=game, **settings)
    original_files = read_files()

    game_with_other_reward = GateGame("F5", 2, 6, reward=lambda before, after: after["won"] - 0.5)
    for preset, other_game in [("ppo-gate", game_with_other_reward), ("sac-gate", game), ("ppo-gate", None)]:
        with pytest.raises(InputError, match="holds another run"):
            train(preset, tmp_path, game=other_game, **settings)
    assert read_files() == original_files


def test_start_from_loads_initial_weights(tmp_path):
    settings = {"width": 128, "steps": 1, "learning_rate": 0, "episodes": 2, "largest": 3, "test_targets": 2}
    train("ppo-gate", tmp_path, start_from="gate-f5", progress=False, **settings)
    assert are_equal_weights(pretrained(tmp_path).net.state_dict(), pretrained("gate-f5").net.state_dict())


def test_train_and_evaluate_commands(tmp_path):
    result = run_polyrl(
        "train", "supervised-gate", "--steps", 2, "--out", tmp_path, *format_set_options(SMALL_SETTINGS)
    )
    assert json.loads(result.stdout)["step"] == 2
    file_names = {path.name for path in tmp_path.iterdir()}
    assert file_names > {"config.toml", "metrics.jsonl", "model.safetensors", "metrics.png"}

    rows = json.loads(run_polyrl("evaluate", tmp_path, "--count", 3, "--json").stdout)
    assert {row["player"] for row in rows} == {"agent", "untrained", HEURISTIC_PLAYER, "Horner"}


@pytest.mark.parametrize("name", SHIPPED_AGENTS)
def test_pretrained_agent_is_small_run_of_its_preset(name):
    directory = resolve_run_directory(name)
    assert make_config(directory / "config.toml", exclude="", start_from="") == make_config(name, start_from="")
    assert (directory / "model.safetensors").stat().st_size < MAX_SHIPPED_MODEL_BYTES
    assert Run(directory).metrics[-1]["seconds"] < MAX_SHIPPED_TRAINING_SECONDS
    assert pretrained(name).solve("x^2 + 2*x*y + y^2 + 1").size == 3
