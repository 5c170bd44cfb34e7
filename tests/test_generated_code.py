"Generated functions are compiled, run, and compared with exact values."

import shutil
import subprocess
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
import sympy
from click.testing import CliRunner

from polyrl import Circuit, InputError, solve
from polyrl.circuits.backends.codegen import WRITERS
from polyrl.cli import main

# Keywords, macros, names that the generated code uses, and text that is not an identifier.
UNSAFE_NAMES = ["lambda", "x", "X", "I", "t1", "T", "out", "g0", "double", "end", "np", "int", "EOF", "α", "*/ a[1]\n"]
MODULI = [5, 2**31 - 1, 2**31 + 11, 2**63 - 25]  # primes: small, either side of 2^31, and the largest in int64
STRICT_FLAGS = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-fsanitize=undefined", "-fno-sanitize-recover"]


@dataclass
class Case:
    "A circuit, to be evaluated in `dtype` at `point`."

    circuit: Circuit
    dtype: str
    point: list

    @property
    def output_count(self):
        return len(self.circuit.outputs)

    @property
    def expected_values(self):
        point = [value if isinstance(value, complex) else Fraction(value) for value in self.point]
        values = self.circuit.run(dict(zip(self.circuit.variables, point, strict=True)))
        modulus = self.circuit.ring.modulus
        return [value % modulus for value in values] if modulus else values


def find_circuit(target, **options):
    return solve(target, effort=0.1, **options).circuit


@pytest.fixture(scope="module")
def cases():
    rational = find_circuit("x/3 - 1/4 + 10^25*y^5/7; 2/3; -x", variables="x,y,unused")
    unsafe = find_circuit(sum((i + 2) * sympy.Symbol(name) ** 2 for i, name in enumerate(UNSAFE_NAMES)))
    modular = [find_circuit("x^3 - 2*x*y - y^2 - 3; -x; -1", ring=f"F{modulus}") for modulus in MODULI]
    return [
        *(Case(rational, dtype, [1.5, -0.25, 2.0]) for dtype in ("float64", "float32")),
        *(Case(rational, dtype, [1.5 + 1j, -0.25j, 2 + 0j]) for dtype in ("complex128", "complex64")),
        *(Case(unsafe, dtype, list(range(len(UNSAFE_NAMES)))) for dtype in ("float64", "int64")),
        Case(find_circuit("5000000000*x - 3"), "int64", [-7]),  # the constant exceeds 32 bits
        Case(find_circuit("x^3 - y^3", variables="x,y"), "int64", [10**7 + 1, 10**7]),  # each cube exceeds 64 bits
        Case(find_circuit("-7"), "float64", []),
        Case(find_circuit("x^2 - 3"), "complex128", [2j]),
        *(Case(circuit, "int64", [2**63 - 30, -(2**62)]) for circuit in modular),
    ]


def assert_expected_values(cases, actual_values):
    "Compare `actual_values` with all the outputs of `cases`, in order."
    expected_values = [(case.dtype, value) for case in cases for value in case.expected_values]
    for (dtype, expected), actual in zip(expected_values, actual_values, strict=True):
        if dtype == "int64":
            assert actual == expected
        else:
            tolerance = 1e-5 if dtype in ("float32", "complex64") else 1e-13
            assert actual == pytest.approx(complex(expected), rel=tolerance)


def run_command(*command):
    "The standard output of `command`, which must succeed."
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stdout


def load_function(source, name="f"):
    scope = {}
    exec(source, scope)
    return scope[name]


# Each test program calls the function g<i> for case i, and prints the real and imaginary part of one output a line.


def generate_functions(cases, language):
    return [case.circuit.to_code(language, f"g{i}", case.dtype) for i, case in enumerate(cases)]


def format_c_argument(value, type_name, language):
    if not isinstance(value, complex):
        return str(value)
    if language == "c":
        return f"{value.real} + {value.imag} * I"
    return f"{type_name}({value.real}, {value.imag})"


def format_c_print(dtype, language):
    if dtype == "int64":
        return r'printf("%lld 0\n", (long long)results[k]);'
    if "complex" not in dtype:
        parts = "results[k], 0.0"
    elif language == "c":
        parts = "creal(results[k]), cimag(results[k])"
    else:
        parts = "results[k].real(), results[k].imag()"
    return rf'printf("%.17g %.17g\n", {parts});'


def make_c_program(cases, language):
    lines = ["#include <complex.h>"] if language == "c" else []
    lines += ["#include <stdio.h>", *generate_functions(cases, language), "int main(void) {"]
    for i, case in enumerate(cases):
        type_name = WRITERS[language].type_names[case.dtype]
        arguments = [format_c_argument(value, type_name, language) for value in case.point]
        if case.output_count == 1:
            call = f"results[0] = g{i}({', '.join(arguments)});"
        else:
            call = f"g{i}({', '.join([*arguments, 'results'])});"
        declaration = f"{type_name} results[{case.output_count}];"
        print_loop = f"for (int k = 0; k < {case.output_count}; k++) {format_c_print(case.dtype, language)}"
        lines += ["{", declaration, call, print_loop, "}"]
    return "\n".join([*lines, "}"])


def format_fortran_argument(value, dtype, kind):
    if dtype == "int64":
        return f"{value}_{kind}"
    if "complex" in dtype:
        return f"({value.real}_{kind}, {value.imag}_{kind})"
    return f"{value:f}_{kind}"


def make_fortran_program(cases):
    lines = ["module generated", "contains", *generate_functions(cases, "fortran"), "end module"]
    lines += ["program test", "use generated", "use iso_fortran_env"]
    separator = ", &\n"  # one argument a line
    for i, case in enumerate(cases):
        writer = WRITERS["fortran"](case.circuit, f"g{i}", case.dtype)
        arguments = [format_fortran_argument(value, case.dtype, writer.kind) for value in case.point]
        if case.output_count == 1:
            call = f"results(1) = g{i}({separator.join(arguments)})"
        else:
            call = f"call g{i}({separator.join([*arguments, 'results'])})"
        parts = "real(results(k)), aimag(results(k))" if "complex" in case.dtype else "results(k), 0"
        declaration = f"{writer.type_name} :: results({case.output_count})"
        print_loop = [f"do k = 1, {case.output_count}", f"print *, {parts}", "end do"]
        lines += ["block", declaration, call, *print_loop, "end block"]
    return "\n".join([*lines, "end program"])


def make_julia_program(cases):
    lines = generate_functions(cases, "julia")
    for i, case in enumerate(cases):
        arguments = [
            f"complex({value.real}, {value.imag})" if isinstance(value, complex) else str(value) for value in case.point
        ]
        lines.append(f'for v in g{i}({", ".join(arguments)}); println(real(v), " ", imag(v)); end')
    return "\n".join(lines)


def parse_output_line(line):
    "An integer is parsed exactly, and any other number as a complex double."
    real, imaginary = line.split()
    if real.lstrip("-").isdigit() and imaginary == "0":
        return int(real)
    return complex(float(real), float(imaginary))


@pytest.mark.parametrize(
    ("file_name", "make_program", "command"),
    [
        ("test.c", partial(make_c_program, language="c"), ["gcc", "-std=c99", *STRICT_FLAGS]),
        ("test.cpp", partial(make_c_program, language="cpp"), ["g++", "-std=c++11", *STRICT_FLAGS]),
        ("test.f90", make_fortran_program, ["gfortran", "-std=f2008"]),
        ("test.jl", make_julia_program, ["julia", "--startup-file=no"]),
    ],
    ids=["c", "cpp", "fortran", "julia"],
)
def test_compiled_function_returns_expected_values(cases, tmp_path, monkeypatch, file_name, make_program, command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    monkeypatch.chdir(tmp_path)
    (tmp_path / file_name).write_text(make_program(cases))
    output = run_command(*command, file_name)
    if command[0] != "julia":  # the other commands only compile
        output = run_command("./a.out")
    assert_expected_values(cases, map(parse_output_line, output.splitlines()))


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("language", ["python", "numpy"])
def test_python_function_returns_expected_values(cases, language):
    for i, case in enumerate(cases):
        function = load_function(case.circuit.to_code(language, f"g{i}", case.dtype), f"g{i}")
        assert_expected_values([case], np.array(function(*case.point), object).ravel().tolist())


def test_arrays_and_tensors_keep_their_shape_and_dtype(cases):
    import torch

    for case in cases:
        is_converted_to_float = case.dtype == "int64" and not case.circuit.ring.modulus  # by the interpreter
        if not case.point or is_converted_to_float:
            continue
        arrays = [np.full(2, value, case.dtype) for value in case.point]
        generated = load_function(case.circuit.to_code("numpy", dtype=case.dtype))
        interpreted = case.circuit.compile()
        for result in (generated(*arrays), interpreted(*arrays), interpreted(*map(torch.tensor, arrays)).numpy()):
            assert result.shape[-1] == 2
            assert result.dtype in (case.dtype, object)
            assert_expected_values([case], result[..., 1].ravel().tolist())


@pytest.mark.skipif(not shutil.which("g++"), reason="g++ is not installed")
def test_cpp_template_works_for_two_types(tmp_path):
    function = solve("x/4 + 10^30*y^2").circuit.to_code("cpp", dtype="template")
    main_function = 'int main() { printf("%Lg %g", f(2.0L, 0.0L), f(0.0, 2.0)); }'
    source_path = tmp_path / "program.cpp"
    source_path.write_text(f"#include <cstdio>\n{function}\n{main_function}")
    run_command("g++", *STRICT_FLAGS, source_path, "-o", tmp_path / "program")
    assert run_command(tmp_path / "program") == "0.5 4e+30"


@pytest.mark.parametrize(
    ("target", "language", "dtype", "message"),
    [
        ("10^400*x", "c", "float64", "out of range for float64"),
        ("x/10^50", "fortran", "float32", "out of range for float32"),
        ("2^63*x", "julia", "int64", "not a 64-bit integer"),
        ("x", "cobol", None, "unknown language"),
    ],
)
def test_unrepresentable_constant_or_unknown_language_is_rejected(target, language, dtype, message):
    circuit = solve(target).circuit
    with pytest.raises(InputError, match=message):
        circuit.to_code(language, dtype=dtype)


def test_latex_escapes_and_distinguishes_names():
    target = sympy.Symbol(r"\input{x}") * sympy.Symbol("x1") + sympy.Symbol("x_1")
    latex = solve(target).circuit.to_code("latex")
    assert r"\input" not in latex
    assert "x_{1}'" in latex


@pytest.mark.parametrize("modulus", [7, 257, 2**31 + 11, 2**89 - 1])
def test_integers_of_any_type_are_reduced_exactly(modulus):
    import torch

    circuit = solve("x*y + 1", ring=f"F{modulus}", effort=0).circuit
    generated = load_function(circuit.to_code("numpy"))
    interpreted = circuit.compile()
    max_uint64 = 2**64 - 1
    arguments_and_values = [
        (np.uint64(max_uint64), [max_uint64]),
        (np.array([max_uint64], np.uint64), [max_uint64]),
        (2**70, [2**70]),
        ([max_uint64, -1], [max_uint64, -1]),
        ([np.int64(2**62), -(2**80)], [2**62, -(2**80)]),
        (np.array([-128], np.int8), [-128]),
    ]
    for argument, values in arguments_and_values:
        expected = [(1 - 3 * value) % modulus for value in values]
        assert np.ravel(generated(argument, np.int64(-3))).tolist() == expected
        assert np.ravel(interpreted(argument, np.int64(-3))).tolist() == expected

    tensor = torch.tensor([max_uint64], dtype=torch.uint64)
    if modulus < 2**63:
        assert interpreted(tensor, -3).tolist() == [(1 - 3 * max_uint64) % modulus]
    else:
        with pytest.raises(InputError, match="more than 63 bits"):
            interpreted(tensor, -3)


@pytest.mark.skipif(not shutil.which("gcc"), reason="gcc is not installed")
def test_batch_renames_functions_that_collide_with_the_c_library(tmp_path):
    names = ["exp", "gamma", "y1", "cabs", "index", "main"]
    input_paths = [tmp_path / f"{name}.txt" for name in names]
    for path in input_paths:
        path.write_text("R_OK*L_tmpnam + y0")
    options = ["--to", "c", "--jobs", "1", "--out", str(tmp_path)]
    result = CliRunner().invoke(main, ["batch", *map(str, input_paths), *options])
    assert "(the function is exp_)" in result.stdout

    headers = ["<complex.h>", "<math.h>", "<stdio.h>", "<strings.h>", "<unistd.h>", *(f'"{name}.c"' for name in names)]
    includes = "".join(f"#include {header}\n" for header in headers)
    sum_of_calls = " + ".join(f"{name}_(2, 3, 4)" for name in names)
    source_path = tmp_path / "program.c"
    source_path.write_text(includes + f'int main(void) {{ printf("%g", {sum_of_calls}); }}')
    run_command("gcc", "-O2", "-Wall", "-Werror", source_path, "-o", tmp_path / "program")
    assert run_command(tmp_path / "program") == "60"


@pytest.mark.parametrize(("language", "name"), [("c", "exp"), ("cpp", "y1"), ("c", "R_OK"), ("fortran", "Gamma")])
def test_library_function_name_is_rejected(language, name):
    circuit = solve("x + 1").circuit
    with pytest.raises(InputError, match=f"name the function {name}_"):
        circuit.to_code(language, name)
    assert f"{name}_(" in circuit.to_code(language, f"{name}_")
