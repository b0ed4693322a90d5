"""A known positive rate, subgroups, a class with no column, segments that are never flagged, and rules for masks."""

import json
from pathlib import Path

import numpy as np
import pytest

from plugin_threshold import DecisionRule, assess_threshold, compare_models, find_threshold
from plugin_threshold.forms import Abstain

RANDOM = np.random.default_rng(0)
P = RANDOM.integers(1, 1000, 600) / 1000
Y = (RANDOM.random(600) < P).astype(int)
NOISE = RANDOM.integers(1, 1000, 600) / 1000
REGION = RANDOM.choice(["north", "south", "west"], 600)
ROUTE = RANDOM.choice(["bill", "none", "sales", "tech"], 600)
SCORED = np.array(["bill", "sales", "tech"])
SIMILARITY = (0.6 * RANDOM.random((600, 3)) + 0.35 * (ROUTE[:, None] == SCORED)).round(3)
ROWS = ("rows.csv", "--label", "y", "--score", "p")
ROUTES = ("rows.csv", "--label", "route", "--score", "s_*")
ABSTAIN = ("--form", "abstain", "--metric", "accuracy", "--abstain-label")


def save(name="rows.csv", **columns):
    lines = [list(columns), *zip(*columns.values(), strict=True)]
    Path(name).write_text("".join("\t".join(map(str, line)) + "\n" for line in lines))


def assessed(command, *arguments):
    return json.loads(command("assess", *arguments, "--json").out)


def decisions(command, *flags):
    ran = command("apply", "rule.json", "rows.csv", *flags)
    return [line.rpartition("\t")[2] for line in ran.out.splitlines()[1:]]


def f1_at_rate(threshold, rate):
    recall = (P[Y == 1] >= threshold).mean()
    fpr = (P[Y == 0] >= threshold).mean()
    return 2 * rate * recall / (rate * recall + (1 - rate) * fpr + rate)


@pytest.mark.parametrize("rate", ["0.02", "2%", "2 %"])
def test_positive_rate(command, rate):
    save(y=Y, p=P)
    tuned = command.json("tune", *ROWS, "--positive-rate", rate, "--save", "rule.json")
    assert tuned["value"] == pytest.approx(max(f1_at_rate(threshold, 0.02) for threshold in P))
    assert tuned["default"]["value"] == pytest.approx(f1_at_rate(0.5, 0.02))
    assert tuned["positive_rate"] == 0.02

    by_record = assessed(command, "rule.json", *ROWS)
    assert (by_record["estimate"], by_record["positive_rate"]) == (pytest.approx(tuned["value"]), 0.02)
    by_flag = assessed(command, "rule.json", *ROWS, "--positive-rate", "0.1")
    assert by_flag["estimate"] == pytest.approx(f1_at_rate(tuned["threshold"], 0.1))


def test_every_command_says_the_rate_once(command):
    save(y=Y, p=P, q=NOISE)
    for call in (("tune", *ROWS), ("assess", "0.5", *ROWS), ("compare", *ROWS, "--score", "q")):
        assert command(*call, "--positive-rate", "2%").out.count("positive rate of 2%.") == 1
    assert f"These rows have {100 * Y.mean():.3g}%." in command("tune", *ROWS, "--positive-rate", "2%").out
    compared = command.json("compare", *ROWS, "--score", "q", "--positive-rate", "2%")
    assert compared["table"] == compare_models(Y, {"p": P, "q": NOISE}, positive_rate=0.02).to_dict()["table"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("tune absent.csv --label y --score p --positive-rate 2", "--positive-rate must be a number strictly between"),
        ("tune rows.csv --score p --positive-rate 2%", "takes labels"),
        ("tune rows.csv --label y --score p --population rows.csv --positive-rate 2%", "shows the positive rate"),
        (
            "tune rows.csv --label route --score p --form grades --order bill,none,sales,tech --positive-rate 2%",
            "two classes",
        ),
        ("assess 0.5 rows.csv --label y --score p --reference rows.csv --positive-rate 2%", "no --positive-rate"),
        ("assess 0.5 rows.csv --label y --score p --reference rows.csv --by route", "no --by"),
        ("tune rows.csv --label y --score p --population rows.csv --by route", "no --by"),
        ("tune rows.csv --score p --by route", "--by needs labels"),
        ("tune rows.csv --label y --score p --by id", "--by has 600 different values"),
        ("tune rows.csv --label y --score p --by route,id", "--by names several columns"),
        ("tune rows.csv --label y --score p --by gappy", "row 3, column 'gappy': the subgroup is missing"),
    ],
)
def test_refusals(command, call, message):
    save(id=range(600), gappy=["a", ""] * 300, route=ROUTE, y=Y, p=P)
    assert message in command.error(*call.split())


@pytest.mark.parametrize("is_joined", [False, True])
def test_assess_by(command, is_joined):
    flags = ("--by", "region")
    save(y=Y, p=P, region=REGION)
    if is_joined:
        save(id=range(600), p=P)
        save("labels.csv", id=range(600)[::-1], y=Y[::-1], region=REGION[::-1])
        flags += ("--label-file", "labels.csv", "--id", "id")
    printed = command("assess", "0.5", *ROWS, *flags).out
    lines = [line.split() for line in printed.splitlines()]
    assert ["region", "rows", "f1", "recall", "fpr", "precision", "flag_rate"] in lines
    assert "cross-validated" not in printed
    assert printed.count("specificity") == 1

    fields = assessed(command, "0.5", *ROWS, *flags)
    assert {row["by"] for row in fields["table"]} == {None, "north", "south", "west"}
    for name, subgroup in zip(["north", "south", "west"], fields["subgroups"][1:], strict=True):
        truth = Y[name == REGION] == 1
        flagged = P[name == REGION] >= 0.5
        f1 = 2 * (truth & flagged).sum() / (truth.sum() + flagged.sum())
        rates = [f1, flagged[truth].mean(), flagged[~truth].mean(), truth[flagged].mean(), flagged.mean()]
        assert [repr(name), str(len(truth)), *(f"{rate:.3f}" for rate in rates)] in lines
        assert (subgroup["by"], subgroup["n_rows"]) == (name, len(truth))
        assert [each["estimate"] for each in subgroup["metrics"].values()] == pytest.approx(rates)


def test_a_target_on_subgroups_sets_the_status_of_assess_alone(command):
    save(y=Y, p=np.where(REGION == "west", P / 2, P), region=REGION)
    target = ("--by", "region", "--constraint", "each(recall) >= 0.99")
    assert command("assess", "0.5", *ROWS, "--by", "region").status == 0
    assert command("assess", "0.5", *ROWS, *target).status == 3
    ran = command("tune", *ROWS, *target)
    assert ran.status == 0
    assert ran.out.startswith(command("tune", *ROWS).out)
    assert "Target each(recall) >= 0.99: missed. It was only checked." in ran.out
    assert "only checked" not in command("tune", *ROWS, *target, "--segment", "region").out


def test_tune_by(command):
    pytest.importorskip("matplotlib")
    save(y=Y, p=P, region=REGION)
    tuned = command.json("tune", *ROWS, "--by", "region")
    assert tuned["threshold"] == find_threshold(Y, P).threshold
    assert tuned["assessment"] == assess_threshold(Y, P, by=REGION).to_dict()
    assert "are cross-validated" in command("tune", *ROWS, "--by", "region", "--report", "tuned.html").out
    command("assess", "0.5", *ROWS, "--by", "region", "--report", "assessed.html")
    for page in ("tuned.html", "assessed.html"):
        assert "south" in Path(page).read_text("utf-8").partition("Each subgroup")[2]


@pytest.mark.parametrize(
    "names",
    [
        [-3, 2, 10],
        [0.5, 2.0, 10.5],
        ["-0,50", "0,25", "0,5", "10,0"],
        ["Jan", "FEB", "apr"],
        ["March", "May", "August"],
        ["Monday", "Tuesday", "Friday"],
        ["Dec 2023", "Jan 2024", "Feb 2024"],
        ["Dec-23", "Jan-24", "Feb-24"],
        ["2023-12", "2024-2", "2024-10"],
        ["12/2023", "2/2024", "10/2024"],
        ["31.12.2023", "15.01.2024", "01.02.2024"],
        ["12/31/2023", "1/15/2024", "2/1/2024"],
        ["Q4 2023", "Q1 2024", "Q2 2024"],
        ["Less than 25", "25 - 45", "Greater than 45", "unknown"],
        ["site 2", "Site 9", "site 10", "ward 1"],
    ],
)
def test_the_order_of_subgroups(command, names):
    # The subgroups differ in size, so that a name on another's figures would show.
    sizes = [20 + 5 * place for place in range(len(names))]
    column = np.repeat(names, sizes)[::-1]
    save(y=Y[: len(column)], p=P[: len(column)], period=column)
    subgroups = assessed(command, "0.5", *ROWS, "--by", "period")["subgroups"][1:]
    assert [(each["by"], each["n_rows"]) for each in subgroups] == list(zip(names, sizes, strict=True))
    last_name = slice(sizes[-1])
    assert subgroups[-1]["metrics"]["flag_rate"]["estimate"] == pytest.approx((P[last_name] >= 0.5).mean())


def test_days_lose_their_midnight(command):
    save(y=Y, p=P, day=["2024-01-02 00:00:00", "2024-01-01 00:00:00"] * 300)
    subgroups = assessed(command, "0.5", *ROWS, "--by", "day")["subgroups"]
    assert [each["by"] for each in subgroups] == [None, "2024-01-01", "2024-01-02"]


def routed(threshold, similarity=SIMILARITY):
    return np.where(similarity.max(axis=1) >= threshold, SCORED[similarity.argmax(axis=1)], "none")


def save_routes(routes=ROUTE):
    save(route=routes, s_tech=SIMILARITY[:, 2], s_bill=SIMILARITY[:, 0], s_sales=SIMILARITY[:, 1])


@pytest.mark.parametrize("routes", [ROUTE, np.where(ROUTE == "tech", "none", ROUTE)], ids=["all", "one has no rows"])
def test_a_class_that_has_no_column(command, routes):
    save_routes(routes)
    tuned = command.json("tune", *ROUTES, *ABSTAIN, "NONE", "--save", "rule.json")
    best = max((routed(threshold) == routes).mean() for threshold in SIMILARITY.max(axis=1))
    assert tuned["value"] == pytest.approx(best)
    assert tuned["classes"] == ["bill", "none", "sales", "tech"]
    assert assessed(command, "rule.json", *ROUTES)["estimate"] == pytest.approx(best)
    expected = routed(tuned["threshold"])
    assert decisions(command, "--score", "s_*") == expected.tolist()
    wrote = command("apply", "rule.json", "rows.csv", "--score", "s_*", "--output", "out.csv").out
    assert f"{(expected == 'none').sum()} of them 'none'" in wrote
    assert "and else 'none'.\n  'bill' has the score s_bill\n" in command("tune", *ROUTES, *ABSTAIN, "none").out


def test_two_columns_and_a_numbered_class_without_one(command):
    numbers = np.select([ROUTE == "bill", ROUTE == "sales"], [1, 2], 0)
    save(route=numbers, s_2=SIMILARITY[:, 1], s_1=SIMILARITY[:, 0])
    assert "--abstain-label" in command.error("tune", *ROUTES)
    expected = find_threshold(numbers, SIMILARITY[:, :2], "accuracy", form=Abstain(0))
    tuned = command.json("tune", *ROUTES, *ABSTAIN, "0")
    assert (tuned["threshold"], tuned["value"]) == (expected.threshold, expected.value)


def test_the_class_of_abstention_may_first_occur_in_assess(command):
    save_routes()
    DecisionRule(0.5, classes=SCORED, form=Abstain("none")).save("rule.json")
    estimate = assessed(command, "rule.json", *ROUTES, "--metric", "accuracy")["estimate"]
    assert estimate == pytest.approx((routed(0.5) == ROUTE).mean())


def test_the_class_of_abstention_must_be_the_one_without_a_column(command):
    save_routes()
    assert "--abstain-label" in command.error("tune", *ROUTES)
    listed = ("rows.csv", "--label", "route", "--score", "s_bill,s_sales,s_tech")
    assert "only if it has no column" in command.error("tune", *listed, *ABSTAIN, "bill")


@pytest.mark.parametrize(("sign", "direction"), [(1, "higher"), (-1, "lower")])
def test_a_segment_that_cannot_meet_its_target(command, sign, direction):
    # In the west, the top scores are those of negatives.
    truth = np.where(REGION == "west", P < 0.1, Y).astype(int)
    save(y=truth, region=REGION, p=[f"{100 * sign * p:.1f}%" for p in P])
    segments = ("--segment", "region")
    goal = ("--metric", "recall", "--constraint", "each(precision) >= 0.8", "--direction", direction)
    tune = ("tune", *ROWS, *segments, *goal, "--on-infeasible", "never")
    assert "\n  'west': never\n" in command(*tune).out
    tuned = command.json(*tune, "--save", "rule.json")
    north, south, west = tuned["threshold"]
    assert (west, tuned["infeasible"]) == (None, ["west"])

    flagged = np.select([REGION == "north", REGION == "south"], [sign * north, sign * south], np.inf) <= P
    assert min(truth[flagged & (name == REGION)].mean() for name in ("north", "south")) >= 0.8
    assert decisions(command, "--score", "p", *segments) == [str(int(flag)) for flag in flagged]
    assert assessed(command, "rule.json", *ROWS, *segments)["estimate"] == pytest.approx(flagged[truth == 1].mean())


def test_a_rule_for_masks(command):
    save(y=Y, p=P)
    result = find_threshold(Y.reshape(20, 5, 6), P.reshape(20, 5, 6), "dice")
    result.rule.save("rule.json")
    assert result.rule.cells
    assert decisions(command, "--score", "p") == [str(int(flag)) for flag in result.threshold <= P]
    assert assessed(command, "rule.json", *ROWS)["estimate"] == pytest.approx(result.value)

    of_each_mask = find_threshold(Y.reshape(20, 5, 6), P.reshape(20, 5, 6), "dice_samples")
    of_each_mask.rule.save("rule.json")
    assert "a mean over whole masks" in command.error("assess", "rule.json", *ROWS)
    pooled = assessed(command, "rule.json", *ROWS, "--metric", "f1")["estimate"]
    assert pooled == pytest.approx(f1_at_rate(of_each_mask.threshold, Y.mean()))


def test_a_rule_for_channels(command):
    other = (NOISE > 0.8).astype(int)
    save(is_a=Y, is_b=other, p_a=P, p_b=NOISE)
    truth = np.stack([Y.reshape(20, 30), other.reshape(20, 30)], axis=1)
    scores = np.stack([P.reshape(20, 30), NOISE.reshape(20, 30)], axis=1)
    result = find_threshold(truth, scores, "dice_macro", label_axis=1, search="exhaustive")
    result.rule.save("rule.json")
    assert decisions(command, "--score", "p_a,p_b") == [str(flag) for flag in other]
    fields = assessed(command, "rule.json", "rows.csv", "--label", "is_*", "--score", "p_*")
    assert fields["estimate"] == pytest.approx(result.value, abs=0.005)


@pytest.mark.parametrize("cells", [["0", "0,25", "0,75", "1"], ["0", "0,25", "1", "0,75"]])
def test_one_column_with_decimal_commas_needs_no_header(command, cells):
    DecisionRule(0.5).save("rule.json")
    Path("new.csv").write_text("\n".join(cells) + "\n")
    ran = command("apply", "rule.json", "new.csv", "--score", "1", "--no-header")
    assert ran.status == 0
    assert [line[-1] for line in ran.out.split()] == ["0", "0", "1", "1"]
