"""Two CPU processes under torchrun, against one. Run as a script, this file is the worker that torchrun starts."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from polyrl import InputError, train
from polyrl.learn.runs import Run

WORLD_SIZE = 2
TORCHRUN_COMMAND = [
    sys.executable,
    "-m",
    "torch.distributed.run",
    "--standalone",
    "--local-addr=127.0.0.1",
    f"--nproc-per-node={WORLD_SIZE}",
]
LOOPBACK_ENVIRONMENT = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
POLL_SECONDS = 0.01

COMMON_SETTINGS = {"steps": 2, "device": "cpu", "progress": False}
# The odd numbers of episodes and samples give the processes unequal shards.
GAME_SETTINGS = {
    "width": 32,
    "smallest": 2,
    "largest": 4,
    "episodes": 7,
    "batch": 15,
    "test_targets": 4,
    "graph_rounds": 0,
}
SETTINGS_BY_PRESET = {
    "supervised-gate": GAME_SETTINGS | {"groups": 1},
    "supervised-split": GAME_SETTINGS | {"objective": "values", "epochs": 2, "replay": 50},
    "ppo-gate": GAME_SETTINGS | {"groups": 3},
    "sac-gate": GAME_SETTINGS | {"prefill": 8, "updates": 3, "replay": 128, "mcts_share": 0.3},
    "translator": GAME_SETTINGS | {"depth": 1, "replay": 50},
    "arc-cells": {"playouts": 2, "batch": 63},
}
# Relative tolerances, by the suffixes of checkpoint keys. Biases are not compared: one that shifts all logits equally
# has no gradient except its rounding error, and Adam takes full steps on that.
TOLERANCES = {("momentum", "exp_avg"): 0.03, ("weight",): 0.002}


@pytest.fixture(scope="module")
def distributed_runs(tmp_path_factory):
    "A directory with a run of each preset, trained by two processes."
    directory = tmp_path_factory.mktemp("distributed")
    subprocess.run([*TORCHRUN_COMMAND, __file__, directory], env=LOOPBACK_ENVIRONMENT, check=True, timeout=900)
    return directory


def read_checkpoint_vector(directory, suffixes):
    "Concatenate the tensors of the checkpoint in `directory` whose keys end in one of `suffixes`."
    tensors = load_file(directory / "checkpoint.safetensors")
    return torch.cat([tensors[key].ravel() for key in sorted(tensors) if key.endswith(suffixes)])


@pytest.mark.parametrize("preset", SETTINGS_BY_PRESET)
def test_two_processes_match_one_process(preset, distributed_runs, tmp_path):
    settings = COMMON_SETTINGS | SETTINGS_BY_PRESET[preset]
    if preset != "arc-cells":
        settings.setdefault("groups", WORLD_SIZE)  # the default of the distributed run
    single_run = train(preset, tmp_path, **settings)

    for suffixes, tolerance in TOLERANCES.items():
        expected = read_checkpoint_vector(tmp_path, suffixes)
        actual = read_checkpoint_vector(distributed_runs / preset, suffixes)
        assert (actual - expected).norm() < tolerance * expected.norm()
    for name in ("loss", "gradient_norm"):
        assert len(single_run.curve(name)) == settings["steps"]
        assert Run(distributed_runs / preset).curve(name) == pytest.approx(single_run.curve(name), rel=1e-3)


def test_terminated_distributed_run_resumes_on_one_process(tmp_path):
    options = [f"--set={key}={value}" for key, value in (GAME_SETTINGS | {"device": "cpu"}).items()]
    command = [*TORCHRUN_COMMAND, "-m", "polyrl", "train", "ppo-gate", "--minutes", "10", "--out", tmp_path, *options]
    log_path = tmp_path / "metrics.jsonl"
    with subprocess.Popen(command, cwd=tmp_path, env=LOOPBACK_ENVIRONMENT, stdout=subprocess.PIPE) as process:
        while not log_path.exists() or len(log_path.read_text().splitlines()) < 3:
            assert process.poll() is None
            time.sleep(POLL_SECONDS)
        process.send_signal(signal.SIGTERM)
        output, _ = process.communicate(timeout=60)
    last_step = json.loads(output)["step"]
    saved_metrics = Run(tmp_path).metrics
    assert saved_metrics[-1]["step"] == last_step

    resumed_run = train("ppo-gate", tmp_path, **GAME_SETTINGS | COMMON_SETTINGS | {"steps": last_step + 2})
    assert resumed_run.metrics[:-2] == saved_metrics


def run_worker(directory):
    "Train each preset in `directory`, as one process of a distributed run."
    for preset, settings in SETTINGS_BY_PRESET.items():
        train(preset, directory / preset, **COMMON_SETTINGS | settings)
    with pytest.raises(InputError, match="holds another run"):  # only rank 0 reads the directory, and both raise
        train("sac-gate", directory / "ppo-gate", **COMMON_SETTINGS)


if __name__ == "__main__":
    run_worker(Path(sys.argv[1]))
