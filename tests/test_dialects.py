"""Text and objects from other programs give the intended polynomial or an error, and never another polynomial."""

import random
import re
import shutil
import subprocess
import sys
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import sympy
from sympy.printing import dot, lambdarepr, tree
from sympy.printing import numpy as numpy_printing

from polyrl import InputError, read_target, solve

x, y, z = sympy.symbols("x y z")

EQUIVALENT_TEXTS = {
    # literals
    "2.5×10⁻²·x + 3·10⁺²": "x/40 + 300",
    "1.5D-1*x + 2d0*y - 1.d1": "3*x/20 + 2*y - 10",
    "x + 1.5d0 + 1d0": "x + 5/2",
    "3d-2c": "3*d - 2*c",
    "2d1 + 3d2": "2*d1 + 3*d2",
    "1.0_real64/8.0_8*x + 2_int64*y": "x/8 + 2*y",
    "0.25F*x + 1e2f*y + 3ULL": "x/4 + 100*y + 3",
    "0.5f0*x + 2.5f-1": "x/2 + 1/4",
    "0.5f + f^2": "f/2 + f^2",
    "12_345*x + 1'000'000": "12345*x + 1000000",
    "0xFF*x + 0b11": "255*x + 3",
    "1.5`15.95*^-2*x + 2.``20*y": "3*x/200 + 2*y",
    "2.5000 E-2*x": "x/40",
    "3¾x": "15*x/4",
    "(3 // 4) * x .^ 2 .+ 1//2": "3*x^2/4 + 1/2",
    "2j*x + j": "2*j*x + j",
    "0.5q1*q2 + q1": "q1*q2/2 + q1",
    # calls
    "std::pow(x - y, 2) + powf(x, 3.0f) + Math.pow(2,3) + np.power(y, 2)": "(x - y)^2 + x^3 + 8 + y^2",
    "Power[x,2] + Rational[-1,3] y + Fraction(1, 2)": "x^2 - y/3 + 1/2",
    "power*2 + rat": "2*power + rat",
    "f(x, y) = x - 2*y; g = f(y, x) + f(1,2)": "x - 2*y; y - 2*x - 3",
    "f[x_] := x^2; g[x_] := f[f[x] + 1] + f[3]": "x^2; (x^2 + 1)^2 + 9",
    "f := x -> x^2: g := f(y + 1):": "x^2; (y + 1)^2",
    # products
    "a(b + c)": "a*(b + c)",
    "u (1 + t) + gamma (x - 1)": "u*(1 + t) + gamma*(x - 1)",
    "2x[y + (x + 1)]": "2*x*(y + x + 1)",
    "x{y}^{2}": "x*y^2",
    "x y + 2*z": "x*y + 2*z",
    "x~^2 + y~": "x^2 + y",
    # statements and lists
    "f: x^2 + 1$ g: y$": "x^2 + 1; y",
    "$x + 1$ $y$": "x + 1; y",
    "x*y\n + 1\n - z;\nx\n- 2;": "x*y + 1 - z; x - 2",
    "f = x*y + &\n  & z ! a remark": "x*y + z",
    "      f = x*y\n     &  - z": "x*y - z",
    "[x, y; x*y, 1]": "x; y; x*y; 1",
    "[0,5*x]": "0; 5*x",
    "Vector(2, [x, y])": "x; y",
    "Matrix(1, 2, [3, x])": "3; x",
    r"\begin{pmatrix} x & 2 y \\ -z & 1 \end{pmatrix}": "x; 2*y; -z; 1",
    r"\begin{array}{rcl} f &=& x \\ g &=& y \end{array}": "x; y",
    "2 2\n x**2\n - 1.5E+00*y;\n x*y;\n\nTHE SOLUTIONS : (\n 1) x := 1.0;": "x^2 - 3*y/2; x*y",
}
REJECTED_TEXTS = {
    "sqrt(2)*x": "function of a constant",
    "Sqrt[2] x": "function of a constant",
    "x*exp(1) + gamma(3)": "function of a constant",
    "binomial(5,2)*x": "function of a constant",
    "S(1)/2*x": "function of a constant",
    "sqrt(2.0)*x": "function",
    r"\Gamma\left(x + 1\right)": "function",
    "sin^2(x)*y": "function",
    "sin x": "function",
    "x + O(x^2)": "remainder of a series",
    "1 + x + O[x]^2": "remainder of a series",
    "f(x + 1)": "function",
    "2*u(t - 1)": "function",
    r"f{\left(x + 1 \right)}": "function",
    "a[i + 1]*2": "array",
    "x_{i+1}": "array",
    "f = x^2; g = f(x + 1)": "define f(x)",
    "f = [x, y]; g = f[1]": "a value of f",
    "f(x) = f(x - 1) + 1": "function",
    "f(x) = x; g = f(x, y)": "arguments (x)",
    "a = x; f(a) = a^2": "both an argument and an output",
    "x(2) + x": "variable or a product",
    "xⁿ + 1": "does not belong",
    "x⁻¹": "negative exponents",
    "nan*x": "not a finite number",
    "3d-2*x + d": "hold the variable d",
    "3d-2*x + 2y": "hold the variable d",
    "x + 0.5f": "part of the number",
    "2j*x": "part of the number",
    "1.0L*y": "part of the number",
    "1.5q0*x": "part of the number",
    "2_8*x": "Fortran kind",
    "7//2*x**2": "'//'",
    "x^4//2": "'//'",
    r"2\frac{1}{2}x": "mixed fraction",
    "x/2y": "denominator",
    "1.25(3)*x": "uncertainty",
    "x^2 + 1    (3)": "label",
    "(double)x*y": "word of text",
    "x*y mod p": "word of text",
    "(x*y) % MOD": "'%'",
    "return x*y;": "keyword",
    "formula\nx*y": "heading",
    "x^2 + 1\ty^2": "another column",
    "x^2 + 1 (mod 7)": "give the ring",
    "Poly(x**2 + 1, x, modulus=7)": "give the ring",
    "1.5x10^3*y": "multiplication sign",
    "y^{(2)}": "derivative",
    "x +\n%pi*y +\n1": "'%'",
    "x & y": "'&'",
    "x$1": "'$'",
    "x + 1:3": "':'",
    "(0,5*x + 1)": "comma between digits",
    "2*(0,5*x + 1)": "comma between digits",
    "[0,5*x, 1,5*y]": "comma between digits",
    "[x y]": "another entry",
    "[x -y; 1 2]": "another entry",
    "[x, y\n z, 1]": "another entry",
    "Matrix(2, 2, [x, y])": "shape has 4 entries",
    "ans =\n\n  x + y\n  x - y": "another output",
    "x*y\n-z\nw;": "another output",
    "x + 1 -- a curve": "comment",
    "1. x + y\n2. x*y": "numbered",
    "(+ x y)": "prefix notation",
    "([(x0, x + y)], [x0**2])": "sympy.cse",
    "      f = x +\n     2 y*z": "fixed-form",
    "ring r = 0,(x,y),dp;\nideal i = x2,y;": "Singular",
    "R = QQ[x,y]\nf = x^2": "Macaulay2",
    "INPUT\nvariable_group x;\nf1 = x^2;\nEND;": "Bertini",
    "  2\n x  + 1": "two-dimensional",
    "x  + y\n 1": "two-dimensional",
    "    x\nf = - + y\n    2": "two-dimensional",
    "x\n7\nx^2": "msolve",
    "3\nx*y;\nx;": "PHCpack",
    "1\n- x;": "PHCpack",
    "1\n(1 + 2*i)*x;": "imaginary unit",
    "x,y\n91\nx*y,\nx": "not prime",
    "pow(" * 200 + "x" + ", 1)" * 200: "nesting of calls exceeds the limit",
    "f0(x) = x + 1\n" + "\n".join(f"f{i + 1}(x) = f{i}(f{i}(x))" for i in range(40)): "100,000 terms",
}


@pytest.mark.parametrize(("text", "plain_text"), EQUIVALENT_TEXTS.items())
def test_text_is_read_as_intended(text, plain_text):
    target = read_target(text)
    expected = read_target(plain_text)
    assert target.variables == expected.variables
    assert target.format_polynomials() == expected.format_polynomials()


@pytest.mark.parametrize(("text", "cause"), REJECTED_TEXTS.items(), ids=lambda value: value[:24])
def test_text_is_rejected_with_its_cause(text, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        read_target(text)


def test_declared_variables_disambiguate_a_name():
    assert read_target("gamma(1)*nan", ["gamma(1)", "nan"]).format_polynomials() == ["gamma(1)*nan"]
    assert read_target("f(x + 1) + mass time*2", "f, x, mass, time").format_polynomials() == ["f*x + f + 2*mass*time"]
    with pytest.raises(InputError, match=re.escape("write x^2*y^3")):
        read_target("x2y3 + 1", "x, y")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_msolve_file_gives_its_variables_and_its_prime(newline):
    text = newline.join(["y, xy, x", "65521", "xy*x", "-65522*y,", "x+1/2", ""])
    assert read_target(text) == read_target("xy*x - y; x + 32761", "y, xy, x", "F65521")
    with pytest.raises(InputError, match="mixes the rings"):
        read_target(text, ring="F7")


def make_expression(rng, denominators):
    "Make a random polynomial with nested sums, whose coefficients have one of `denominators`."

    def make_sum(depth):
        terms = []
        for _ in range(rng.randint(1, 4)):
            coefficient = sympy.Rational(rng.choice([1, 1, -1, 2, -3, 12, 1000, 123456789]), rng.choice(denominators))
            bases = [make_sum(depth - 1) if depth and rng.random() < 0.3 else rng.choice([x, y, z]) for _ in range(2)]
            terms.append(coefficient * sympy.Mul(*(base ** rng.randint(0, 3) for base in bases)))
        return sympy.Add(*terms)

    return make_sum(1)


# The output of a reliable printer must be read. That of any other may be rejected, but must not be misread.
RELIABLE_PRINTERS = {
    "str": sympy.sstr,
    "latex": sympy.latex,
    "latex with dots": partial(sympy.latex, mul_symbol="dot", mode="equation*"),
    "latex inline": partial(sympy.latex, mode="inline", mul_symbol="times"),
    "c": sympy.ccode,
    "c++": sympy.cxxcode,
    "fortran": partial(sympy.fcode, assign_to="f"),
    "free fortran": partial(sympy.fcode, assign_to="f", source_format="free", standard=2008),
    "javascript": sympy.jscode,
    "julia": sympy.julia_code,
    "maple": sympy.maple_code,
    "mathematica": sympy.mathematica_code,
    "octave": sympy.octave_code,
    "python": sympy.pycode,
    "numpy": numpy_printing.NumPyPrinter().doprint,
    "lambda": lambdarepr.lambdarepr,
    "r": sympy.rcode,
    "glsl": sympy.glsl_code,
}
OTHER_PRINTERS = {
    "str with S": partial(sympy.sstr, sympy_integers=True),
    "srepr": sympy.srepr,
    "script": sympy.python,
    "rust": sympy.rust_code,
    "smtlib": partial(sympy.smtlib_code, auto_declare=False, auto_assert=False, log_warn=lambda _: None),
    "mathml": sympy.mathml,
    "pretty": partial(sympy.pretty, use_unicode=True),
    "ascii": partial(sympy.pretty, use_unicode=False),
    "tree": tree.tree,
    "dot": dot.dotprint,
}
PRINTERS = RELIABLE_PRINTERS | OTHER_PRINTERS
RELIABLE_MATRIX_PRINTERS = "str", "latex", "maple", "mathematica"
SCALAR_PRINTERS = "c", "c++", "javascript", "r", "rust", "smtlib", "tree", "dot"  # these cannot print a matrix


@pytest.mark.parametrize("name", PRINTERS)
def test_round_trip_through_a_sympy_printer(name):
    rng = random.Random(name)
    denominators = [1, 1, 2, 8] if name == "glsl" else [1, 1, 2, 3, 7]  # GLSL prints a fraction as a decimal
    for _ in range(15):
        expression = make_expression(rng, denominators)
        expanded = sympy.expand(expression)
        forms = [expression] if name == "glsl" else [expression, expanded]
        for form in forms:
            text = PRINTERS[name](form)
            try:
                target = read_target(text, [x, y, z] if name in RELIABLE_PRINTERS else None)
            except InputError:
                assert name in OTHER_PRINTERS, text
            else:
                assert target.to_sympy() == [expanded], text


@pytest.mark.parametrize("name", [name for name in PRINTERS if name not in SCALAR_PRINTERS])
@pytest.mark.parametrize("shape", [(2, 2), (1, 2), (2, 1)])
def test_round_trip_of_a_matrix(name, shape):
    entries = [x * y, -z, 2 * x, x + 1][: shape[0] * shape[1]]
    text = PRINTERS[name](sympy.Matrix(*shape, entries))
    try:
        target = read_target(text)
    except InputError:
        assert name not in RELIABLE_MATRIX_PRINTERS, text
    else:
        by_name = sorted(zip(target.names, target.to_sympy(), strict=True))  # Fortran names them column by column
        assert [entry for _, entry in by_name] == entries, text


FORM_PATH = shutil.which("form", path=Path(sys.executable).parent)
RELIABLE_FORM_FORMATS = ["normal", "nospaces", "40", "maple", "mathematica", "reduce", "rational"]
OTHER_FORM_FORMATS = ["C", "fortran", "doublefortran", "quadruplefortran", "fortran90", "pfortran"]


@pytest.mark.skipif(not FORM_PATH, reason="needs FORM")
@pytest.mark.parametrize("form_format", RELIABLE_FORM_FORMATS + OTHER_FORM_FORMATS)
def test_round_trip_through_form(form_format, tmp_path):
    rng = random.Random(form_format)
    read_count = 0
    for print_command in ["Print;", "Print +s;", "Bracket x; Print;"] * 4:
        expression = sympy.expand(make_expression(rng, [1, 1, 2, 3, 7]))
        source = str(expression).replace("**", "^")
        program = (
            f"Off statistics;\nSymbols x,y,z;\nLocal F = {source};\nFormat {form_format};\n{print_command}\n.end\n"
        )
        (tmp_path / "p.frm").write_text(program)
        text = subprocess.check_output([FORM_PATH, "-q", "p.frm"], cwd=tmp_path, text=True)
        try:
            target = read_target(text)
        except InputError:
            assert form_format in OTHER_FORM_FORMATS, text
        else:
            assert target.to_sympy() == [expression], text
            read_count += 1
    assert read_count or form_format in ("quadruplefortran", "pfortran")


def test_a_sympy_float_round_trips_to_the_same_double():
    rng = random.Random(0)
    random_doubles = [rng.uniform(-1, 1) * 10 ** rng.randint(-99, 99) for _ in range(200)]
    for double in [1.0000000000000002, 0.1 + 0.2, *random_doubles]:
        (polynomial,) = read_target(x - double * y).to_sympy()
        assert float(Fraction(str(-polynomial.coeff(y)))) == double
    assert read_target(0.1 * x).format_polynomials() == ["1/10*x"]


def test_the_result_of_cse_is_a_program():
    x0 = sympy.Symbol("x0")
    expressions = [(x + y) ** 2 * z + 1, (x + y) ** 2 - x * z]
    assert read_target(sympy.cse(expressions)) == read_target(expressions)
    assert read_target(sympy.cse(sympy.Matrix(expressions))) == read_target(expressions)
    programs = [sympy.cse((x + 1) * y + (x + 1) ** 2), sympy.cse((z - 1) * y + (z - 1) ** 2), x0]
    assert read_target(programs) == read_target("(x + 1)*y + (x + 1)^2; (z - 1)*y + (z - 1)^2; x0")


def test_a_ring_element_keeps_its_modulus():
    _, a, b = sympy.ring("b, a", sympy.GF(7))
    assert read_target(a**2 + 9 * b) == read_target("b^2 + 2*a", "b, a", "F7")
    assert read_target(sympy.Poly(x * y, x, domain=sympy.GF(7)[y])).ring == "F7"


def test_noncommutative_products_are_rejected():
    a, b = sympy.symbols("A B", commutative=False)
    with pytest.raises(InputError, match="not commutative"):
        solve(a * b - b * a)


@pytest.mark.parametrize("array", [np.eye(2), np.arange(3), [1, -3, 2.5], sympy.Matrix([[1, 2], [3, 4]])])
def test_an_array_of_numbers_is_rejected(array):
    with pytest.raises(InputError, match="array of numbers"):
        solve(array)
    assert solve(array, variables=[x]).size == 0
