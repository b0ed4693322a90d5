"""What a file's labels mean: their task, their codes, and which column of scores goes with each class or label."""

from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse

from .._inputs.labels import Labels, Task
from .._inputs.names import class_key, labels_named
from .._inputs.options import Options
from .._inputs.scores import label_is_taken
from .._inputs.unseen import with_named_classes, with_unseen_classes
from .._rule.rule import DecisionRule
from .._tuning.read import read_task
from .._types import Array
from ..forms._grades import Grades
from .labels import NONE_OF_THESE, LabelReader
from .libraries import pa
from .messages import in_terms_of_flags, quote, quote_all
from .names import match_scores, pair_scores
from .numbers import NumberReader
from .saved_rule import outcomes, score_order


def labels_of_file(
    labels: Sequence[LabelReader], scores: Sequence[NumberReader], arguments: Namespace, *, of_models: bool = False
) -> tuple[Labels, list[int]]:
    """Encode the labels, and find the order of the score columns. With `of_models`, each score is a model's own."""
    names = [reader.column.name for reader in scores]
    as_given = list(range(len(scores)))
    if arguments.form == "grades" and len(labels) == 1 and (of_models or len(scores) == 1):
        return _grades(labels[0], arguments.order), as_given
    if of_models:
        return _read_two_classes(labels[0], arguments.pos_label), as_given
    if len(labels) > 1:
        return _read_label_columns(labels, names, arguments)
    if labels[0].as_tags:
        tags, truth = labels[0].tags(names)
        return Labels(Task("multilabel", np.arange(len(tags)), label_names=tuple(tags)), truth), as_given
    if arguments.form == "abstain" and len(scores) > 1:
        none = _find_class(labels[0], arguments.abstain_label)
        if none is not None:
            return _read_classes_and_none(labels[0], none, scores, arguments)
    if len(scores) > 2:
        return _read_several_classes(labels[0], scores, arguments)

    encoded = _read_two_classes(labels[0], arguments.pos_label)
    classes = encoded.task.classes
    order = as_given if len(scores) == 1 else match_scores(_as_text(classes), names)
    if order is None:
        raise ValueError(
            "One --label takes one --score, that of the positive class, or a column for each class that is named "
            f"after it. But the classes are {quote_all(classes.tolist())}, and the scores {quote_all(names)}."
        )
    return encoded, order


def labels_for_rule(
    rule: DecisionRule, labels: Sequence[LabelReader], scores: Sequence[NumberReader], arguments: Namespace
) -> tuple[Labels, list[int]]:
    """Encode the labels as a saved rule does, and find the score columns that it takes."""
    task = rule._task
    is_multilabel = task.kind == "multilabel"
    if is_multilabel != (len(labels) > 1 or labels[0].as_tags):
        if is_multilabel:
            wanted = "a --label column for each label, or one of tags"
        else:
            wanted = "one --label column"
        raise ValueError(f"This rule is {rule.kind}, so it needs {wanted}. Check that it is the right rule.")

    if is_multilabel:
        of_file, order = labels_of_file(labels, scores, arguments)
        places = _places_of_labels(rule, of_file.task.label_names or ())
        unknown = None if of_file.unknown is None else of_file.unknown[:, places]
        return Labels(task, of_file.truth[:, places], unknown), [order[place] for place in places]

    order = score_order(rule, [reader.column.name for reader in scores], arguments.score)
    if task.kind == "multiclass" and task.undecided is not None and _find_class(labels[0], task.undecided) is not None:
        task = _task_with_none(task.classes, task.undecided)
    truth = labels[0].index_among(task.classes)
    if task.kind == "binary":
        truth = truth == task.positive
    return Labels(task, truth), order


def _places_of_labels(rule: DecisionRule, names: Sequence[str]) -> list[int]:
    """Find each of a rule's labels among the file's. Those with no names go in the order given."""
    if rule.label_names:
        places = match_scores(rule.label_names, names)
    else:
        places = list(range(len(names)))
    if places is None or len(names) != rule.n_labels:
        raise ValueError(
            f"The rule's labels are {quote_all(outcomes(rule))}, but the file's are {quote_all(names)}. "
            "Name a --label and a --score for each of the rule's."
        )
    return places


def _read_label_columns(
    labels: Sequence[LabelReader], scores: Sequence[str], arguments: Namespace
) -> tuple[Labels, list[int]]:
    """Read a column for each label. Also give the order of the score columns that matches them."""
    names = tuple(reader.column.name for reader in labels)
    order = pair_scores(names, scores, [*arguments.label, *arguments.score])
    task = Task("multilabel", np.arange(len(names)), label_names=names)
    truth = np.column_stack([reader.presence() for reader in labels])
    unknown = None
    if arguments.ignore_label is not None:
        unknown = sparse.csr_array(np.column_stack([reader.unknown() for reader in labels]))
    return Labels(task, truth, unknown), order


def _read_several_classes(
    label: LabelReader, scores: Sequence[NumberReader], arguments: Namespace
) -> tuple[Labels, list[int]]:
    """Read one column of classes. Also give the order of the score columns that matches them."""
    names = [reader.column.name for reader in scores]
    classes, truth = label.classes()
    frame = pa.table([reader.values for reader in scores], names=names)
    ignored = None if arguments.ignore_label is None else class_key(arguments.ignore_label)
    with in_terms_of_flags():
        task, truth = with_unseen_classes(Task("multiclass", classes), truth, frame, ignored)
    if len(names) == len(task.classes) - 1:
        raise ValueError(
            f"--score needs a column for each of {quote_all(task.classes.tolist())}, but it names {len(names)}: "
            f"{quote_all(names)}. {NONE_OF_THESE}"
        )
    return Labels(task, truth), pair_scores(_as_text(task.classes), names, arguments.score)


def _find_class(label: LabelReader, name: Any) -> Any:
    """Give the class that has this name, as the column spells it. None if no row has it."""
    if name is None:
        return None
    classes, _ = label.classes()
    return next((each for each in classes.tolist() if class_key(each) == class_key(name)), None)


def _read_classes_and_none(
    label: LabelReader, none: Any, scores: Sequence[NumberReader], arguments: Namespace
) -> tuple[Labels, list[int]]:
    """Read classes of which one, `none`, has no scores. Also give the order of the columns that matches the others."""
    names = [reader.column.name for reader in scores]
    classes, _ = label.classes()
    scored = classes[classes != none]
    if len(scored) == 0:
        raise ValueError(f"Every row of {quote(label.column.name)} is {quote(none)}. Add rows of the other classes.")
    # The columns may show classes that no row has.
    frame = pa.table([reader.values for reader in scores], names=names)
    with in_terms_of_flags():
        of_columns, _ = with_named_classes(Task("multiclass", scored), np.arange(len(scored)), frame)
        has_column = labels_named([str(none)], names) or none in of_columns.classes.tolist()
        if has_column:
            raise label_is_taken(none)
    order = pair_scores(_as_text(of_columns.classes), names, arguments.score)
    task = _task_with_none(of_columns.classes, none)
    return Labels(task, label.index_among(task.classes)), order


def _task_with_none(scored: Array, none: Any) -> Task:
    """Make the task of some classes that have scores, and of one more that has none."""
    classes = np.append(scored, none)
    order = np.argsort(classes)
    return Task("multiclass", classes[order], unscored=int(order.argmax()))


def _grades(label: LabelReader, order: str | None) -> Labels:
    """Match the names in --order to the labels as those match each other, whatever their case."""
    classes, codes = label.classes()
    grades = None
    if order is not None:
        spelling = {class_key(grade): grade for grade in classes.tolist()}
        grades = []
        for name in order.split(","):
            if_unseen = class_key(name) if classes.dtype.kind == "i" else name.strip()
            grades.append(spelling.get(class_key(name), if_unseen))
    elif classes.dtype.kind == "U":
        with suppress(ValueError):  # grades such as 2.5 are text until here
            classes = np.char.replace(classes, ",", ".").astype(np.float64)
    with in_terms_of_flags():
        return read_task(classes[codes], f"The column {quote(label.column.name)}", Options(form=Grades(grades)))


def _read_two_classes(label: LabelReader, pos_label: str | None) -> Labels:
    """Read one column of two classes, and settle which is positive."""
    classes, is_second = label.two_classes(pos_label)
    keys = [class_key(each) for each in classes.tolist()]
    if pos_label is not None and class_key(pos_label) not in keys:
        raise ValueError(
            f"--pos-label {quote(pos_label)} is not in the column {quote(label.column.name)}, "
            f"which holds {quote_all(classes.tolist())}. Name one of those."
        )
    positive = 1 if pos_label is None else keys.index(class_key(pos_label))
    # The positive class was chosen whatever the case, but a rule sorts its classes by code point.
    task = Task("binary", np.sort(classes)).with_pos_label(classes.tolist()[positive])
    return Labels(task, is_second if positive else ~is_second)


def _as_text(classes: Array) -> list[str]:
    return [str(label) for label in classes.tolist()]
