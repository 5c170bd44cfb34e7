"An unknown opcode is an error in every constructor and every consumer. It is never treated as another operation."

import json
from dataclasses import replace

import numpy as np
import pytest

from polyrl import Circuit, InputError, read_target
from polyrl.algebra.rings import Ring
from polyrl.boards.board import make_board
from polyrl.boards.storage import save_board
from polyrl.circuits.backends.codegen import WRITERS
from polyrl.circuits.backends.drawing import NODE_COLOURS, compute_circuit_layout
from polyrl.circuits.cost import CODE
from polyrl.circuits.netlist import CODE_COLUMN, NetlistBuilder, from_circuit, to_circuit
from polyrl.circuits.operations import ADD, NEG, OPERATIONS, SUB

UNKNOWN_OPCODE = "%"
RINGS = ["Z", "F5", "F2147483659"]  # the back ends have separate paths for no modulus, a narrow one and a wide one

CIRCUIT_CONSUMERS = {
    "size": lambda circuit: circuit.size,
    "run": lambda circuit: circuit.run({"x": 1, "y": 2}),
    "expand": Circuit.expand,
    "prune": lambda circuit: circuit.prune(circuit.outputs, circuit.names),
    "sympy": Circuit.to_sympy,
    "listing": str,
    "interpreter on numbers": lambda circuit: circuit.compile()(1, 2),
    "interpreter on arrays": lambda circuit: circuit.compile()(np.arange(3), 2),
    "layout": lambda circuit: compute_circuit_layout(circuit, waypoints=True),
    "drawing": Circuit.draw,
    "netlist": from_circuit,
}
for language in (*WRITERS, "latex"):
    CIRCUIT_CONSUMERS[language] = lambda circuit, language=language: circuit.to_code(language)


def make_circuit(opcode, ring="Z", arity=2):
    "A circuit with one operation, on its first `arity` variables."
    nodes = (("var", "x"), ("var", "y"), (opcode, *range(arity)))
    return Circuit(Ring(ring), "code", ("x", "y"), ("f",), nodes, (2,))


def make_invalid_circuit(ring):
    "A circuit with an unknown opcode, which is set after the constructor's check so that it reaches the consumers."
    circuit = make_circuit("+", ring)
    object.__setattr__(circuit, "nodes", (*circuit.nodes[:-1], (UNKNOWN_OPCODE, 0, 1)))
    return circuit


@pytest.mark.parametrize("opcode", [UNKNOWN_OPCODE, "add", ADD, None])
def test_circuit_constructor_rejects_unknown_opcode(opcode):
    with pytest.raises(ValueError, match="unknown opcode"):
        make_circuit(opcode)


@pytest.mark.parametrize(
    "node", [[UNKNOWN_OPCODE, 0, 1], [ADD, 0, 1], ["+", 0], ["neg", 0, 1], ["var", 0], ["var"], []]
)
def test_from_json_rejects_unknown_opcode_or_wrong_arity(node):
    stored = json.loads(make_circuit("+").to_json())
    stored["nodes"][2] = node
    with pytest.raises(InputError, match="node 2"):
        Circuit.from_json(json.dumps(stored))


@pytest.mark.parametrize("ring", RINGS)
@pytest.mark.parametrize("consumer", CIRCUIT_CONSUMERS)
def test_consumer_rejects_unknown_opcode(consumer, ring):
    circuit = make_invalid_circuit(ring)
    with pytest.raises(ValueError, match="unknown opcode '%'"):
        CIRCUIT_CONSUMERS[consumer](circuit)


@pytest.mark.parametrize("ring", RINGS)
@pytest.mark.parametrize("language", WRITERS)
def test_writer_rejects_unknown_opcode_in_an_expression(language, ring):
    writer = WRITERS[language](make_circuit("+", ring), "f", dtype=None)
    with pytest.raises(ValueError, match="unknown opcode '%'"):
        writer.format_expression(UNKNOWN_OPCODE, "a", "b")


@pytest.mark.parametrize("ring", RINGS)
@pytest.mark.parametrize("opcode", [opcode for opcode, operation in OPERATIONS.items() if operation.arity])
def test_every_consumer_supports_every_operation(opcode, ring):
    "This fails if a row is added to the table of operations without support in some consumer."
    circuit = make_circuit(opcode, ring, OPERATIONS[opcode].arity)
    for consume_circuit in CIRCUIT_CONSUMERS.values():
        consume_circuit(circuit)
    assert Circuit.from_json(circuit.to_json()) == circuit
    assert opcode in NODE_COLOURS


@pytest.mark.parametrize("code", [-1, SUB, NEG, 99])
def test_netlist_rejects_unknown_code(code):
    "SUB and NEG are valid in a circuit, but a netlist expresses them by the signs of its literals."
    netlist = from_circuit(make_circuit("+"))
    netlist.nodes[-1, CODE_COLUMN] = code
    message = f"unknown opcode {code}"
    with pytest.raises(ValueError, match=message):
        replace(netlist)
    with pytest.raises(ValueError, match=message):
        to_circuit(netlist, read_target("x + y"), CODE)

    builder = NetlistBuilder(Ring("Z"), CODE)
    with pytest.raises(ValueError, match=message):
        builder.copy_netlist(netlist)
    with pytest.raises(ValueError, match=message):
        builder.repeat_gate(code, builder.get_variable(0), 3)


def test_board_rejects_unknown_opcode(tmp_path):
    board = make_board(1)
    with pytest.raises(ValueError, match="unknown opcode '%'"):
        board.evaluate_move(0, UNKNOWN_OPCODE, 0)

    board.add_edges(0, UNKNOWN_OPCODE, 0, board.add_node(3 * board.polys[0], step=1))
    with pytest.raises(ValueError, match="unknown opcode '%'"):
        save_board(board, tmp_path)
    with pytest.raises(ValueError, match="unknown opcode '%'"):
        board.draw()
