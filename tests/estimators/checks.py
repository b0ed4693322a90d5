"""scikit-learn's estimator checks, as pytest parameters that never skip."""

import pytest
from sklearn.utils.estimator_checks import estimator_checks_generator


def _name(check):
    return getattr(check, "func", check).__name__


def sklearn_checks(estimator, expected_failures):
    """The array API checks skip themselves unless SciPy is set up for it, which the package does not claim."""
    return [
        pytest.param(
            instance,
            check,
            id=_name(check),
            marks=[pytest.mark.xfail(reason=expected_failures.get(_name(check), ""))]
            * (_name(check) in expected_failures),
        )
        for instance, check in estimator_checks_generator(estimator)
        if "array_api" not in _name(check)
    ]
