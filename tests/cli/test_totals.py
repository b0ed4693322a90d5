"""A row of totals is never decided, and rows that add up by chance are."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from plugin_threshold import DecisionRule

SCORES = [0.1, 0.2, 0.8, 0.3, 0.7, 0.15, 0.25, 0.9]
ROWS = "".join(f"r{row},{score}\n" for row, score in enumerate(SCORES))
APPLY = ("apply", "rule.json", "in.csv", "--score", "p")
TOTALS = {
    "named": (ROWS + "Total,3.4\n", 10),
    "in an unknown language": (ROWS + "Yhteensä,3.4\n\n,\n", 10),
    "rounded": (ROWS + "Grand Total:,3.42\n", 10),
    "an average": (ROWS + "Average,0.425\n", 10),
    "above an average": (ROWS + "Total,3.4\nAverage,0.425\n", 10),
    "below an average": (ROWS + "Average,0.43\nTotal,3.4\n", 11),
    "above a count": (ROWS + "Total,3.4\nCount,8\n", 11),
    "a count": (ROWS + "Count:,8\n", 10),
    "on top": ("All rows,3.4\n" + ROWS, 2),
    "with subtotals": ("a,0.1\nb,0.8\nx,0.9\nc,0.3\nd,0.4\ny,0.7\nTotal,1.6\n", 8),
    "of two rows": ("a,0.1\nb,0.2\nTOTAL,0.3\n", 4),
    "of logits": ("a,-2.5\nb,1.5\nc,-0.25\nSumme,-1.25\n", 5),
    "without a name": ("a,1\nb,2\nc,4\n,7\n", 5),
}
HONEST = {
    "counts": [1, 1, 1, 1, 4],
    "ratings": [1, 2, 1, 1, 0, 5],
    "powers of two": [1, 1, 2, 4, 8, 16, 32, 64, 128],
    "probabilities": [0.1, 0.2, 0.1, 0.3, 0.7],
    "three rows": [1.5, 2.5, 4.0],
    "zeros": [0, 0, 0, 0, 0, 0],
    "one outlier": [0.1, 0.2, 0.3, 0.4, 250.0],
}


@pytest.fixture(autouse=True)
def _rule(command):
    DecisionRule(0.5).save("rule.json")


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize(("rows", "row"), TOTALS.values(), ids=list(TOTALS))
def test_totals_are_refused(command, rows, row):
    Path("in.csv").write_text("id,p\n" + rows, "utf-8")
    message = command.error(*APPLY, "--output", "out.csv")
    assert f"row {row}, column 'p': this score sums up" in message
    assert {path.name for path in Path().iterdir()} == {"in.csv", "rule.json"}


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx"])
def test_in_every_format_until_the_row_is_removed(command, suffix):
    def save(frame):
        if suffix == "jsonl":
            frame.to_json("in.jsonl", orient="records", lines=True)
        else:
            getattr(frame, "to_excel" if suffix == "xlsx" else f"to_{suffix}")(f"in.{suffix}", index=False)
        return ("apply", "rule.json", f"in.{suffix}", "--score", "p")

    frame = pd.DataFrame({"id": ["a", "b", "Total"], "p": [0.125, 0.625, 0.75]})
    assert "row of totals. Remove the row." in command.error(*save(frame))
    command(*save(frame[:2]), "--output", "out.csv")
    assert pd.read_csv("out.csv")["decision"].tolist() == [0, 1]


@pytest.mark.parametrize("scores", HONEST.values(), ids=list(HONEST))
def test_scores_that_add_up_by_chance_are_decided(command, scores):
    Path("in.csv").write_text("id,p\n" + "".join(f"r{row},{score}\n" for row, score in enumerate(scores)))
    DecisionRule(max(scores)).save("rule.json")
    ran = command(*APPLY)
    assert (ran.out.split()[-1], ran.err) == (f"r{len(scores) - 1},{scores[-1]},1", "")


def test_a_firm_called_total_is_decided(command):
    Path("in.csv").write_text(f"id,p\n{ROWS}Total,0.95\n")
    assert command(*APPLY).out.endswith("Total,0.95,1\n")


def test_totals_among_new_scores_or_with_a_label(command):
    labels = np.arange(8) == 7
    Path("old.csv").write_text("y,p\n" + "".join(f"{y:d},{p}\n" for y, p in zip(labels, SCORES, strict=True)))
    Path("in.csv").write_text(f"id,p\n{ROWS}Total,3.4\n")
    columns = ("--label", "y", "--score", "p")
    assert "row of totals" in command.error("assess", "rule.json", "in.csv", "--reference", "old.csv", *columns)
    # The sum of a single positive looks like a label.
    Path("in.csv").write_text(Path("old.csv").read_text() + "1,3.4\n")
    assert "row of totals" in command.error("tune", "in.csv", *columns)
    Path("in.csv").write_text(Path("old.csv").read_text() + ",3.4\n")
    assert command.json("tune", "in.csv", *columns, "--missing", "skip")["n_rows"] == 8
