"""Text is read the same in every dialect, and input that is malformed or exceeds a limit raises InputError."""

import pickle
import random

import pytest
import sympy

from polyrl import InputError, read_target, solve
from polyrl.algebra import exponents, formulas
from polyrl.algebra.rings import Ring

MAX_MESSAGE_LENGTH = 400  # an error quotes only an excerpt of a long text

DIALECTS_BY_PLAIN_TEXT = {
    "f = 3*x^2*y - 7*y + 12": [
        "\ufeff# a comment\r\nf = 3*x**2*y\r\n  - 7*y + 12  # another\r\n",
        "f = 3x²y − 7y + 12 + 0x",
        "Symbols x,y;\n* FORM\nLocal f =\n      1\\\n      2 - 7*y\n       + 3*x^2*y;\nPrint;\n.end",
        "Out[3]= 12 - 7 y + 3 x^2 y",
        "f := 3*x^2*y-7*y+12:",
        "\\begin{align*}\nf &= 3 x^{2} y \\\\\n &\\quad - 7\\,y + 12\n\\end{align*}",
        r"\[ f(x, y) = \left(3 x^2 - 7\right) \cdot y + \frac{24}{2} \]",
        "f = 3*x*x*y - \\\n 7*y + 12; // C",
        "Poly(3*x**2*y - 7*y + 12, x, y, domain='ZZ')",
        "f\u00a0=\u00a03×x^2×y\t–\t7×y + 12",
    ],
    "f0 = x_1*x_2\nf1 = alpha + 1": ["x₁x₂\n\n\\alpha + 1", "{Subscript[x, 1] Subscript[x, 2], 1 + \\[Alpha]}"],
    "x + 1; y": ["[Poly(x + 1, x, domain='ZZ'), Poly(y, x, y, domain='ZZ')]"],
    "s = x + y\nf = x^2 + 2*x*y + y^2": ["s = x + y; f = s^2", "s = x + y, f = s*s"],
}


@pytest.mark.parametrize(
    ("plain_text", "text"),
    [(plain_text, text) for plain_text, texts in DIALECTS_BY_PLAIN_TEXT.items() for text in texts],
)
def test_each_dialect_gives_the_same_target(plain_text, text):
    assert read_target(text) == read_target(plain_text)


@pytest.mark.parametrize(
    ("text", "expected_variables"),
    [
        ("x10*x2 + x1", ("x1", "x2", "x10")),
        ("px*mass + v1x", ("mass", "px", "v1x")),
        ("a(1)*a(2) + m[1, 2]", ("a(1)", "a(2)", "m[1,2]")),
        ("f(y, x) = xy", ("y", "x")),
        ("x(y + 1)", ("x", "y")),
        ("I*E + lambda", ("E", "I", "lambda")),
        ("rate*(1 + t) + rate(t + 2)", ("rate", "t")),
    ],
)
def test_variables_are_inferred_in_order(text, expected_variables):
    assert read_target(text).variables == expected_variables


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("# nothing", "no polynomial"),
        ("x +\n(y", "line 2, column 1: this bracket is not closed"),
        ("x +", "missing"),
        ("x*²³", "does not belong"),
        ("x + /* y", "does not belong"),
        ("x % 3", "'%' does not belong"),
        ("x // 2", "does not belong"),
        ("1 000*x", "operator is missing"),
        ("1,5*x", "comma between digits"),
        ("2e-3 + e", "number or hold the variable e"),
        ("2*exp(x)", "function"),
        ("Sin[x] + 1", "function"),
        ("f(x) + 1", "function"),
        (r"\sqrt{x}", "not part of a polynomial"),
        ("f = x*y\nx + z", "another output"),
        ("f = x; f = y", "defined twice"),
        ("f = a*a; a = x", "both a variable and an output"),
        ("__import__('os').system('true')", "line 1"),
        ("x^100001", "degree exceeds the limit"),
        ("(x^1000)^1000", "degree exceeds the limit"),
        ("(x + 1)^50000", "10,000 bits"),
        ("1e999999999*x", "10,000 bits"),
        ("9" * 5000 + "*x", "10,000 bits"),
        ("(" * 201 + "x" + ")" * 201, "nesting of brackets exceeds the limit"),
        ("x" + "^1" * 5000, "nesting of the expression exceeds the limit"),
        ("*".join(f"(a{i} + b{i})" for i in range(60)), "1,000,000 terms"),
        ("+".join(f"x{i}" for i in range(2001)), "2,001 variables"),
        ("x+" * 2_100_000 + "1", "1,000,000 terms"),
    ],
    ids=lambda value: value[:24],
)
def test_invalid_text_raises_a_short_error(text, expected_message):
    with pytest.raises(InputError) as error_info:
        read_target(text)
    assert expected_message in str(error_info.value)
    assert len(str(error_info.value)) < MAX_MESSAGE_LENGTH


@pytest.mark.parametrize("fragment", ["(*", "/* ", "2", "²", "ab", " ", r"\begin{", "Poly(", ", x", "off\n"])
def test_repeated_fragments_do_not_take_quadratic_time(fragment):
    "A pattern that rescanned the text from every character would take hours on each of these."
    with pytest.raises(InputError):
        read_target("Poly(x, x, domain='ZZ'); f =" + fragment * 300_000 + "?\\")


def test_inputs_at_the_limits_are_solved():
    assert solve("(" * 200 + "x" + "*x + 1)" * 200, effort=0).size == 400
    assert solve("x^100000", effort=0).size <= 21


def test_sympy_symbols_are_preserved():
    x = sympy.Symbol("x", positive=True)
    a = sympy.IndexedBase("a")
    expression = sympy.expand((x + a[0]) ** 2 + a[1] / 3)
    assert sympy.expand(solve(expression).circuit.to_sympy()) == expression
    with pytest.raises(InputError, match="same name"):
        solve(x + sympy.Symbol("x"))


@pytest.mark.parametrize(
    "options",
    [{"ring": "R"}, {"model": "tree"}, {"effort": -1}, {"time_limit": float("nan")}, {"jobs": 0}, {"variables": "x,x"}],
)
def test_invalid_options_are_rejected(options):
    with pytest.raises(InputError):
        solve("x + 1", **options)


def make_permutation(round_count, width):
    "Make `round_count` rounds of an algebraic hash function on `width` variables: constants, fifth powers, mixing."
    state = sympy.symbols(f"x:{width}")
    for index in range(round_count):
        powers = [(value + width * index + i + 1) ** 5 for i, value in enumerate(state)]
        state = [sum(powers) + power for power in powers]
    return state


@pytest.mark.parametrize(("round_count", "width"), [(3, 3), (4, 3), (2, 8), (5, 2)])
def test_nested_powers_are_rejected_before_a_large_expansion(round_count, width, monkeypatch):
    def raise_small_power(poly, exponent):
        assert formulas.bound_term_count([(poly, exponent)]) < 50_000
        return poly**exponent

    monkeypatch.setattr(formulas, "raise_power", raise_small_power)
    with pytest.raises(InputError, match="1,000,000 terms"):
        read_target(make_permutation(round_count, width))


def test_nested_powers_below_the_limit_are_read():
    assert [len(poly) for poly in read_target(make_permutation(3, 2)).polys] == [7751, 7751]
    sparse = "(" + " + ".join(f"x^{i}*y^{i * i % 1009}*z" for i in range(1100)) + ")"
    assert len(read_target(f"s = {sparse}; f = s*(x - y)^40 + s*(1 + z)^30").polys[1]) > 70_000


def test_many_variables_need_no_dense_exponents(monkeypatch):
    rng = random.Random(0)
    text = " + ".join(f"{rng.randint(1, 9)}*x{rng.randrange(1500)}*x{rng.randrange(1500)}" for _ in range(3000))
    monkeypatch.setattr(Ring, "make_polynomial", None)
    monkeypatch.setattr(exponents, "get_exponents", None)
    target = read_target(text)
    assert pickle.loads(pickle.dumps(target)) == target
    assert solve(target, effort=0.05).size < 6100
