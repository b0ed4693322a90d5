"""Rows that the model missed count, and are never flagged."""

import json
from pathlib import Path

import numpy as np
import pytest

from plugin_threshold import DecisionRule, compare_models, find_threshold

RANDOM = np.random.default_rng(0)
P = RANDOM.integers(1, 1000, 200) / 1000
Y = (RANDOM.random(200) < P).astype(int)
OTHER = RANDOM.integers(1, 1000, 200) / 1000
Y_OTHER = (RANDOM.random(200) < OTHER).astype(int)
IS_MISSED = np.arange(200) % 7 == 0
MARKED = np.where(IS_MISSED, -np.inf, P)
TUNE = ("tune", "rows.csv", "--label", "y", "--score", "p")
APPLY = ("apply", "rule.json", "rows.csv", "--score", "p")
JOINED = (*TUNE, "--label-file", "labels.csv", "--id", "id")
NEVER = ("--missing", "never")


def save(name="rows.csv", **columns):
    lines = [list(columns), *zip(*columns.values(), strict=True)]
    Path(name).write_text("".join(",".join(map(str, line)) + "\n" for line in lines))


def cells(scores=P, mark=""):
    return [mark if missed else score for score, missed in zip(scores, IS_MISSED, strict=True)]


def counts(flagged):
    (tn, fp), (fn, tp) = np.bincount(2 * Y + flagged).reshape(2, 2).tolist()
    return {"tp": tp, "fp": fp, "fn": fn, "tn": tn}


def best_f1():
    flagged = np.unique(P)[:, None] <= MARKED
    return (2 * (flagged @ Y) / (flagged.sum(axis=1) + Y.sum())).max()


@pytest.mark.parametrize(
    ("scores", "flags"),
    [
        (cells(), NEVER),
        (cells(mark="NaN"), NEVER),
        (cells(mark="-inf"), ()),
        (cells(mark=" -Infinity"), ()),
        (cells(mark="\u2212\u221e"), ()),
        (cells([f"{100 * p:.1f}%" for p in P], "-Inf"), ()),
        (cells([f'"{p}"'.replace(".", ",") for p in P], "-inf"), ()),
        (cells(-P), (*NEVER, "--direction", "lower")),
        (cells(-P, "inf"), ("--direction", "lower")),
    ],
)
def test_tune_assess_and_apply(command, any_block_size, scores, flags):
    save(y=Y, p=scores)
    tuned = command.json(*TUNE, *flags, "--save", "rule.json")
    flagged = abs(tuned["threshold"]) <= MARKED
    assert tuned["value"] == pytest.approx(best_f1())
    assert tuned["confusion"] == counts(flagged)
    assert (tuned["n_rows"], tuned["n_missed"], tuned["n_skipped"]) == (200, 29, 0)

    # The rule knows its direction.
    missing = NEVER if "never" in flags else ()
    assessed = json.loads(command("assess", "rule.json", *TUNE[1:], *missing, "--json").out)
    assert assessed["estimate"] == pytest.approx(best_f1())
    before = Path("rows.csv").read_text().splitlines()[1:]
    after = command(*APPLY, *missing).out.splitlines()[1:]
    assert after == [f"{line},{int(flag)}" for line, flag in zip(before, flagged, strict=True)]


def test_what_is_printed(command):
    save(y=Y, p=cells([f"{100 * p:.1f}%" for p in P]))
    ran = command(*TUNE, *NEVER)
    assert "%), and else 0.\nDecide 0 where there is no score, as in 29 rows.\n" in ran.out
    assert "the threshold 0.5 gives" in ran.out
    assert "A score is missing in 29 rows" in ran.err


def test_a_file_with_no_header_may_start_with_a_missed_row(command):
    Path("rows.csv").write_text("".join(f"{y},{p}\n" for y, p in zip(Y, MARKED, strict=True)))
    assert command.json("tune", "rows.csv", "--label", "1", "--score", "2")["n_rows"] == 200


def test_an_empty_score_stays_empty_in_another_format(command):
    save(y=Y, p=cells())
    DecisionRule(-5.0).save("rule.json")
    command(*APPLY, *NEVER, "--output", "out.jsonl")
    records = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert [(record["p"], record["decision"]) for record in records[:2]] == [(None, 0), (P[1], 1)]


@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "xlsx"])
def test_the_mark_survives_other_formats(command, suffix):
    save(y=Y, p=MARKED)
    DecisionRule(0.5).save("rule.json")
    command(*APPLY, "--output", f"out.{suffix}")
    assert command.json("tune", f"out.{suffix}", *TUNE[2:])["value"] == pytest.approx(best_f1())


def test_apply_still_checks_the_scale(command):
    find_threshold(Y, MARKED).rule.save("rule.json")
    save(y=Y, p=cells(100 * P))
    assert "another scale" in command.error(*APPLY, *NEVER)


def test_labelled_rows_with_no_score(command):
    ids = np.arange(200)
    weights = 1 + ids % 3
    save(id=ids[~IS_MISSED], p=P[~IS_MISSED], w=weights[~IS_MISSED], region=ids[~IS_MISSED] % 2)
    save("labels.csv", id=ids[::-1], y=Y[::-1], w=weights[::-1])
    assert "With --missing never" in command.error(*JOINED)
    tuned = command.json(*JOINED, *NEVER, "--weight", "w")
    assert tuned["value"] == pytest.approx(find_threshold(Y, MARKED, sample_weight=weights).value)
    assert (tuned["n_rows"], tuned["n_missed"], tuned["n_skipped"]) == (200, 29, 0)
    assert "lacks 29 labelled rows. Put that column in labels.csv" in command.error(*JOINED, *NEVER, "--by", "region")

    save("labels.csv", id=ids[:-1], y=Y[:-1])
    assert "1 row whose id is not in labels.csv, such as '199'" in command.error(*JOINED, *NEVER)


def test_several_labels(command):
    save(is_a=Y, is_b=Y_OTHER, p_a=cells(), p_b=OTHER)
    goal = ("--metric", "f1_macro", "--search", "exhaustive")
    tuned = command.json("tune", "rows.csv", "--label", "is_*", "--score", "p_*", *goal, *NEVER)
    assert tuned["value"] == pytest.approx((best_f1() + find_threshold(Y_OTHER, OTHER).value) / 2)

    # Even a row that must get labels gets none without a score.
    DecisionRule([2.0, 2.0], label_names=["a", "b"], min_labels=2).save("rule.json")
    lines = command(*APPLY[:-1], "p_*", *NEVER).out.splitlines()[1:]
    assert [line[-3:] for line in lines] == ["0,1" if missed else "1,1" for missed in IS_MISSED]


def test_compare(command):
    save(y=Y, p=cells(), whole=P)
    compared = command.json("compare", *TUNE[1:-1], "p,whole", *NEVER)
    assert compared["table"] == compare_models(Y, {"p": MARKED, "whole": P}).to_dict()["table"]


def test_a_missed_positive_is_not_advised_away(command):
    save(y=Y, p=cells(), p_0=cells(), p_1=P)
    DecisionRule(0.5).save("rule.json")
    assert "With --missing never" in command.error(*TUNE)
    assert "With --missing never" in command.error(*APPLY)
    assert "With --missing never" in command(*TUNE, "--missing", "skip").err
    assert "--missing never" not in command.error(*TUNE[:-1], "p_0,p_1")


def test_only_apply_takes_a_file_with_no_scores(command):
    save(y=Y, p=[""] * 200, q=[""] * 200)
    assert "No row of rows.csv has a score" in command.error("assess", "0.5", *TUNE[1:], *NEVER)
    find_threshold(Y, P).rule.save("rule.json")
    assert command(*APPLY, *NEVER).out.splitlines()[1:] == [f"{y},,,0" for y in Y]
    find_threshold(np.c_[Y, Y_OTHER], np.c_[P, OTHER]).rule.save("rule.json")
    assert command(*APPLY, "--score", "q", *NEVER).out.splitlines()[1:] == [f"{y},,,0,0" for y in Y]


def test_other_missing_values_are_refused(command):
    save(y=cells(Y), p=P)
    assert "the label is empty. A value is missing in 29 rows. --missing never is only" in command.error(*TUNE, *NEVER)
    save(p=P, region=cells(Y))
    DecisionRule([0.5, 0.5], segments=[0, 1]).save("rule.json")
    assert "the segment is missing" in command.error(*APPLY, *NEVER, "--segment", "region")


@pytest.mark.parametrize(("mark", "flags", "right"), [("inf", (), "-inf"), ("-inf", ("--direction", "lower"), "inf")])
def test_the_other_infinity_is_refused(command, mark, flags, right):
    save(y=Y, p=cells(mark=mark))
    message = command.error(*TUNE, *flags, *NEVER)
    assert f"row 2, column 'p': '{mark}' is not a finite number" in message
    assert f"only {right} marks" in message


def test_a_weight_cannot_be_infinite(command):
    save(y=Y, p=P, w=cells(mark="inf"))
    assert "column 'w': 'inf' is not a finite number" in command.error(*TUNE, "--weight", "w")


def test_a_row_of_totals_is_still_found(command):
    save(name="rows.csv", id=[*range(200), "Total"], y=[*Y, 1], p=[*MARKED, P[~IS_MISSED].sum()])
    assert "row of totals" in command.error(*TUNE)


@pytest.mark.parametrize(
    ("mark", "flags", "start"), [("", NEVER, "cannot be used here"), ("-inf", (), "row 2, column")]
)
@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("tune rows.csv --label grade --score p_0 --form grades", "every grade"),
        ("tune rows.csv --label grade --score p_*", "a column for each class"),
        ("tune rows.csv --label y --score p_0,p_1", "a column for each class"),
        ("tune rows.csv --label y --score p_0 --population rows.csv", "--population estimates"),
        ("assess 0.5 rows.csv --label y --score p_0 --reference rows.csv", "--reference compares"),
        ("sample rows.csv --score p_0 --budget 50 --output new.csv", "sample chooses"),
        ("apply classes.json rows.csv --score p_*", "a column for each class"),
        ("apply grades.json rows.csv --score p_0", "every grade"),
    ],
)
def test_what_needs_every_score(command, call, cause, mark, flags, start):
    save(y=Y, grade=Y + Y_OTHER, p_0=cells(mark=mark), p_1=P, p_2=OTHER)
    DecisionRule(class_offsets=[0, 0, 0]).save("classes.json")
    DecisionRule([0.3, 0.6], form="grades").save("grades.json")
    message = command.error(*call.split(), *flags)
    assert start in message
    assert cause in message
