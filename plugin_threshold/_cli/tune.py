"""``tune``: from a file of labels and scores to a rule."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from .._find import find_threshold
from .._inputs.options import Options
from ..metrics._constraints import Constraint, split_across
from .messages import in_terms_of_flags
from .options import check_flags, goal_arguments, metric_of, tuning_arguments
from .results import as_json, result_files
from .rows import FURTHER, read_population_file, read_rows, read_unlabelled
from .summary import Summary

if TYPE_CHECKING:
    from .._assessment.assessment import Assessment


def run(arguments: Namespace) -> None:
    """Tune, write the files that were asked for, and print the result."""
    check_flags(arguments)
    with result_files(arguments) as (rule_file, report_file):
        if arguments.label is None:
            _check_flags_without_labels(arguments)
            rows, _ = read_unlabelled(arguments, arguments.file, FURTHER)
        else:
            rows = read_rows(arguments)
        population = read_population_file(arguments, rows)
        assessment = None
        with in_terms_of_flags():
            options = tuning_arguments(arguments, rows) | {"population": population}
            if arguments.label is None:
                result = find_threshold(None, rows.scores, **options | {"pos_label": arguments.pos_label})
            elif report_file or rows.by is not None:
                from .._assessment.assess import assess_threshold  # slow to import

                assessment = assess_threshold(rows.labels, rows.scores, **options, by=rows.by, level=arguments.level)
                if report_file:
                    report_file.write_text(assessment.to_html(rows.source), encoding="utf-8")
                result = assessment.result
            else:
                result = find_threshold(rows.labels, rows.scores, **options)
        if rule_file:
            result.rule.save(rule_file)

    goal = Options(metric_of(arguments), **goal_arguments(arguments, rows))
    only_checked: Sequence[Constraint] = ()
    if rows.by is not None and rows.segments is None:
        tuned_for, only_checked = split_across(goal.constraints)
        goal = replace(goal, constraints=tuned_for)
    summary = Summary(rows, result, goal, population)
    if assessment is not None and rows.by is not None:
        _print_with_subgroups(summary, assessment, only_checked, in_json=arguments.json)
    elif arguments.json:
        print(as_json(summary.as_fields()))
    else:
        print(summary.in_words(str(result.rule.metric)))


def _print_with_subgroups(
    summary: Summary, assessment: "Assessment", only_checked: Sequence[Constraint], *, in_json: bool
) -> None:
    """Print the result, then how the rule does in each subgroup, and then the targets that compare those."""
    from .estimates import subgroups_as_fields, subgroups_as_text  # slow to import

    if in_json:
        of_subgroups = subgroups_as_fields(assessment, summary.rows)
        print(as_json(summary.as_fields() | of_subgroups | {"assessment": assessment.to_dict()}))
        return
    print(summary.in_words(str(summary.result.rule.metric)))
    print(f"\n{subgroups_as_text(assessment, summary.rows)}")
    for target in only_checked:
        status = assessment.targets[target.key]
        print(f"Target {target.written.strip()}: {status}. It was only checked. To tune for it, use --segment.")


def _check_flags_without_labels(arguments: Namespace) -> None:
    for flag in ("report", "population", "label_file", "by"):
        if getattr(arguments, flag) is not None:
            raise ValueError(f"--{flag.replace('_', '-')} needs labels. Name their column with --label.")
