"""``tune``: from a file of labels and scores to a rule."""

import json
from argparse import Namespace

from .._errors import noting_warnings
from .._inputs.sample import Sample
from .._rule.result import ThresholdResult
from .._tuning.tune import tune
from ..forms._base import Plan
from .messages import in_terms_of_flags
from .options import check_goal, prepare_rows
from .results import SEED, result_files
from .rows import read_rows
from .summary import as_fields, in_words


def run(arguments: Namespace) -> None:
    """Tune, write the files that were asked for, and print the result."""
    check_goal(arguments)
    with result_files(arguments) as (rule_file, report_file):
        rows = read_rows(arguments)
        with in_terms_of_flags(), noting_warnings() as noted:
            sample, plan = prepare_rows(arguments, rows)
            result = tune(sample, plan)
            if report_file:
                report_file.write_text(
                    _report(sample, plan, result, noted, arguments.level, rows.source), encoding="utf-8"
                )
        if rule_file:
            result.rule.save(rule_file)
    if arguments.json:
        print(json.dumps(as_fields(rows, sample, plan, result)))
    else:
        print(in_words(rows, sample, plan, result, str(result.rule.metric)))


def _report(sample: Sample, plan: Plan, result: ThresholdResult, warnings: list[str], level: float, source: str) -> str:
    # Most runs need not wait for these imports.
    from .._assessment.assess import assess
    from .._evidence.tuned import rule_on_sample

    tuned = rule_on_sample(sample, plan, result, "auto", warnings, tuned_on_sample=True)
    return assess(tuned, level, SEED).to_html(source)
