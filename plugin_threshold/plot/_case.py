"""What is pictured: a rule, the rule that it replaces, and the rows that judge both."""

from dataclasses import dataclass
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._assessment.assess import baseline_rule
from .._assessment.excerpt import open_excerpt
from .._estimators.base import Wrapper
from .._estimators.thresholded import ThresholdedClassifier
from .._inputs.sample import Sample
from .._rule.rule import DecisionRule
from .._tuning.plan import Plan
from .._tuning.tune import settle_metric


@dataclass(frozen=True, eq=False)
class Case:
    """A tuned rule on some rows.

    `are_tuning_rows` says that these are all the rows that tuned it: not new ones, and not an excerpt.
    """

    sample: Sample
    plan: Plan
    rule: DecisionRule
    baseline: DecisionRule | None
    are_tuning_rows: bool

    @property
    def confidence(self) -> float | None:
        """The confidence of the constraints, where these rows can repeat their guarantee."""
        return self.plan.objective.confidence if self.are_tuning_rows else None


def case_of_estimator(estimator: Any, X: Any, y: Any, sample_weight: Any, options: dict[str, Any]) -> Case:
    """The rule of a thresholded classifier, or one that is tuned here for any other fitted model."""
    if (X is None) != (y is None) or (X is None and sample_weight is not None):
        raise ValueError("from_estimator takes both X and y, with any sample_weight, or none of them.")
    check_is_fitted(estimator)
    last, steps = _unwrap(estimator)
    if isinstance(last, ThresholdedClassifier):
        if options:
            raise ValueError(
                f"A ThresholdedClassifier is drawn as it was fitted, so {', '.join(options)} cannot be set here. "
                "Leave that out, or pass its estimator_ to tune another cut on these rows."
            )
        for step in steps if X is not None else ():
            X = step.transform(X)
        return _case_of_thresholded(last, X, y, sample_weight)
    if isinstance(last, Wrapper):
        raise TypeError(
            f"{type(last).__name__} decides in a way of its own, which this display cannot draw. "
            "Pass its estimator_ to tune and draw a cut on that model's scores."
        )
    if X is None:
        raise ValueError(
            f"{type(last).__name__} has no tuned cut. Pass X and y that it was not fitted on, to tune one."
        )
    tuned = ThresholdedClassifier(FrozenEstimator(estimator), search=options.pop("search", "exhaustive"), **options)
    # Fitting keeps only an excerpt of many rows, so they are scored again.
    return _case_of_thresholded(tuned.fit(X, y, sample_weight), X, y, sample_weight, are_tuning_rows=True)


def _unwrap(model: Any) -> tuple[Any, list[Any]]:
    """The model that has the last word inside pipelines and searches, and the steps that lead X to it."""
    steps: list[Any] = []
    while True:
        if isinstance(model, FrozenEstimator):
            model = model.estimator
        elif isinstance(model, Pipeline):
            # Samplers and "passthrough" have no transform, and take no part in predicting.
            steps += [step for _, step in model.steps[:-1] if hasattr(step, "transform")]
            model = model[-1]
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        else:
            return model, steps


def _case_of_thresholded(
    clf: ThresholdedClassifier, X: Any, y: Any, sample_weight: Any, *, are_tuning_rows: bool = False
) -> Case:
    rule = clf.rule_
    if X is None:
        sample, n_rows = open_excerpt(rule._task, clf._held_out)
        are_tuning_rows = n_rows is None
    else:
        sample = clf._sample_of(X, y, {}, sample_weight)
    plan = settle_metric(sample, clf._plan(rule._task), rule)
    if X is None and not are_tuning_rows and plan.measure.is_black_box:
        raise ValueError("Only some held-out rows are kept, and a function of labels needs them all. Pass X and y.")
    own_cut = "auto" if rule.threshold is None else 0.5 if rule.response_method == "predict_proba" else 0.0
    return Case(sample, plan, rule, baseline_rule(sample, plan, own_cut), are_tuning_rows)
