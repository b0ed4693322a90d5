"""A threshold from scores alone, for a goal that needs no labels, such as a limit on the flag rate."""

from dataclasses import replace

import numpy as np

from .._errors import argument, either, listed
from .._inputs.arrays import as_array, shape_of
from .._inputs.labels import Labels, task_of_classes
from .._inputs.options import Options
from .._inputs.sample import Inputs
from .._inputs.shapes import flatten
from .._rule.result import ThresholdResult
from ..metrics._properties import needs_no_labels
from .read import read_for_tuning
from .tune import find_rule, make_result, scale_for


def tune_without_labels(inputs: Inputs, options: Options) -> ThresholdResult:
    """Find the rule. Its counts of right and wrong decisions are NaN."""
    if options.positive_rate is not None:
        raise ValueError(f"{argument('positive_rate')} weights the classes, which takes labels. Leave it out.")
    # The scores stand in for labels of their own shape.
    inputs = flatten(inputs._replace(y_true=inputs.y_score))
    shape = shape_of(as_array(inputs.y_score))
    if len(shape) == 0 or shape[0] == 0 or shape[1:] not in ((), (1,), (2,)):
        raise ValueError(
            f"Without labels, y_score must have the score of one class for each of some rows; got shape {shape}. "
            "Tune one column at a time."
        )
    # Any labels would do, since nothing may depend on them.
    task = inputs.layout.on(task_of_classes([], options.pos_label))
    labels = Labels(task, np.zeros(shape[0], dtype=bool))
    options = replace(options, search="exhaustive", ignore_label=None)
    sample, plan = read_for_tuning(inputs._replace(y_true=labels), options)

    metrics = plan.objective.metrics
    needy = [metric.name for metric in metrics if metric.is_black_box or not needs_no_labels(metric)]
    if needy or plan.task.undecided is not None:
        example = either(
            "metric='flag_rate', constraints='flag_rate <= 0.05'", "--metric flag_rate --constraint 'flag_rate <= 0.05'"
        )
        raise ValueError(
            f"There are no labels, and {listed(needy) or argument('form', plan.form.name)} needs them. Pass "
            f"{either('y_true', '--label')}, or a goal that needs none, as in {example}. To choose a few rows to "
            f"label, use {either('LabelSampler', 'plugin-threshold sample')}."
        )

    compares_segments = plan.metric.across == "macro" or any(each.across for each in plan.objective.constraints)
    if plan.form.segmented and not compares_segments:
        raise ValueError(
            "Without labels, nothing says how the segments share the flagged rows. Limit each, as in "
            f"'each(flag_rate) <= 0.05', or leave {either('segments', '--segment')} out for one threshold."
        )

    result = make_result(sample, plan, find_rule(sample, plan))
    # The rule's own decisions stand in for the two classes, whose scores it would record the range of.
    result.rule.scale = scale_for(result.rule, replace(sample, truth=result.rule._on(sample)))
    return replace(result, confusion=result.confusion._map(lambda count: count * np.nan))
