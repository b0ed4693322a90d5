"""``assess``: what a saved rule reaches on a file, or whether it still suits a file with no labels."""

from argparse import Namespace
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._assessment.assess import assess
from .._assessment.assessment import Assessment
from .._assessment.check_drift import drift_of
from .._assessment.drift import Drift
from .._assessment.given import given_rule_on_sample, judging_plan, rule_of_threshold
from .._errors import noting_warnings
from .._evidence.findings import Estimate
from .._evidence.sentences import formatter, judge, show_level
from .._evidence.tuned import TunedRuleOnSample
from .._inputs.names import class_key
from .._inputs.sample import Sample, pair_rows
from .._inputs.scores import task_scores
from .._rule.rule import DecisionRule
from .._tuning.direction import check_direction
from ..search import read_search
from .messages import in_terms_of_flags
from .options import check_goal, constraints_of, metric_of, sample_of, task_of
from .results import SEED, as_json, as_records, result_files
from .rows import Rows, read_rows, read_scores
from .saved_rule import check_segment_flag

RULE_IS_BAD = 3
LABELS_NEEDED = 4
_OF_ASSESSMENT = ("verdict", "estimate", "interval", "baseline", "gain", "gain_interval", "threshold")
_OF_DRIFT = (
    *("changed", "mix_explains", "positive_rate", "positive_rate_interval", "old_positive_rate"),
    *("estimate", "interval", "new_estimate"),
)
_LINES_OF_TABLE = 100


def run(arguments: Namespace) -> int:
    """Assess, write the files that were asked for, and print the result. Return the exit status."""
    check_goal(arguments)
    if arguments.save and not arguments.reference:
        raise ValueError("--save writes the rule for a new positive rate, so it goes with --reference. Leave it out.")
    if arguments.minimize and arguments.metric is None:
        raise ValueError("--minimize goes with --metric. The rule's own metric needs neither.")
    result: Assessment | Drift
    with result_files(arguments) as files:
        rule, rows = _read(Namespace(**vars(arguments) | {"file": arguments.reference or arguments.file}))
        with in_terms_of_flags():
            tuned, source = _on_rows(arguments, rule, rows), rows.source
        counted = {"n_rows": len(rows.truth), "n_skipped": rows.n_skipped}
        if arguments.reference:
            scores, name = read_scores(arguments, rule)
            counted["n_new_rows"] = len(scores)
            source = f"{len(scores):,} rows of {name}, against {len(rows.truth):,} of {source}"
        with in_terms_of_flags():
            if arguments.reference:
                tuned = replace(tuned, plan=replace(tuned.plan, search=read_search("auto")))
                result = drift_of(tuned, scores, arguments.level, SEED)
            else:
                result = assess(tuned, arguments.level, SEED)
            _write(result, source, *files)
    if arguments.json:
        print(as_json(_fields(result) | {"metric": tuned.metric_name} | counted))
    else:
        print(result if isinstance(result, Drift) else _in_words(result))
    return _exit_status(result)


def _exit_status(result: Assessment | Drift) -> int:
    if "missed" in result.targets.values():
        return RULE_IS_BAD
    if isinstance(result, Drift):
        return 0 if result.mix_explains else LABELS_NEEDED
    return RULE_IS_BAD if result.verdict == "bad" else 0


def _read(arguments: Namespace) -> tuple[DecisionRule, Rows]:
    """The rule and the labelled rows. A bare threshold takes its classes from those."""
    threshold = None
    with suppress(ValueError):
        threshold = None if Path(arguments.rule).exists() else float(arguments.rule.replace("%", "e-2"))
    if threshold is not None:
        rows = read_rows(arguments)
        with in_terms_of_flags():
            sample = sample_of(rows, task_of(arguments, rows), None, arguments.direction)
            if arguments.reference and arguments.direction is None:
                check_direction(sample)
        rule = rule_of_threshold(threshold, sample.task, arguments.direction)
        check_segment_flag(rule, arguments.segment)
        return rule, rows
    rule = DecisionRule.load(arguments.rule)
    for flag, own in (("direction", rule.direction), ("pos_label", rule.pos_label)):
        if (given := getattr(arguments, flag)) is not None and class_key(given) != class_key(own):
            raise ValueError(f"--{flag.replace('_', '-')} is {given!r}, but the rule's is {own!r}. Leave it out.")
    check_segment_flag(rule, arguments.segment)
    return rule, read_rows(arguments, rule)


def _on_rows(arguments: Namespace, rule: DecisionRule, rows: Rows) -> TunedRuleOnSample:
    metric = None if arguments.metric is None and arguments.costs is None else metric_of(arguments)
    with noting_warnings() as noted:
        constraints = constraints_of(arguments.constraint, rule._task)
        ignore_label = arguments.ignore_label if rule.kind == "multilabel" else None
        plan = judging_plan(
            rule, metric, arguments.average, constraints, ignore_label, may_retune=bool(arguments.reference)
        )
        scores = task_scores(plan.task, rows.scores)
        segments = rule._encode_segments(rows.segments, len(scores))
    sample = Sample(plan.task, rows.truth, scores, groups=rows.groups, segments=segments, unknown=rows.unknown)
    return given_rule_on_sample(rule, pair_rows(sample, rows.weight), plan, "auto", noted)


def _write(result: Assessment | Drift, source: str, rule_file: Path | None, report_file: Path | None) -> None:
    if report_file:
        report_file.write_text(result.to_html(source), encoding="utf-8")
    if rule_file and isinstance(result, Drift):
        result.rule.save(rule_file)


def _fields(result: Assessment | Drift) -> dict[str, Any]:
    names = (*(_OF_DRIFT if isinstance(result, Drift) else _OF_ASSESSMENT), "targets", "warnings", "level")
    fields = {name: getattr(result, name) for name in names}
    if isinstance(result, Drift):
        return fields | {"threshold": result.rule.threshold, "old_threshold": result.old_rule.threshold}
    return fields | {"table": as_records(result.table())}


def _in_words(assessment: Assessment) -> str:
    """The verdict, the sentences and the table."""
    verdict, reason = judge(assessment._tuned, assessment._findings, assessment.targets.values())
    lines = [["metric", "estimate", f"{show_level(assessment.level)} interval"]]
    for name, *numbers in zip(*assessment.table().values(), strict=True):
        estimate, part = Estimate(*numbers[:3]), next(iter(numbers[3:]), None)
        value, low, high = map(formatter(estimate), estimate)
        lines.append(
            [name if part is None else f"{part!r}: {name}", value, "" if low == "undefined" else f"{low} to {high}"]
        )
    shown, n_more = lines[:_LINES_OF_TABLE], len(lines) - _LINES_OF_TABLE
    first, second = (max(len(line[column]) for line in shown) for column in (0, 1))
    table = [f"{name:{first}}  {value:>{second}}  {interval}".rstrip() for name, value, interval in shown]
    table += [f"and {n_more:,} more lines, which --json gives"] if n_more > 0 else []
    return "\n".join([f"{verdict.capitalize()}. {reason}", str(assessment), "", *table])
