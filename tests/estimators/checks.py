"""scikit-learn's estimator checks, as pytest parameters that never skip."""

import pytest
import sklearn
from sklearn.utils.estimator_checks import estimator_checks_generator

# This passes whenever no row of the check happens to lie between 1/2 and the tuned threshold.
DEPEND_ON_LUCK = {"check_classifiers_train"}
RELABELLED = {
    f"check_sample_weight_equivalence_on_{layout}_data": "scikit-learn 1.6 gives the two fits different binary labels"
    for layout in ("dense", "sparse")
    if sklearn.__version__.startswith("1.6")
}


def _name(check):
    return getattr(check, "func", check).__name__


def sklearn_checks(estimator, expected_failures):
    """The array API checks skip themselves unless SciPy is set up for it, which the package does not claim."""

    def marks(name):
        strict = name not in DEPEND_ON_LUCK
        return [pytest.mark.xfail(reason=expected_failures[name], strict=strict)] if name in expected_failures else []

    return [
        pytest.param(instance, check, id=_name(check), marks=marks(_name(check)))
        for instance, check in estimator_checks_generator(estimator)
        if "array_api" not in _name(check)
    ]
