"""``compare``: which column of scores is best, each at its own threshold."""

from argparse import Namespace

from .._assessment.compare import compare
from .._errors import noting_warnings
from .messages import in_terms_of_flags
from .options import check_goal, prepare_rows
from .results import SEED, as_json, as_records, result_files
from .rows import read_rows


def run(arguments: Namespace) -> None:
    """Compare, write the files that were asked for, and print the result."""
    check_goal(arguments)
    with result_files(arguments) as (rule_file, report_file):
        rows = read_rows(arguments, of_models=True)
        with in_terms_of_flags(), noting_warnings() as noted:
            columns = zip(rows.score_names, rows.scores.T, strict=True)
            prepared = {name: prepare_rows(arguments, rows._replace(scores=scores)) for name, scores in columns}
            comparison = compare(prepared, arguments.level, SEED, [*noted])
            if report_file:
                report_file.write_text(comparison.to_html(rows.source), encoding="utf-8")
        if rule_file:
            comparison.results[comparison.best].rule.save(rule_file)
    fields = {name: getattr(comparison, name) for name in ("best", "clearly_best", "metric", "level", "warnings")}
    fields |= {"table": as_records(comparison.table()), "n_rows": len(rows.truth), "n_skipped": rows.n_skipped}
    print(as_json(fields) if arguments.json else comparison)
