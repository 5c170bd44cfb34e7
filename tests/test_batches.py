"""The results that a batch stores and reuses, and the failures that it reports."""

import pytest
from click.testing import CliRunner

from polyrl import pretrained, read_target, solve, solve_many
from polyrl.cli import main
from polyrl.common.journal import read_journal
from polyrl.search import batches
from polyrl.search.datasets.examples import load_examples


def test_a_journal_is_reused_only_with_the_same_guide(tmp_path):
    journal = tmp_path / "journal"
    for is_trained, expected_entry_count in ((True, 1), (True, 1), (False, 2)):
        solve_many(["x*y + x*z"], guide=pretrained("split", is_trained), journal=journal, jobs=1, effort=0.1)
        assert len(read_journal(journal)) == expected_entry_count


def test_a_failed_target_exits_1_and_keeps_the_other_results(tmp_path, monkeypatch):
    def solve_or_fail(target, **options):
        if target.variables == ("x",):
            raise MemoryError("simulated")
        return solve(target, **options)

    failing_path = tmp_path / "a.txt"
    failing_path.write_text("x + 1")
    passing_path = tmp_path / "b.txt"
    passing_path.write_text("y + 1")
    output_directory = tmp_path / "out"
    command = ["batch", str(failing_path), str(passing_path), "--jobs", "1", "--out", str(output_directory)]

    with monkeypatch.context() as patch:
        patch.setattr(batches, "solve", solve_or_fail)
        result = CliRunner().invoke(main, command)
    assert result.exit_code == 1
    assert "a.txt: MemoryError: simulated" in result.stderr
    assert (output_directory / "b.txt").exists()
    assert len(read_journal(output_directory / ".journal")) == 1

    assert CliRunner().invoke(main, command).exit_code == 0
    assert (output_directory / "a.txt").read_text() == "f = x + 1\n"


@pytest.mark.parametrize("ring", ["Z", "F65521"])
def test_a_constant_is_labelled_in_the_chain_model(ring, tmp_path):
    texts = ["x + 1", "12345", "987654321987"]
    input_path = tmp_path / "targets.txt"
    input_path.write_text("\n".join(texts))
    output_path = tmp_path / "labels.jsonl"
    options = ["--ring", ring, "--jobs", "1", "--effort", "1", "--out", str(output_path)]
    assert CliRunner().invoke(main, ["label", str(input_path), *options]).exit_code == 0

    labelled_polys = [example.target.polys for example in load_examples(output_path)]
    assert labelled_polys == [read_target(text, ring=ring).polys for text in texts]
    assert solve("12345", ring=ring, model="chain").circuit.compile()() == 12345
