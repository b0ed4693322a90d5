"""The SQL of every form decides as `predict` does on four databases, and gives NULL or fails where that refuses."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plugin_threshold import DecisionRule
from plugin_threshold.forms import Abstain, Relative
from tests.deployment.test_every_form import ROWS, RULES, decisions

pytestmark = pytest.mark.filterwarnings("ignore:Tuning never saw")
DOUBLE, TEXT = "DOUBLE PRECISION", "VARCHAR(40)"
ODD_NAMES = ['p "x"; --', "t.select", "R`"]
ONE_OF_EACH = {
    "binary": DecisionRule(0.3),
    "lower": DecisionRule(0.3, direction="lower"),
    "difference": DecisionRule(0.3, difference=True),
    "labels": DecisionRule(0.3, n_labels=3, min_labels=1),
    "relative": DecisionRule(0.3, n_labels=3, form=Relative(0.5)),
    "weights": DecisionRule(class_weights=[1, 2, 3]),
    "costs": DecisionRule(class_offsets=[0, 0, 0], costs=1 - np.eye(3)),
    "grades": DecisionRule([0.2, 0.6], form="grades", classes=[1, 2, 3]),
    "abstain": DecisionRule([0.2, 0.6], form="abstain"),
    "top class": DecisionRule(0.3, form=Abstain(-1), classes=[0, 1, 2]),
    "segments": DecisionRule([0.3], segments=["a"], shared_threshold=0.5),
}
each_form = pytest.mark.parametrize("rule", ONE_OF_EACH.values(), ids=ONE_OF_EACH)


@pytest.fixture(params=["dialect", "no dialect"])
def dialect(request, database):
    return database.dialect if request.param == "dialect" else None


def columns_of(rule, names=("p", "q", "r")):
    if rule.difference:
        return list(names[:2])
    return list(names[:1] if rule._task.has_one_score else names)


def written_for(rule, dialect, names=("p", "q", "r")):
    return rule.to_sql(columns_of(rule, names), segment=None if rule.segments is None else "s", dialect=dialect)


def is_null(decision):
    return all(each is None for each in np.ravel(decision))


@pytest.mark.parametrize("form", RULES)
@settings(max_examples=12)
@given(st.data(), ROWS, st.sampled_from([np.float32, np.float64]))
def test_every_form(form, database, dialect, data, rows, dtype):
    rule = data.draw(RULES[form])
    scores, segments, expected = decisions(rule, rows, dtype)
    # With no dialect, MariaDB takes only names that need no quotes.
    names = ["p", "q", "r"] if dialect is None and database.dialect == "mysql" else ODD_NAMES
    columns = columns_of(rule, names)
    table = [*zip(segments, *scores.T.tolist(), strict=True), ("z\\", *[None] * len(columns))]
    database.fill({"s": TEXT} | dict.fromkeys(columns, "FLOAT4" if dtype is np.float32 else DOUBLE), table)
    *found, of_null = database.decide(written_for(rule, dialect, names))
    assert found == expected
    assert is_null(of_null) or form == "never"


@pytest.mark.parametrize("kind", [DOUBLE, "DECIMAL(5, 2)"])
def test_with_no_dialect_one_text_is_right_on_all_four(database, kind):
    database.fill({"p": kind}, [(0.1,), (0.3,), (0.9,)])
    assert database.decide(DecisionRule(0.3).to_sql("p")) == [0, 1, 1]


@pytest.mark.parametrize("name", ["P", "p 1", "user", "order", "current_date", "true", "sysdate", "1e0", "*/ p"])
def test_with_no_dialect_a_name_that_needs_quotes_is_right_or_fails_on_mariadb(database, name):
    rule = DecisionRule(0.3)
    database.fill({name: DOUBLE}, [(0.1,), (0.9,)])
    if database.dialect == "mysql":
        with pytest.raises(database.error):
            database.decide(rule.to_sql(name))
        assert database.decide(rule.to_sql(name, dialect="mariadb")) == [0, 1]
    else:
        assert database.decide(rule.to_sql(name)) == [0, 1]


def test_a_backslash_in_a_name_needs_a_dialect(database):
    database.fill({"p\\": DOUBLE}, [(0.1,), (0.9,)])
    with pytest.raises(ValueError, match=r"backslash .* Pass dialect"):
        DecisionRule(0.3).to_sql("p\\")
    assert database.decide(DecisionRule(0.3).to_sql("p\\", dialect=database.dialect)) == [0, 1]


def test_labels_stay_text(database, dialect):
    labels = ["", "100% ^_\\n", "it's */ -- \n", "x\\' OR ''='", "東京 🙂"]
    rule = DecisionRule([1, 2, 3, 4], form="grades", classes=labels)
    database.fill({"p": "INTEGER"}, [(score,) for score in range(5)])
    assert database.decide(rule.to_sql("p", dialect=dialect)) == labels


@each_form
@pytest.mark.parametrize("misspelt", ["pp", "P x"])
def test_a_misspelt_score_column_is_an_error(database, dialect, rule, misspelt):
    database.fill({"s": TEXT, "p": DOUBLE, "q": DOUBLE, "r": DOUBLE}, [("a", 0.9, 0.1, 0.0)])
    with pytest.raises(database.error):
        database.decide(written_for(rule, dialect, [misspelt, "q", "r"]))


@pytest.mark.parametrize("misspelt", ["ss", "S 1"])
@pytest.mark.parametrize("segment", ["1", 1])
def test_a_misspelt_segment_column_is_an_error(database, dialect, misspelt, segment):
    database.fill({"s": TEXT, "p": DOUBLE}, [("1", 0.4)])
    rule = DecisionRule([0.3], segments=[segment], shared_threshold=0.5)
    with pytest.raises(database.error):
        database.decide(rule.to_sql("p", segment=misspelt, dialect=dialect))


@each_form
def test_scores_that_are_not_finite_give_null(database, dialect, rule):
    if database.dialect == "mysql":  # which holds them only as text
        kind, values = TEXT, ["nan", "inf", "-inf"]
    else:
        kind, values = DOUBLE, [np.nan, np.inf if rule.direction == "higher" else -np.inf]
    database.fill({"s": TEXT, "p": kind, "q": DOUBLE, "r": DOUBLE}, [("a", value, 0.9, 0.1) for value in values])
    assert is_null(database.decide(written_for(rule, dialect)))


@each_form
def test_a_missed_row_is_decided_as_by_predict_or_else_null(database, dialect, rule):
    missed = -np.inf if rule.direction == "higher" else np.inf
    # MariaDB has no infinity, except as text.
    has_infinity = database.dialect != "mysql"
    columns = {"s": TEXT, "p": DOUBLE if has_infinity else TEXT, "q": DOUBLE, "r": DOUBLE}
    database.fill(columns, [("a", missed if has_infinity else str(missed), 0.9, 0.1)])
    decided = database.decide(written_for(rule, dialect))
    if has_infinity and rule.kind == "binary" and not rule.difference:
        assert list(decided) == rule.predict([missed], segments=None if rule.segments is None else ["a"]).tolist()
    elif has_infinity and rule.kind == "multilabel" and rule.form == "auto" and not rule.min_labels:
        np.testing.assert_array_equal(decided, rule.predict([[missed, 0.9, 0.1]]))
    else:
        assert is_null(decided)


@each_form
def test_text_that_is_no_number_gives_null_or_an_error(database, dialect, rule):
    written = written_for(rule, dialect)
    for text in ("", " ", "n/a", "NaN", "0,9", "0.9x", "90%", "-", "2024-01-05"):
        database.fill({"s": TEXT, "p": TEXT, "q": DOUBLE, "r": DOUBLE}, [("a", text, 0.9, 0.1)])
        with suppress(database.error):
            assert is_null(database.decide(written)), text


def test_text_that_is_a_number_is_decided(database):
    texts = ["0.1", "0.3", " 0.9 ", "9e-1", "-1", ".5", "+2."]
    database.fill({"p": TEXT}, [(text,) for text in texts])
    expected = [0, 1, 1, 1, 0, 1, 1]
    assert database.decide(DecisionRule(0.3).to_sql("p", dialect=database.dialect)) == expected
    if database.dialect != "postgres":  # which cannot compare text with a number
        assert database.decide(DecisionRule(0.3).to_sql("p")) == expected


def test_the_relative_form_gives_null_for_a_negative_score(database, dialect):
    database.fill({"p": DOUBLE, "q": DOUBLE}, [(-2.0, -1.0), (-2.0, 1.0), (0.0, 1.0)])
    written = DecisionRule(0.5, n_labels=2, form=Relative(1)).to_sql(["p", "q"], dialect=dialect)
    assert database.decide(written) == [[None, None], [None, None], [0, 1]]


def assert_same_segments(database, dialect, names, kind, values, column="s"):
    """Each segment has a threshold of its own, and each value comes with a score between every two thresholds."""
    rule = DecisionRule(np.arange(len(names)) + 1.0, segments=names, shared_threshold=0.0)
    rows = [(value, step + 0.5) for value in values for step in range(len(names) + 1)]
    database.fill({column: kind, "p": DOUBLE}, [*rows, (None, 0.5)])
    segments, scores = zip(*rows, strict=True)
    expected = rule.predict(scores, segments=list(segments)).tolist()
    assert database.decide(rule.to_sql("p", segment=column, dialect=dialect)) == [*expected, None]


@pytest.mark.parametrize(
    ("names", "kind", "values"),
    [
        (["Cote", "Côte", "cote", "cote "], TEXT, ["Cote", "Côte", "cote", "cote ", "Coté", "CÔTE", "COTE", " cote"]),
        (["North", "South East"], TEXT, ["North", "north", " NORTH  ", "south east", "Nörth", "NorthNorth", ""]),
        (["Évry", "Москва", "Straße"], TEXT, ["évry", "ÉVRY", "E\u0301vry", "Evry", "москва", "МОСКВА", "STRASSE"]),
        (["東京", "🙂", "🙁", ""], TEXT, ["東京", "京都", "🙂", "🙁", "🙃", ""]),
        (["2.0", "20", "x"], TEXT, ["2", "2.0", "2.00", "20.0", "200", "2.05", "02", "X"]),
        (["2.0", "20"], "INTEGER", [2, 20, 0, 200]),
        (["2", "20.0", "0.5"], DOUBLE, [2.0, 20.0, 0.5, 2.5]),
        (["2", "20.0"], "DECIMAL(6, 3)", [2.0, 20.0, 2.5]),
        ([0, 2], "INTEGER", [0, 2, 1]),
        ([0.1, 2.0], DOUBLE, [0.1, 2.0, 2.4]),
        ([2**53, 2**53 + 1], "BIGINT", [2**53, 2**53 + 1, 2**53 + 2]),
        ([False, True], "BOOLEAN", [False, True]),
        (["False", "True"], "BOOLEAN", [False, True]),
        ([False, True], TEXT, ["true", "False", "other"]),
    ],
    ids=str,
)
def test_segments_are_matched_as_predict_matches_them(database, dialect, names, kind, values):
    assert_same_segments(database, dialect, names, kind, values)


def test_segments_that_are_numbers_are_not_found_in_other_text(database):
    assert_same_segments(database, database.dialect, [0, 2], TEXT, ["0", "2.0", "2.4"])
    # PostgreSQL and DuckDB fail on the cast.
    with suppress(database.error):
        assert_same_segments(database, database.dialect, [0, 2], TEXT, ["0", "other", "2b"])


def test_a_collation_does_not_join_segments(database, dialect):
    loose = {"sqlite": "NOCASE", "duckdb": "NOCASE.NOACCENT", "postgres": '"C"', "mysql": "latin1_swedish_ci"}
    names = ["Cote", "Côte", "cote", "東京"]
    kind = f"{TEXT} COLLATE {loose[database.dialect]}"
    assert_same_segments(database, dialect, names, kind, ["Cote", "Côte", "cote", "Coté", "??"])


def test_a_segment_may_have_the_name_of_its_column(database):
    dialect = "mysql" if database.dialect == "mysql" else None
    assert_same_segments(database, dialect, ["S", "M"], TEXT, ["S", "M", "L"], column="S")


def test_without_a_shared_threshold_another_segment_gives_null(database, dialect):
    database.fill({"s": TEXT, "p": DOUBLE}, [("A", 0.9), ("b", 0.9)])
    assert database.decide(DecisionRule([0.5], segments=["a"]).to_sql("p", segment="s", dialect=dialect)) == [1, None]


def test_a_text_label_for_undecided_rows_makes_the_classes_text(database, dialect):
    database.fill({"p": DOUBLE}, [(0.1,), (0.4,), (0.9,)])
    written = DecisionRule([0.2, 0.6], form=Abstain("review")).to_sql("p", dialect=dialect)
    assert database.decide(written) == ["0", "review", "1"]


def test_each_class_is_named_at_most_once_in_a_branch(database):
    rng = np.random.default_rng(0)
    rule = DecisionRule(class_weights=rng.random(20) + 0.5)
    names = [f"p{i}" for i in range(20)]
    rows = rng.dirichlet(np.ones(20), 9)
    written = rule.to_sql(names, dialect=database.dialect)
    assert written.count("p19") <= written.count("WHEN") + 2
    database.fill(dict.fromkeys(names, DOUBLE), rows.tolist())
    assert database.decide(written) == rule.predict(rows).tolist()


@pytest.mark.parametrize("threshold", [0.002877, 35 / 127, 113 / 293])
@pytest.mark.parametrize("direction", ["higher", "lower"])
def test_thresholds_and_labels_are_kept_to_the_last_bit(database, dialect, threshold, direction):
    rule = DecisionRule(threshold, classes=[0.1, 1.5], pos_label=1.5, direction=direction)
    scores = np.nextafter(threshold, [0, threshold, 1])
    database.fill({"p": DOUBLE}, scores[:, None].tolist())
    found = database.decide(rule.to_sql("p", dialect=dialect))
    assert [float(label) for label in found] == rule.predict(scores).tolist()


def test_names_and_labels_stay_data_in_every_dialect():
    sqlglot = pytest.importorskip("sqlglot")
    name, labels = "p`]\" x'; DROP", ["it's \\", "x\\' OR ''='"]
    rule = DecisionRule(0.5, classes=labels, pos_label=labels[1])
    for dialect in ("postgres", "mysql", "bigquery", "snowflake", "spark", "tsql", "trino", "clickhouse", "oracle"):
        tree = sqlglot.parse_one(rule.to_sql(name, dialect=dialect), dialect=dialect)
        assert {column.name for column in tree.find_all(sqlglot.exp.Column)} == {name}
        assert {text.name for text in tree.find_all(sqlglot.exp.Literal) if text.is_string} >= set(labels)


def test_sql_server_gets_unicode_text_bits_and_no_zero_for_a_blank():
    pytest.importorskip("sqlglot")
    rule = DecisionRule([0.5], segments=["東京"], classes=["可", "否"], pos_label="可")
    written = rule.to_sql("p", segment="s", dialect="tsql")
    for text in ("東京", "可", "否"):
        assert written.count(f"N'{text}'") == written.count(text) > 0
    assert "CAST(CAST([s] AS NVARCHAR(4000)) AS VARBINARY(8000)) = " in written
    assert "LEN(TRIM(CAST([p] AS NVARCHAR(4000)))) > 0" in written
    assert "THEN 1 ELSE 0 END" in DecisionRule(0.5, classes=[False, True]).to_sql("p", dialect="tsql")


@each_form
def test_oracle_computes_in_binary_floats(rule):
    pytest.importorskip("sqlglot")
    written = str(written_for(rule, "oracle"))
    assert 'CAST("p" AS BINARY_DOUBLE)' in written
    assert "DOUBLE PRECISION" not in written


def test_oracle_keeps_a_threshold_below_its_smallest_decimal():
    pytest.importorskip("sqlglot")
    assert ">= 1e-200d THEN" in DecisionRule(1e-200).to_sql("p", dialect="oracle")


def test_columns_are_matched_to_labels_by_name(database):
    written = DecisionRule([0.2, 0.7], label_names=["cat", "dog"]).to_sql(["p_dog", "p_cat"])
    database.fill({"p_cat": DOUBLE, "p_dog": DOUBLE}, [(0.5, 0.1)])
    assert dict(zip(written, *database.decide(written), strict=True)) == {"cat": 1, "dog": 0}


def test_what_cannot_be_written_is_refused():
    pytest.importorskip("sqlglot")
    for call, message in (
        (
            lambda: DecisionRule(0.5, n_labels=40, max_labels=2).to_sql([f"p{i}" for i in range(40)]),
            "SQL can do that for 30",
        ),
        (lambda: DecisionRule(0.5, n_labels=3).to_sql("p"), "3 different columns"),
        (lambda: DecisionRule([0.5], segments=["a"]).to_sql("p"), "Pass segment"),
        (lambda: DecisionRule(0.5).to_sql("p\0"), "cannot quote"),
        (lambda: DecisionRule(0.5).to_sql("p", dialect="postgresql"), "Did you mean 'postgres'"),
    ):
        with pytest.raises(ValueError, match=message):
            call()
