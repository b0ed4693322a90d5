"""The way in for a new rule: from the user's `Inputs` and `Options` to a checked `Sample` and `Plan`.

`given.py` does the same for a rule that exists already.
"""

from dataclasses import replace
from typing import Any

from .._inputs.ignored import without_ignored
from .._inputs.labels import Labels, read_labels
from .._inputs.options import Options
from .._inputs.sample import Inputs, Sample, sample_to_tune
from .._inputs.shapes import flatten, naming_rows_of
from .._inputs.unseen import with_unseen_classes
from ..forms import Abstain, read_form
from ..forms._base import FormLike, Plan
from ..metrics._metric import in_order_of_labels
from .functions import with_formula
from .planning import check_goal, make_plan
from .positive import check_positive_class


def read_for_tuning(inputs: Inputs, options: Options) -> tuple[Sample, Plan]:
    """Check everything that a new rule is tuned from."""
    if inputs.segments is not None:
        options = replace(options, form=form_for_segments(options.form))
    labels, inputs, options = read_known_labels(inputs, options)
    plan = plan_for_labels(labels, inputs.y_true, options)
    labels = labels.for_task(plan.task)
    sample = read_sample(labels, inputs, plan.direction)
    check_positive_class(sample, inputs.y_score, plan.objective, plan.direction)
    require_instance_weights(sample, plan)
    return sample, with_formula(sample, plan)


def read_sample(labels: Labels, inputs: Inputs, direction: str) -> Sample:
    """Read the scores and all else that goes with some labels, for a new rule."""
    with naming_rows_of(inputs.instances):
        return sample_to_tune(
            labels,
            inputs.y_score,
            inputs.sample_weight,
            segments=inputs.segments,
            direction=direction,
            groups=inputs.groups,
            by=inputs.by,
            instances=inputs.instances,
        )


def require_instance_weights(sample: Sample, plan: Plan) -> None:
    """Refuse weights that differ among the cells of a row, if the metric is a mean over the rows."""
    if plan.metric.average != "instance" or sample.instances is None or sample.weight is None:
        return
    is_same_row = sample.instances[1:] == sample.instances[:-1]
    if (is_same_row & (sample.weight[1:] != sample.weight[:-1])).any():
        raise ValueError(
            "The instance average weights whole rows, but sample_weight differs among the cells of a row. "
            "Pass one weight for each row, or pool the cells by leaving the average out."
        )


def read_known_labels(inputs: Inputs, options: Options) -> tuple[Labels, Inputs, Options]:
    """Flatten the inputs, drop the rows that have `ignore_label`, and read the labels of the others.

    Returns those, and what is left of the inputs and the options.
    """
    ignored = options.ignore_label
    inputs, ignore_label = without_ignored(flatten(inputs), ignored)
    options = replace(options, ignore_label=ignore_label)
    if isinstance(inputs.y_true, Labels):
        return inputs.y_true, inputs, options
    with naming_rows_of(inputs.instances):
        labels = read_task(inputs.y_true, "y_true", options)

    # The columns of the scores may show classes that no row has.
    unscored = options.form.label if isinstance(options.form, Abstain) else None
    task, truth = with_unseen_classes(inputs.layout.on(labels.task), labels.truth, inputs.y_score, ignored, unscored)
    return Labels(inputs.layout.on(task), truth, labels.unknown), inputs, options


def read_task(y: Any, name: str, options: Options) -> Labels:
    """Find the task that some labels pose, and encode them."""
    if isinstance(y, Labels):
        return y
    form = read_form(options.form)
    read = read_labels if form is None else form.read_labels
    task, truth = read(y, name, options.pos_label, options.ignore_label)
    return Labels(task, truth, task.unknown_cells(y))


def plan_for_labels(labels: Labels, y: Any, options: Options) -> Plan:
    """Make the plan for some labels, and check its goal. `y` are the labels as given, which may have an order."""
    if not labels.task.graded:
        options = replace(options, metric=in_order_of_labels(options.metric, y))
    plan = make_plan(labels.task, options)
    check_goal(plan)
    return plan


def form_for_segments(form: FormLike) -> FormLike:
    """Choose the form for rows that come with segments."""
    named = read_form(form)
    if named is None:
        return "segments"
    if not named.segmented:
        raise ValueError(f"The form {named.name!r} takes no segments. Tune it on each segment's rows in turn.")
    return form
