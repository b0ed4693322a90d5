"""``compare``: which column of scores is best, each at its own threshold."""

from argparse import Namespace

from .._assessment.compare import compare_models
from .messages import in_terms_of_flags
from .options import check_flags, tuning_arguments
from .results import as_json, result_files
from .rows import read_rows


def run(arguments: Namespace) -> None:
    """Compare, write the files that were asked for, and print the result."""
    check_flags(arguments)
    with result_files(arguments) as (rule_file, report_file):
        rows = read_rows(arguments, of_models=True)
        scores = dict(zip(rows.score_names, rows.scores.T, strict=True))
        with in_terms_of_flags():
            comparison = compare_models(rows.labels, scores, **tuning_arguments(arguments, rows), level=arguments.level)
            if report_file:
                report_file.write_text(comparison.to_html(rows.source), encoding="utf-8")
        if rule_file:
            comparison.results[comparison.best].rule.save(rule_file)

    if arguments.json:
        print(as_json(comparison.to_dict() | rows.counts()))
    else:
        print(comparison)
