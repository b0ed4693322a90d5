"""Putting another rule in the place of a fitted estimator's own."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from .._errors import listed
from .._inputs.options import Options
from .._inputs.sample import Inputs
from .._rule.rule import DecisionRule
from .._rule.scale import is_unit
from .._tuning.given import read_rule
from ..forms import Segments, read_form
from ..forms._base import FormLike

# The threshold that flags no probability lies just above 1.
_HIGHEST_PROBABILITY = 1.001


def rule_in_place_of(own: DecisionRule, given: Any, *, is_turned: bool) -> DecisionRule:
    """Check that a rule, or bare thresholds in the units of `threshold_`, can decide the scores that `own` does."""
    if isinstance(given, bool):
        raise TypeError(f"with_rule takes a rule or a threshold; got {given}.")
    is_bare = np.asarray(given).dtype.kind in "iuf"
    if is_bare:
        rule = _with_thresholds(own._mirrored() if is_turned else own, given)
        rule = rule._mirrored() if is_turned else rule
        rule.scale = own.scale
        return rule

    rule = copy.deepcopy(read_rule(given, Inputs(None, None), Options(direction=None)))
    _require_same_classes(rule, own)
    _require_same_scores(rule, own)
    # The estimator's own spelling stays, where 1 equals True.
    rule.classes = own.classes
    rule.pos_label = own.pos_label
    rule.label_names = own.label_names
    rule.response_method = own.response_method
    return rule


def options_for(rule: DecisionRule, options: Options) -> Options:
    """Change the options of a fit to those that describe a rule. The metric and the targets still judge it."""
    form = _form_with_column(rule, options.form)
    options = replace(options, form=form, direction=rule.direction, confidence=None, on_infeasible="raise")
    options = replace(options, min_labels=rule.min_labels, max_labels=rule.max_labels, per_label="auto")
    if rule.kind == "multilabel":
        options = replace(options, per_label=rule._form.per_label)
    return replace(options, positive_rate=rule.positive_rate or options.positive_rate)


def _with_thresholds(own: DecisionRule, thresholds: Any) -> DecisionRule:
    """Make a rule like `own` with other thresholds. A single one serves all labels or segments."""
    if own.threshold is None:
        raise ValueError(f"A threshold cannot decide among {len(own.classes)} classes. Pass a whole rule.")
    if own.kind == "binary" and own._form.is_single and np.ndim(thresholds):
        raise ValueError(f"This classifier has one threshold; got {thresholds!r}. Pass a number, or a whole rule.")
    are_probabilities = own.response_method == "predict_proba" and not own.difference and own._form.cuts_scores
    finite = np.extract(np.isfinite(thresholds), thresholds)
    if are_probabilities and ((finite < 0) | (finite > _HIGHEST_PROBABILITY)).any():
        raise ValueError(f"This classifier cuts probabilities, so a threshold lies in [0, 1]; got {thresholds!r}.")
    if own.segments is not None and np.ndim(thresholds) == 0:
        return own._replace(
            threshold=np.full(len(own.segments), thresholds), shared_threshold=thresholds, confidence=None
        )
    return own._replace(threshold=thresholds, confidence=None)


def _require_same_classes(rule: DecisionRule, own: DecisionRule) -> None:
    """Refuse a rule that predicts something else."""
    has_other_names = None not in (rule.label_names, own.label_names) and rule.label_names != own.label_names
    has_same_classes = rule.kind == own.kind and rule._task.classes.tolist() == own._task.classes.tolist()
    if has_other_names or not has_same_classes or rule.pos_label != own.pos_label:
        raise ValueError(
            f"The rule is for other classes: it predicts {_describe_task(rule)}, and this classifier "
            f"{_describe_task(own)}. Tune the rule on the same labels, in the same order."
        )


def _require_same_scores(rule: DecisionRule, own: DecisionRule) -> None:
    """Refuse a rule that takes another kind of score."""
    has_other_method = rule.response_method not in (None, own.response_method)
    has_other_scale = rule.scale is not None and own.scale is not None and is_unit(rule.scale) != is_unit(own.scale)
    is_read_alike = (rule.direction, rule.difference) == (own.direction, own.difference)
    has_same_columns = (rule._task.graded, rule._task.unscored) == (own._task.graded, own._task.unscored)
    if has_other_method or has_other_scale or not is_read_alike or not has_same_columns:
        raise ValueError(
            f"The rule was tuned on another kind of score. This classifier decides by its model's "
            f"{own.response_method}, with direction={own.direction!r} and difference={own.difference}, as its rule_ "
            "shows. Tune the rule on those scores, or fit with the rule's response_method."
        )


def _describe_task(rule: DecisionRule) -> str:
    if rule.kind == "multilabel":
        return f"the labels {listed(rule.label_names)}" if rule.label_names else f"{rule.n_labels} labels"
    classes = f"the classes {listed(rule.classes.tolist())}"
    return f"{classes}, with {rule.pos_label!r} as the positive one" if rule.kind == "binary" else classes


def _form_with_column(rule: DecisionRule, own_form: FormLike) -> FormLike:
    """Give the rule's form. For segments, that must say where in X they are."""
    if rule.segments is None:
        return rule.form
    for form in (read_form(own_form), rule.form):
        if isinstance(form, Segments) and form.column is not None:
            return form
    raise ValueError(
        "The rule has segments, but not their column in X. Set rule.form = Segments(column), or fit with that form."
    )
