"""``assess``: what a saved rule reaches on a file, or whether it still suits a file with no labels."""

from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._assessment.assessment import Assessment
from .._assessment.check_drift import check_drift
from .._assessment.given import assess_rule
from .._inputs.names import class_key
from .._inputs.options import Options
from .._rule.rule import DecisionRule
from .._tuning.given import read_rule, recorded_metric
from ..metrics._averaged_metric import read_average
from ..metrics._metric import Metric
from .estimates import subgroups_as_fields, subgroups_as_text, table_as_text
from .messages import in_terms_of_flags
from .options import check_flags, constraints_of, goal_arguments, metric_of, pos_label_of
from .results import as_json, result_files
from .rows import Rows, read_population_file, read_rows, read_scores
from .saved_rule import check_segment_flag

RULE_IS_BAD = 3
LABELS_NEEDED = 4


def run(arguments: Namespace) -> int:
    """Assess, write the files that were asked for, and print the result. Return the exit status."""
    check_flags(arguments)
    if arguments.save and not arguments.reference:
        raise ValueError("--save writes the rule for a new positive rate, so it goes with --reference. Leave it out.")
    if arguments.minimize and arguments.metric is None:
        raise ValueError("--minimize goes with --metric. The rule's own metric needs neither.")
    if arguments.reference:
        _check_flags_of_drift(arguments)
        return _check_drift(arguments)
    return _assess(arguments)


def _check_flags_of_drift(arguments: Namespace) -> None:
    if arguments.population:
        raise ValueError("--reference needs rows that were labelled at random, so it takes no --population.")
    if arguments.positive_rate is not None:
        raise ValueError(
            "--reference estimates the positive rate of the new rows, so it takes no --positive-rate. If you know "
            "that rate, leave --reference out, and assess or tune on the labelled rows with it."
        )
    if arguments.by is not None:
        raise ValueError(
            "--reference checks all new rows together, so it takes no --by. Check a file for each subgroup."
        )


def _assess(arguments: Namespace) -> int:
    """Assess a rule on a file with labels, and give the exit status."""
    with result_files(arguments) as (_, report_file):
        rule, rows = _read_rule_and_rows(arguments)
        population = read_population_file(arguments, rows)
        with in_terms_of_flags():
            assessment = assess_rule(
                rule,
                rows.labels,
                rows.scores,
                _metric_if_named(arguments),
                **goal_arguments(arguments, rows),
                sample_weight=rows.weight,
                groups=rows.groups,
                segments=rows.segments,
                by=rows.by,
                population=population,
                level=arguments.level,
            )
            if report_file:
                report_file.write_text(assessment.to_html(rows.source), encoding="utf-8")

    if arguments.json:
        print(as_json(fields_of_assessment(assessment, rows)))
    else:
        print(f"{with_verdict(assessment)}\n")
        print(table_as_text(assessment))
        if rows.by is not None:
            print(f"\n{subgroups_as_text(assessment, rows)}")
    is_bad = assessment.verdict == "bad" or "missed" in assessment.targets.values()
    return RULE_IS_BAD if is_bad else 0


def with_verdict(assessment: Assessment) -> str:
    """Give an assessment's sentences, after its verdict and the reason for that."""
    return f"{assessment.verdict.capitalize()}. {assessment._reason}\n{assessment}"


def fields_of_assessment(assessment: Assessment, rows: Rows) -> dict[str, Any]:
    """Give an assessment as the fields of one JSON object."""
    return assessment.to_dict() | subgroups_as_fields(assessment, rows) | rows.counts()


def _check_drift(arguments: Namespace) -> int:
    """Compare a file's scores with those of --reference, and give the exit status."""
    with result_files(arguments) as (rule_file, report_file):
        reference_arguments = Namespace(**vars(arguments) | {"file": arguments.reference})
        rule, rows = _read_rule_and_rows(reference_arguments)
        new_scores, new_file = read_scores(arguments, rule)
        threshold = _bare_threshold(arguments.rule)
        with in_terms_of_flags():
            metric = _metric_if_named(arguments)
            if arguments.average != "auto":
                metric = Metric(metric or recorded_metric(rule)[0], average=arguments.average)
            drift = check_drift(
                rows.labels,
                rows.scores,
                new_scores,
                metric,
                rule=rule if threshold is None else threshold,
                constraints=constraints_of(arguments.constraint, rule._task),
                direction=arguments.direction,
                sample_weight=rows.weight,
                pos_label=rule.pos_label,
                groups=rows.groups,
                level=arguments.level,
            )
            if report_file:
                source = f"{len(new_scores):,} rows of {new_file}, against {rows.n_rows:,} of {rows.source}"
                report_file.write_text(drift.to_html(source), encoding="utf-8")
        if rule_file:
            drift.rule.save(rule_file)

    if arguments.json:
        print(as_json(drift.to_dict() | rows.counts() | {"n_new_rows": len(new_scores)}))
    else:
        print(drift)
    if "missed" in drift.targets.values():
        return RULE_IS_BAD
    return 0 if drift.mix_explains else LABELS_NEEDED


def _bare_threshold(text: str) -> float | None:
    """Read the RULE argument as a number, unless it is none or names a file."""
    with suppress(ValueError):
        if not Path(text).exists():
            return float(text.replace("%", "e-2"))
    return None


def _read_rule_and_rows(arguments: Namespace) -> tuple[DecisionRule, Rows]:
    """Read the rule and the labelled rows. A bare threshold takes its classes from those."""
    threshold = _bare_threshold(arguments.rule)
    if threshold is not None:
        rows = read_rows(arguments)
        options = Options(direction=arguments.direction, pos_label=pos_label_of(arguments, rows.labels.task))
        with in_terms_of_flags():
            rule = read_rule(threshold, rows.inputs, options)
        check_segment_flag(rule, arguments.segment)
        return rule, rows

    rule = DecisionRule.load(arguments.rule)
    for flag in ("direction", "pos_label"):
        given = getattr(arguments, flag)
        own = getattr(rule, flag)
        if given is not None and class_key(given) != class_key(own):
            raise ValueError(f"--{flag.replace('_', '-')} is {given!r}, but the rule's is {own!r}. Leave it out.")
    check_segment_flag(rule, arguments.segment)
    _refuse_mean_over_cells(rule, arguments)
    rows = read_rows(arguments, rule)
    if rows.labels.task.unscored is not None:
        # These rows may show that what the rule abstains with is a true class.
        rule = rule._replace(classes=rows.labels.task.classes)
    return rule, rows


def _refuse_mean_over_cells(rule: DecisionRule, arguments: Namespace) -> None:
    """Refuse the rule's own metric if that is a mean over masks or sequences, since a file has a cell in each row."""
    uses_own_metric = arguments.metric is None and arguments.costs is None and arguments.average == "auto"
    if not rule._task.has_cells or not uses_own_metric:
        return
    with in_terms_of_flags():
        metric, average = recorded_metric(rule)
    if read_average(average, metric) == "instance":
        raise ValueError(
            f"The rule was tuned for {rule.metric}, a mean over whole masks or sequences, but a file has one cell in "
            "each row. Name a --metric for all cells together, such as f1, and the column of the masks as --group."
        )


def _metric_if_named(arguments: Namespace) -> Metric | None:
    if arguments.metric is None and arguments.costs is None:
        return None
    return metric_of(arguments)
