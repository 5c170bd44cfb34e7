"""Batches give the same results in one process, in several, and on a local Ray cluster that the tests start."""

import json
import os

import pytest
import sympy
from joblib import parallel_config
from test_cli import DENSE_QUARTIC, run_polyrl

from polyrl import InputError, pretrained, solve, solve_many
from polyrl.arc.batches import solve_tasks
from polyrl.arc.tasks import read_task
from polyrl.common.parallel import run_batch
from polyrl.search.labelling import random_examples

x = sympy.Symbol("x", positive=True)
TARGETS = [DENSE_QUARTIC, "a*b + a*c; b + c", sympy.expand((x / 3 + 1) ** 5), sympy.Poly(x**3 + 1, modulus=3)]


@pytest.fixture(scope="module")
def ray_address(tmp_path_factory):
    "Start Ray on the loopback address only, and yield its address."
    home = tmp_path_factory.mktemp("home")
    # Without this file, Ray queries the network to detect its cloud provider.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        import ray

        context = ray.init("local", num_cpus=2, num_gpus=0, include_dashboard=False, object_store_memory=100 << 20)
        yield context.address_info["gcs_address"]
        ray.shutdown()


def run_all_batches(jobs):
    "Return the solutions, the examples and the ARC submission of three small batches, in `jobs` processes."
    options = {"jobs": jobs, "progress": False}
    return (
        solve_many(TARGETS, seed=3, **options),
        random_examples([4, 7], 5, ring="F5", effort=0.3, **options),
        solve_tasks([read_task("3aa6fb7a"), read_task("25ff71a9")], steps=20, **options),
    )


def test_ray_gives_the_same_results(ray_address):
    from polyrl import cluster

    with cluster():
        ray_results = run_all_batches(jobs=-1)
        ((_, worker_pid),) = run_batch(os.getpid, {"pid": ()})
        with pytest.raises(InputError, match=r"^found no"):
            random_examples([9], 2, variables=1, ring="F2", max_degree=1)
    assert worker_pid != os.getpid()
    assert ray_results == run_all_batches(jobs=1)
    solutions, _, _ = ray_results
    assert solutions == [solve(target, seed=3) for target in TARGETS]
    assert solutions[2].circuit.to_sympy().free_symbols == {x}


def test_rays_joblib_backend_gives_the_same_results(ray_address):
    from ray.util.joblib import register_ray

    register_ray()
    with parallel_config("ray"):
        assert solve_many(TARGETS[1:], jobs=2) == solve_many(TARGETS[1:], jobs=1)


def test_the_command_line_joins_a_cluster(ray_address, tmp_path):
    for name, options in {"local": ["--jobs", 2], "ray": ["--ray", ray_address]}.items():
        assert run_polyrl("label", "--size", 5, "--count", 8, "--out", tmp_path / name, *options).returncode == 0
    lines = (tmp_path / "ray").read_text().splitlines()
    assert lines == (tmp_path / "local").read_text().splitlines()
    assert [json.loads(line)["proven"] for line in lines] == [True] * 8


def test_worker_processes_use_the_guide():
    guide = pretrained("split")
    texts = ["x^2 + 2*x*y + y^2 + z", "x*y + x*z + y*z + x^3"]
    expected_solutions = [solve(text, guide=guide, effort=0.2) for text in texts]
    assert solve_many(texts, guide=guide, effort=0.2, jobs=2) == expected_solutions
