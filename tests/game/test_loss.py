import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from sklearn.metrics import f1_score, fbeta_score, make_scorer

from plugin_threshold import InfeasibleError, Metric
from plugin_threshold._game.loss import make_loss
from tests.game.brute_force import METRICS, brute_force_loss

POTENTIALS, LABELS = np.array([0.21, -0.13, 0.04, -0.3, 0.11]), np.array([1.0, 0, 0, 1, 0])


def exact_loss(metric, scale=1, **options):
    return make_loss(metric, solver="exact", **options)(scale * POTENTIALS[:, None], LABELS[:, None]).value[0]


class FBeta(Metric):
    def __init__(self, beta):
        self.beta = beta

    def define(self, C):
        return (1 + self.beta**2) * C.tp / (self.beta**2 * C.ap + C.pp)


def branching_f2(tp, fp, fn):
    return tp / (tp + 0.2 * fp + 0.8 * fn) if tp >= 0 else 0


@pytest.mark.parametrize(
    "metric",
    [
        "5 * tp / (4 * ap + pp)",
        lambda tp, fp, fn: 5 * tp / (5 * tp + 4 * fn + fp),
        branching_f2,
        FBeta(2),
        partial(fbeta_score, beta=2),
        make_scorer(fbeta_score, beta=2),
    ],
)
def test_every_way_to_write_a_metric(metric):
    assert exact_loss(metric) == pytest.approx(brute_force_loss(*METRICS["f2"], POTENTIALS, LABELS))


def test_a_blend_of_kappa_and_mcc():
    def blend(*counts):
        return 0.3 * METRICS["kappa"][0](*counts) + 0.7 * METRICS["mcc"][0](*counts)

    assert exact_loss("0.3 * kappa + 0.7 * mcc") == pytest.approx(brute_force_loss(blend, "both", POTENTIALS, LABELS))


def test_special_cases_follow_the_scale_and_direction_of_a_metric():
    f1 = exact_loss("f1")
    assert exact_loss("100 * f1", scale=100) == pytest.approx(100 * f1)
    assert exact_loss("f1 + 5") == pytest.approx(f1 - 5)
    assert exact_loss(Metric("1 - f1", greater_is_better=False)) == pytest.approx(f1 + 1)
    assert exact_loss("error_rate") == pytest.approx(exact_loss("accuracy") + 1)


def test_the_fast_solver_works_in_the_units_of_the_metric():
    small, large = (
        make_loss(f"{scale} * mcc", tol=0.01 * scale)(scale * POTENTIALS[:, None], LABELS[:, None])
        for scale in (1, 512)
    )
    np.testing.assert_allclose([large.value, large.gap], [512 * small.value, 512 * small.gap], rtol=1e-3)
    np.testing.assert_allclose(large.gradient, small.gradient, atol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["jaccard"], "jaccard: it is not linear in tp"),
        (["g_mean"], "g_mean: it is not linear in tp"),
        (["f1", "h_mean >= 0.5"], "h_mean: it is not linear in tp"),
        (["tp + log(pp - 3)"], "not a finite number"),
        (["tp / (fp + fn)"], "undefined wherever all decisions are right"),
        ([lambda y_true, y_pred: np.mean(y_true == y_pred)], "a function of labels"),
        (["f1_micro"], "its micro average"),
        ([partial(f1_score, pos_label=0)], "its pos_label is 0"),
        ([make_scorer(f1_score, pos_label=0)], "its pos_label is 0"),
    ],
)
def test_other_metrics_are_refused_and_pointed_to_thresholding(arguments, reason):
    with pytest.raises(ValueError, match=f"{reason}.*find_threshold"):
        make_loss(*arguments)


def test_a_metric_that_leaves_the_family_only_in_large_batches_is_refused_there():
    loss = make_loss("min(tp, 15) + tn")
    with pytest.raises(ValueError, match="not linear in tp"):
        loss(np.zeros((40, 1)), np.zeros((40, 1)))


def test_the_checks_of_the_rest_of_the_package_apply():
    with pytest.raises(ValueError, match="greater_is_better=False"):
        make_loss("fp + 5 * fn")
    with pytest.raises(ValueError, match="does not depend on the threshold"):
        make_loss("roc_auc")
    with pytest.warns(UserWarning, match="recall alone is trivial"):
        make_loss("recall")


def test_a_constraint_that_the_labels_break():
    with pytest.raises(InfeasibleError, match=r"true labels of this batch break .*flag_rate <= 0.1.* give 0.4"):
        exact_loss("f1", constraints="flag_rate <= 0.1")


def test_a_macro_average_needs_columns():
    matrices = np.c_[POTENTIALS, -POTENTIALS], np.c_[LABELS, LABELS]
    np.testing.assert_array_equal(make_loss("f1_macro")(*matrices).value, make_loss("f1")(*matrices).value)
    with pytest.raises(ValueError, match="there is only one"):
        exact_loss("f1_macro")


@pytest.mark.parametrize(
    "option", [{"solver": "admm"}, {"tol": -1}, {"tol": np.nan}, {"max_iter": 0}, {"special_cases": True}]
)
def test_bad_options(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be"):
        make_loss("f1", **option)


def test_tables_do_not_pile_up_in_memory_or_in_pickles():
    loss = make_loss("f1", max_iter=1)
    size = len(pickle.dumps(loss))
    for n in range(1, 20):
        loss(np.zeros((n, 1)), np.zeros((n, 1)))
    assert list(loss.payoff._cache) == list(range(12, 20))
    assert len(pickle.dumps(loss)) == size


def test_without_pytorch_the_game_works_and_the_layer_names_its_extra():
    script = """
import sys

class NoTorch:
    def find_spec(self, name, *_):
        if name == "torch":
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, NoTorch())
import numpy as np
from plugin_threshold._game.loss import make_loss
print(make_loss("f1")(np.zeros((3, 1)), np.ones((3, 1))).gradient.shape)
import plugin_threshold.torch
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.strip() == "(3, 1)"
    assert "plugin_threshold[torch]" in result.stderr
