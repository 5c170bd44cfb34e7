"""The commands `solve` and `board`, as subprocesses. Other test modules import the helpers."""

import json
import resource
import signal
import subprocess
import sys
from functools import partial
from itertools import combinations_with_replacement
from pathlib import Path

import pytest

from polyrl import Circuit, read_target

POLYRL = str(Path(sys.executable).with_name("polyrl"))
# A dense form of degree 4 in 5 variables. No search proves its circuit optimal, so each uses its whole budget.
DENSE_QUARTIC = " + ".join(
    f"{i * i % 97 + 1}*{'*'.join(variables)}" for i, variables in enumerate(combinations_with_replacement("abcde", 4))
)


def run_polyrl(*arguments, **options):
    "Run the installed command with `arguments`, and capture its output. `options` go to `subprocess.run`."
    return subprocess.run([POLYRL, *map(str, arguments)], capture_output=True, text=True, **options)


def make_file_size_limiter(max_bytes):
    "Return a `preexec_fn` that simulates a full disk: no file can grow beyond `max_bytes`."
    return partial(resource.setrlimit, resource.RLIMIT_FSIZE, (max_bytes, max_bytes))


def test_the_first_example_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", POLYRL, "solve", "x^2 + 2xy + y^2 + 1"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.stdout == "t1 = x + y\nt2 = t1 * t1\nf = t2 + 1\n"
    assert "3 gates (proven optimal)" in result.stderr

    imported_modules = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "flint" in imported_modules
    assert imported_modules.isdisjoint({"torch", "sympy", "matplotlib"})


def test_argument_file_and_standard_input_agree(tmp_path):
    (tmp_path / "f.txt").write_bytes(b"\xef\xbb\xbf-x*y-x*z\r\n")  # with a byte order mark and CRLF
    from_argument = run_polyrl("solve", "-x*y-x*z", "--to", "json").stdout
    from_file = run_polyrl("solve", "--file", tmp_path / "f.txt", "--to", "json").stdout
    from_stdin = run_polyrl("solve", "--to", "json", input="-x*y-x*z").stdout
    assert from_argument == from_file == from_stdin
    assert json.loads(from_argument)["format"] == 1


def test_the_circuit_is_independent_of_the_process_and_the_thread_count():
    one_thread, two_threads = (
        run_polyrl("solve", DENSE_QUARTIC, "--seed", 3, "--jobs", jobs).stdout for jobs in (1, 2)
    )
    assert one_thread
    assert one_thread == two_threads


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["x/y"], "line 1, column 3"),
        (["--file", "missing.txt"], "missing.txt"),
        (["--file", "utf16.txt"], "UTF-8"),
        (["f.txt"], "write --file"),
        (["x", "+", "y"], "in quotes"),
        (["x", "--tme", "3"], "no option --tme"),
        (["x", "--time", "-1"], "time limit"),
        # These two would run for hours if they were checked after the search.
        ([DENSE_QUARTIC, "--time", "9999", "--to", "cobol"], "unknown language"),
        ([DENSE_QUARTIC, "--time", "9999", "--out", "missing/f.c"], "cannot write"),
        (["--file", "f.txt", "--out", "f.txt"], "overwrite the input"),
    ],
)
def test_invalid_input_exits_with_status_2_and_a_message(tmp_path, arguments, expected_message):
    (tmp_path / "f.txt").write_text("x + 1")
    (tmp_path / "utf16.txt").write_text("x + 1", encoding="utf-16")
    result = run_polyrl("solve", *arguments, cwd=tmp_path)
    assert result.returncode == 2
    assert result.stdout == ""
    assert expected_message in result.stderr
    assert "Traceback" not in result.stderr


def test_a_failed_write_keeps_the_old_file_and_prints_the_circuit(tmp_path):
    output_path = tmp_path / "f.c"
    assert run_polyrl("solve", "x*y", "--out", output_path).returncode == 0
    old_code = output_path.read_text()
    assert "double f(double x, double y)" in old_code

    result = run_polyrl("solve", DENSE_QUARTIC, "--out", output_path, preexec_fn=make_file_size_limiter(200))
    assert result.returncode == 1
    assert "f.c" in result.stderr
    assert "Traceback" not in result.stderr
    assert result.stdout.endswith("}\n")
    assert output_path.read_text() == old_code
    assert list(tmp_path.iterdir()) == [output_path]


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_search_prints_the_best_circuit_so_far(signal_number):
    command = [POLYRL, "solve", DENSE_QUARTIC, "--time", "600", "--to", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert "%" in process.stderr.read(10)  # the progress bar shows that the search has begun
        process.send_signal(signal_number)
        stdout, stderr = process.communicate(timeout=60)
    assert process.returncode == 130
    assert "interrupted" in stderr
    circuit = Circuit.from_json(stdout)
    assert circuit.computes(read_target(DENSE_QUARTIC))
    assert circuit.size < 200


def test_board_writes_and_lists_all_its_files(tmp_path):
    result = run_polyrl("board", "--steps", 3, "--out", tmp_path, "--draw", "--html")
    assert "108 polynomials" in result.stderr
    listed_paths = [Path(line) for line in result.stdout.splitlines()]
    assert len(listed_paths) == 7
    assert sorted(listed_paths) == sorted(tmp_path.iterdir())
    assert all(path.stat().st_size for path in listed_paths)


def test_board_rejects_too_many_steps_before_writing(tmp_path):
    assert run_polyrl("board", "--steps", 6, "--out", tmp_path / "board").returncode == 2
    assert not (tmp_path / "board").exists()
