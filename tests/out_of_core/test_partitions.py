"""Dask input on the synchronous scheduler: the same result, the same errors, and clear refusals."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, make_scorer

from plugin_threshold import find_threshold
from plugin_threshold.search._pruned.passes import Gather
from plugin_threshold.search._pruned.search import Limits
from tests.search import large_cases
from tests.search.large_cases import assert_same_result, make_case, outcome

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
pd = pytest.importorskip("pandas")

pytestmark = pytest.mark.filterwarnings("ignore:The optimum of", "ignore:The scores run the wrong way")


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def chunked(array, n_chunks=3):
    return None if array is None else da.from_array(array, chunks=-(-len(array) // n_chunks))


def assert_as_in_memory(y, scores, weight=None, **options):
    options = {"direction": "higher", **options}
    expected = outcome(lambda: find_threshold(y, scores, sample_weight=weight, **{"search": "exhaustive", **options}))
    found = outcome(lambda: find_threshold(chunked(y), chunked(scores), sample_weight=chunked(weight), **options))
    assert_same_result(found, expected)
    return found


@given(
    case=large_cases.cases(st.integers(2, 400) | st.tuples(st.integers(2, 60), st.integers(2, 4))),
    metric=large_cases.metrics,
    constraints=large_cases.constraints,
    average=st.sampled_from(["auto", "macro", "weighted", "instance"]),
    limits=st.sampled_from([Limits(8, 10, 40), Limits(64, 100, 200)]),
)
def test_equals_the_sweep_in_memory(case, metric, constraints, average, limits):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Limits, "for_cells", lambda *_: limits)
        assert_as_in_memory(*case, metric=metric, constraints=constraints, average=average)


@pytest.mark.parametrize("average", ["micro", "macro", "instance"])
@pytest.mark.parametrize("min_labels", [0, 1])
def test_label_matrices_with_rows_of_weight_zero(average, min_labels):
    Y, scores, weight = make_case("probabilities", (900, 5), "whole")
    weight[:450] = 0
    options = {"average": average, "min_labels": 0 if average == "macro" else min_labels}
    assert assert_as_in_memory(Y, scores, weight, **options).exact


@pytest.mark.parametrize("kind", ["constant", "neighbours", "saturated", "half tied", "uninformative"])
def test_scores_are_never_gathered_however_they_pile_up(kind, monkeypatch):
    y, scores, _ = make_case(kind, 400_000)
    scores[0], fetched, passes, finish = -1e9, [], [], Gather.finish
    expected = find_threshold(y, scores, "mcc")

    def counting(look, parts):
        fetched.extend(len(part.scores) for part in parts or [])
        return finish(look, parts)

    monkeypatch.setattr(Gather, "finish", counting)
    with dask.callbacks.Callback(start=passes.append):
        assert find_threshold(chunked(y), chunked(scores), "mcc") == expected
    assert sum(fetched) < 0.07 * len(y)
    assert 2 <= len(passes) <= 7


def test_inputs_may_be_partitioned_differently_or_not_at_all():
    y, scores, weight = make_case("logits", 1000, "whole")
    expected = find_threshold(y, scores, sample_weight=weight)
    series = dd.from_pandas(pd.Series(scores), npartitions=3)
    for inputs in [
        (chunked(y, 7), chunked(scores, 2), chunked(weight, 3)),
        (da.from_array(y, chunks=((10, 0, 990),)), chunked(scores), chunked(weight)),
        (y.tolist(), series, pd.Series(weight, index=np.arange(1000)[::-1])),
        (chunked(y), series.to_dask_array(), weight),
        (y, scores, chunked(weight)),
    ]:
        assert find_threshold(*inputs[:2], sample_weight=inputs[2]) == expected
    assert find_threshold(chunked(y), series, sample_weight=2) == find_threshold(y, scores, sample_weight=2)


def test_columns_of_a_filtered_and_shuffled_parquet_table(tmp_path):
    y, scores, weight = make_case("float32", 3000, "whole")
    table = pd.DataFrame({"y": np.where(y, "fraud", "ok"), "p": scores, "w": weight, "row": np.arange(3000)})
    dd.from_pandas(table, npartitions=6).to_parquet(tmp_path)
    stored = dd.read_parquet(tmp_path)
    # The filter leaves some partitions empty.
    frame, kept = stored[stored.row > 1200], table[table.row > 1200]
    expected = find_threshold(kept.y, kept.p, sample_weight=kept.w, pos_label="fraud")
    for rows in (frame, frame.shuffle("w", shuffle_method="tasks")):
        assert find_threshold(rows.y, rows.p, sample_weight=rows.w, pos_label="fraud") == expected
    unrelated = dd.from_pandas(table.p, npartitions=6)
    assert find_threshold(stored.y, unrelated, pos_label="fraud") == find_threshold(table.y, table.p, pos_label="fraud")


def test_frames_are_matched_by_the_names_of_their_columns():
    Y, scores, _ = make_case("probabilities", (500, 3))
    Y, scores = pd.DataFrame(Y, columns=[*"abc"]), pd.DataFrame(scores, columns=[*"abc"])[[*"cab"]]
    result = find_threshold(dd.from_pandas(Y, 2), dd.from_pandas(scores, 2), "f1_macro")
    assert result == find_threshold(Y, scores, "f1_macro", search="exhaustive")
    assert result.label_names == ("a", "b", "c")


def test_two_columns_of_scores_and_classes_that_never_share_a_partition():
    y, scores, _ = make_case("probabilities", 600, shift=0)
    order = np.argsort(y, kind="stable")
    both, y = np.c_[1 - scores, scores][order], np.where(y, 1, -1)[order]
    found = find_threshold(chunked(y, 6), da.from_array(both, chunks=(100, 1)), pos_label=-1, search="auto")
    assert found == find_threshold(y, both, pos_label=-1)


def test_a_scorer_that_is_a_named_metric_works():
    assert assert_as_in_memory(*make_case("probabilities", 300), metric=make_scorer(f1_score)).exact


@pytest.mark.parametrize("row", [0, 433, 999])
@pytest.mark.parametrize(("column", "value"), [(0, np.nan), (1, np.nan), (1, np.inf), (2, np.nan), (2, -1.0)])
def test_a_fault_in_any_chunk_names_its_row(column, value, row):
    columns = [np.array(values, dtype=float) for values in make_case("logits", 1000, "whole")]
    columns[column][row] = value
    assert f"at row {row}." in assert_as_in_memory(*columns)


def test_faults_that_only_all_rows_show():
    y, scores, weight = make_case("logits", 90, "whole")
    assert "only one class" in assert_as_in_memory(y | True, scores)
    assert "only one class" in assert_as_in_memory(y, scores, weight * y)
    assert "Every sample_weight is zero" in assert_as_in_memory(y, scores, 0 * weight)
    assert "same length" in assert_as_in_memory(y, scores[1:])
    assert "no 1" in assert_as_in_memory(np.zeros((90, 2)), np.c_[scores, scores])
    assert "only 0 and 1" in assert_as_in_memory(np.c_[y, weight], np.c_[scores, scores])
    with pytest.raises(ValueError, match="no rows"):
        find_threshold(chunked(y)[:0], chunked(scores)[:0])
    with pytest.raises(ValueError, match="must be a Dask array"):
        find_threshold(y, dask.delayed(scores))


def test_refusals_are_those_in_memory():
    y, scores, _ = make_case("probabilities", 3000)
    with pytest.raises(ValueError, match=rf"'fraud' \({y.sum()} of 3,000 rows\) or 'ok'"):
        find_threshold(chunked(np.where(y, "fraud", "ok")), chunked(scores))
    with pytest.raises(ValueError, match="direction='lower'"):
        find_threshold(chunked(y), chunked(-scores))
    frame = dd.from_pandas(pd.DataFrame({"y": np.where(y, "spam", "ham"), "p_ham": 1 - scores, "age": 40 * y}), 2)
    with pytest.raises(ValueError, match="as if they were those of 'ham'"):
        find_threshold(frame["y"], frame["p_ham"])
    with pytest.raises(ValueError, match="not named after the classes"):
        find_threshold(frame["y"], frame[["p_ham", "age"]])


@pytest.mark.parametrize(
    ("shape", "options", "cause"),
    [
        (50, {"search": "gradient"}, "not the exhaustive search"),
        (50, {"constraints": "recall >= 0.5", "confidence": 0.9}, "confidence"),
        (50, {"metric": lambda y_true, y_pred: np.mean(y_true == y_pred)}, "not plain arithmetic"),
        (50, {"metric": lambda tp, fp: tp if tp > fp else 0}, "not plain arithmetic"),
        ((50, 3), {"per_label": True}, "per_label=True with the micro average"),
        ((50, 3), {"average": "macro", "per_label": False}, "per_label=False with the macro average"),
        ((50, 3), {"average": "macro", "min_labels": 1}, "min_labels=1"),
    ],
)
def test_what_needs_all_rows_is_refused(shape, options, cause):
    y, scores, _ = make_case("probabilities", shape)
    with pytest.raises(ValueError, match=f"cannot run on Dask input, because .*{cause}.*compute"):
        find_threshold(chunked(y), chunked(scores), **options)


def test_a_third_class_is_refused_even_if_no_chunk_has_three():
    with pytest.raises(ValueError, match="more than two classes"):
        find_threshold(chunked(np.repeat([0, 1, 2], 5)), chunked(np.eye(3).repeat(5, axis=0)))


def test_data_that_change_between_passes_are_refused():
    y, scores, _ = make_case("probabilities", 900)
    random = np.random.default_rng(0)
    jittered = chunked(scores).map_blocks(lambda block: block + random.normal(0, 0.01, block.shape), dtype=float)
    with pytest.raises(ValueError, match="changed between two passes"):
        find_threshold(chunked(y), jittered)


@pytest.mark.parametrize(
    "options",
    [{"direction": "lower"}, {"max_labels": 2}, {"metric": "f1_macro", "constraints": {1: "recall >= 0.9"}}],
    ids=str,
)
def test_options_that_need_only_sums(options):
    random = np.random.default_rng(0)
    scores = random.random((400, 3))
    y = random.random(scores.shape) < (1 - scores if "direction" in options else scores)
    in_parts = (da.from_array(each, chunks=(150, 3)) for each in (y, scores))
    assert find_threshold(*in_parts, **options) == find_threshold(y, scores, search="exhaustive", **options)


@pytest.mark.parametrize("options", [{"form": "grades"}, {"segments": [0, 1]}, {"ignore_label": -1}], ids=str)
def test_forms_that_need_all_rows_are_refused(options):
    with pytest.raises(ValueError, match=r"cannot run on Dask input, because .* \.compute\(\)"):
        find_threshold(da.from_array(np.arange(2)), da.from_array(np.arange(2.0)), **options)
