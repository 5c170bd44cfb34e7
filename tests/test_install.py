"""Installs as users make them, in an environment outside the checkout. This needs pip's package index, and git."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
SOLVE_ARGUMENTS = "solve", "x^2 + 2xy + y^2 + 1"
EXPECTED_CIRCUIT = "t1 = x + y\nt2 = t1 * t1\nf = t2 + 1\n"
AGENT_SCRIPT = """
import polyrl
assert "site-packages" in polyrl.__file__
for name in ("gate-z", "gate-f5", "split", "translator"):
    print(polyrl.pretrained(name).solve("x^2 + 2*x*y + y^2 + 1").size)
"""


def run_command(*command, cwd, check=True, env=ENVIRONMENT):
    "Run `command` in `cwd` with `env`, and capture its output. If `check` is set, assert that it succeeds."
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    if check:
        assert result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    "A git repository with the files that an install needs."
    directory = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "polyrl", directory / "polyrl", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.py", "settings.ini", "pyproject.toml", "MANIFEST.in", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, directory)
    for git_arguments in (
        "init",
        "add -A",
        "-c user.name=test -c user.email=test@localhost commit --no-gpg-sign -m all",
    ):
        run_command("git", *git_arguments.split(), cwd=directory)
    return directory


def test_a_wheel_and_a_git_url_with_and_without_extras(repository, tmp_path):
    def run_installed(program, *arguments, check=True):
        return run_command(tmp_path / "venv" / "bin" / program, *arguments, cwd=tmp_path, check=check)

    # The wheel is built from the source archive.
    run_command(sys.executable, "-m", "build", "--outdir", "dist", repository, cwd=tmp_path)
    run_command(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    (wheel,) = (tmp_path / "dist").glob("*.whl")

    for extras in ("", "[learn,notebook]"):
        for origin in (wheel.as_uri(), f"git+file://localhost{repository}"):
            run_installed("pip", "uninstall", "--yes", "polyrl")
            run_installed("pip", "install", "--no-compile", f"polyrl{extras} @ {origin}")
            assert run_installed("polyrl", *SOLVE_ARGUMENTS).stdout == EXPECTED_CIRCUIT
            agent_result = run_installed("python", "-c", AGENT_SCRIPT, check=bool(extras))
            html_result = run_installed("polyrl", "solve", "x*y", "--to", "html", check=bool(extras))
            if extras:
                assert agent_result.stdout.split() == ["3"] * 4
                assert "Warning" not in agent_result.stderr
                assert html_result.stdout.startswith("<!doctype html>")
            else:
                ray_result = run_installed("polyrl", "label", "--size", "2", "--out", "l", "--ray", "auto", check=False)
                assert "[learn]" in agent_result.stderr.splitlines()[-1]
                assert "[notebook]" in html_result.stderr
                assert "[ray]" in ray_result.stderr


@pytest.mark.skipif(not shutil.which("python3.15"), reason="needs python3.15")
def test_the_base_install_on_python_3_15_with_no_writable_cache(repository, tmp_path):
    bin_directory = tmp_path / "venv" / "bin"
    run_command("python3.15", "-m", "venv", "venv", cwd=tmp_path)
    run_command(bin_directory / "pip", "install", "--no-compile", repository, cwd=tmp_path)
    # Permissions do not stop root. A regular file where each cache directory belongs stops every user.
    (package,) = (tmp_path / "venv").glob("lib/python3.15/site-packages/polyrl")
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    environment = {"PATH": os.environ["PATH"], "HOME": os.devnull}
    result = run_command(bin_directory / "polyrl", *SOLVE_ARGUMENTS, cwd=tmp_path, env=environment)
    assert result.stdout == EXPECTED_CIRCUIT
    assert "NUMBA_CACHE_DIR" in result.stderr
