import tracemalloc

import numpy as np
import pytest

from plugin_threshold import find_threshold
from plugin_threshold._out_of_core import blocks
from tests.search import large_cases
from tests.search.large_cases import assert_same_result, make_case, outcome

pytestmark = pytest.mark.filterwarnings("ignore:The scores run the wrong way")


@pytest.fixture
def mapped(tmp_path, monkeypatch):
    """Saves an array and maps it, read-only. Pieces are small, so that these files count as large."""
    monkeypatch.setattr(blocks, "PIECE_CELLS", 1000)

    def save_and_map(array):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.npy"
        np.save(path, array)
        return np.load(path, mmap_mode="r")

    return save_and_map


def peak_bytes(run):
    tracemalloc.start()
    try:
        run()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", large_cases.SCORES)
def test_files_give_the_result_in_memory(kind, mapped):
    y, scores, weight = make_case(kind, 5000, "whole")
    y, weight = np.where(y, "a", "b"), (weight - 1).astype(np.int8)
    options = {"metric": "mcc", "constraints": "recall >= 0.8", "pos_label": "a", "direction": "higher"}
    found = find_threshold(mapped(y), mapped(scores), sample_weight=mapped(weight), **options)
    assert found == find_threshold(y, scores, sample_weight=weight, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"metric": "f1_macro"},
        {"metric": "f1_samples"},
        {"metric": "f1_macro", "constraints": "precision >= 1.5"},
        {"metric": "f1_macro", "per_label": False},
        {"metric": "f1_micro", "search": "gradient"},
    ],
)
def test_files_take_every_option(options, mapped):
    Y, scores, _ = make_case("probabilities", (1500, 3))
    found = outcome(lambda: find_threshold(mapped(Y), mapped(scores), **options))
    assert_same_result(found, outcome(lambda: find_threshold(Y, scores, **{"search": "exhaustive", **options})))


def test_a_nan_deep_in_a_file_names_its_row(mapped):
    y, scores, _ = make_case("logits", 5000)
    scores[[3456, 4900]] = np.nan
    with pytest.raises(ValueError, match="y_score is NaN at row 3456"):
        find_threshold(mapped(y), mapped(scores))


def test_files_are_never_copied_whole(mapped, monkeypatch):
    y, scores, weight = make_case("saturated", 3_000_000, "whole")
    monkeypatch.setattr(blocks, "PIECE_CELLS", 1 << 16)
    # In memory each of these would be converted, at 8 bytes a row or more.
    files = mapped(y), mapped((1e6 * scores).astype(np.int32)), mapped(weight.astype(np.float32) - 1)
    assert peak_bytes(lambda: find_threshold(*files[:2], sample_weight=files[2])) < 3 * len(y)


def test_arrays_in_memory_need_under_four_more_bytes_a_row():
    y, scores, weight = make_case("probabilities", 3_000_000, "amounts")
    y = y.astype(int)
    assert peak_bytes(lambda: find_threshold(y, scores, sample_weight=weight)) < 4 * len(y)
