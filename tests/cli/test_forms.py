"""The command gives the rule that the function gives, for every form, and applies it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from plugin_threshold import DecisionRule, find_threshold
from plugin_threshold.forms import Abstain, Grades, Relative
from plugin_threshold.metrics import cost_matrix

_random = np.random.default_rng(0)
P = _random.dirichlet([2, 1, 1], 300).round(3)
CLASS = (_random.random((300, 1)) > P.cumsum(axis=1)[:, :2]).sum(axis=1)
WORDS, LABELS, SCORES = ["low", "mid", "high"], ["is_a", "is_b", "is_c"], ["p_a", "p_b", "p_c"]
TABLE = pd.DataFrame(np.eye(3, dtype=int)[CLASS], columns=LABELS).assign(
    **dict(zip(SCORES, P.T, strict=True)),
    marker=(100 - 80 * P[:, 0]).round(),
    mean=(P @ [0, 1, 2]).round(3),
    grade=np.array(WORDS)[CLASS],
    letter=np.array(list("abc"))[CLASS],
    region=_random.choice(["north", "South"], 300),
    size=_random.choice([2, 10], 300),
    maybe_a=np.where(np.arange(300) % 5, CLASS == 0, np.nan),
    maybe_b=1.0 * (CLASS == 1),
)
ZONE = ["fnr <= 0.1", "fpr <= 0.1"]
CASES = {
    "lower": ("is_a", "marker", ["--direction", "lower"], {"direction": "lower"}, "marker <= "),
    "grades": (
        *("grade", "mean", ["--form", "grades", "--order", "Low, mid,high", "--metric", "linear_kappa"]),
        *({"form": Grades(WORDS), "metric": "linear_kappa"}, "Without tuning, rounding to the nearest grade"),
    ),
    "abstain": (
        *(
            "is_a",
            "p_a",
            [
                "--form",
                "abstain",
                "--abstain-label",
                "review",
                "--metric",
                "abstain_rate",
                *(f"--constraint={c}" for c in ZONE),
            ],
        ),
        *({"form": Abstain("review"), "metric": "abstain_rate", "constraints": ZONE}, "Decide 'review' where p_a >= "),
    ),
    "top class": (
        *("letter", SCORES, ["--form", "abstain", "--constraint", "precision_micro >= 0.7"]),
        *({"form": "abstain", "constraints": "precision_micro >= 0.7"}, "; undecided "),
    ),
    "segments": (
        *("is_a", "p_a", ["--segment", "region", "--constraint", "gap(recall) <= 0.01"]),
        *({"segments": TABLE["region"], "constraints": "gap(recall) <= 0.01"}, "gap(recall) = "),
    ),
    "numbered segments": ("is_a", "p_a", ["--segment", "size"], {"segments": TABLE["size"]}, "  10: p_a >= "),
    "relative": (
        LABELS,
        SCORES,
        ["--form", "relative", "--power", 1, "--max-labels", 2],
        {"form": Relative(1.0), "max_labels": 2},
        "top score",
    ),
    "by label": (
        *(
            LABELS,
            SCORES,
            ["--constraint", "IS_B: precision >= 2", "--constraint", "recall >= 0.9", "--on-infeasible", "never"],
        ),
        *(
            {"constraints": {"is_b": "precision >= 2", "*": "recall >= 0.9"}, "on_infeasible": "never"},
            "Never give 'is_b'",
        ),
    ),
    "unknown": (["maybe_a", "maybe_b"], SCORES[:2], ["--ignore-label", ""], {"ignore_label": np.nan}, "300 rows"),
    "costs": (
        "letter",
        SCORES,
        ["--costs", "0,1,1;4,0,1;2,2,0"],
        {"metric": cost_matrix([[0, 1, 1], [4, 0, 1], [2, 2, 0]])},
        "4 * p_b",
    ),
}


@pytest.fixture(autouse=True)
def file(command):
    TABLE.to_csv("in.csv", index=False)


@pytest.mark.parametrize(("label", "score", "flags", "options", "says"), CASES.values(), ids=CASES)
def test_tune_report_and_apply(command, label, score, flags, options, says):
    pytest.importorskip("matplotlib")
    expected, names = find_threshold(TABLE[label], TABLE[score], **options), ",".join(np.atleast_1d(score))
    tune = ("tune", "in.csv", "--label", ",".join(np.atleast_1d(label)), "--score", names, *flags)
    ran = command(*tune, "--save", "rule.json", "--report", "report.html")
    assert (ran.status, ran.err, says in ran.out) == (0, "", True)
    assert DecisionRule.load("rule.json") == expected.rule
    assert command.json(*tune)["value"] == pytest.approx(expected.value)
    assert "<img" in Path("report.html").read_text("utf-8")
    segment = flags[:2] if "segments" in options else []
    assert command("apply", "rule.json", "in.csv", "--score", names, *segment, "--output", "out.parquet").err == ""
    decided = expected.predict(TABLE[score], segments=options.get("segments"))
    assert (
        pd.read_parquet("out.parquet").filter(like="decision").to_numpy().astype(str).ravel().tolist()
        == decided.astype(str).ravel().tolist()
    )


def test_apply_matches_segments_as_people_write_them(command):
    DecisionRule([0.2, 0.8], segments=["north", "south"], shared_threshold=0.5).save("rule.json")
    Path("new.csv").write_text("p,r\n0.3, North\n0.7,SOUTH\n0.6,west\n0.6,\n")
    apply = ("apply", "rule.json", "new.csv", "--score", "p")
    assert "--segment" in command.error(*apply)
    assert "the segment is missing" in command.error(*apply, "--segment", "r", "--output", "out.csv")
    ran = command(*apply, "--segment", "r", "--missing", "skip")
    assert [line.split(",")[-1] for line in ran.out.splitlines()[1:]] == ["1", "0", "1", ""]
    assert "never saw the segment 'west'" in ran.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--label", "grade", "--form", "grades"), "no known order"),
        (("--label", "grade", "--form", "grades", "--order", "low,high"), "'mid'"),
        (("--label", "is_a", "--segment", "area"), "'area'"),
        (("--label", "is_a", "--constraint", "gap(recall) <= 0.1"), "Pass --segment"),
        (("--label", "is_a", "--power", "1"), "goes with --form relative"),
        (("--label", "is_a", "--metric", "abstain_rate"), "--form 'abstain'"),
        (("--label", "is_a", "--costs", "0,1;x"), "rows of numbers"),
    ],
)
def test_refusals(command, flags, message):
    assert message in command.error("tune", "in.csv", "--score", "p_a", *flags)


def test_segments_that_differ_only_in_case_are_refused(command):
    Path("in.csv").write_text("y,p,r\n0,0.1,North\n1,0.9,north\n")
    assert "Spell them alike" in command.error("tune", "in.csv", "--label", "y", "--score", "p", "--segment", "r")


def test_boolean_segments_stay_boolean_and_a_known_segment_is_never_missing(command):
    TABLE.assign(member=TABLE["size"] > 5).to_csv("in.csv", index=False)
    ran = command("tune", "in.csv", "--label", "is_a", "--score", "p_a", "--segment", "member", "--save", "rule.json")
    assert DecisionRule.load("rule.json") == find_threshold(TABLE.is_a, TABLE.p_a, segments=TABLE["size"] > 5).rule
    assert len(ran.out.split("any other: p_a >= ")[1].split()[0]) <= 6
    assert command("apply", "rule.json", "in.csv", "--score", "p_a", "--segment", "member").err == ""
    DecisionRule([0.2, 0.8], segments=["EU", "NA"]).save("rule.json")
    Path("new.csv").write_text("p,r\n0.5,EU\n0.5,NA\n")
    assert command("apply", "rule.json", "new.csv", "--score", "p", "--segment", "r").out.split()[1:] == [
        "0.5,EU,1",
        "0.5,NA,0",
    ]
