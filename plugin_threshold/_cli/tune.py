"""``tune``: from a file of labels and scores to a rule."""

from argparse import Namespace

from .._find import find_threshold
from .._inputs.options import Options
from .messages import in_terms_of_flags
from .options import check_flags, goal_arguments, metric_of, tuning_arguments
from .results import as_json, result_files
from .rows import FURTHER, read_population_file, read_rows, read_unlabelled
from .summary import Summary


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
        with in_terms_of_flags():
            options = tuning_arguments(arguments, rows) | {"population": population}
            if arguments.label is None:
                result = find_threshold(None, rows.scores, **options | {"pos_label": arguments.pos_label})
            elif report_file:
                from .._assessment.assess import assess_threshold  # slow to import

                assessment = assess_threshold(rows.labels, rows.scores, **options, level=arguments.level)
                report_file.write_text(assessment.to_html(rows.source), encoding="utf-8")
                result = assessment.result
            else:
                result = find_threshold(rows.labels, rows.scores, **options)
        if rule_file:
            result.rule.save(rule_file)

    summary = Summary(rows, result, Options(metric_of(arguments), **goal_arguments(arguments, rows)), population)
    if arguments.json:
        print(as_json(summary.as_fields(lists_infeasible=arguments.on_infeasible == "never")))
    else:
        print(summary.in_words(str(result.rule.metric)))


def _check_flags_without_labels(arguments: Namespace) -> None:
    for flag in ("report", "population", "label_file"):
        if getattr(arguments, flag) is not None:
            raise ValueError(f"--{flag.replace('_', '-')} needs labels. Name their column with --label.")
