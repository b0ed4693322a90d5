"""All that opens the pickles of releases 0.1.0 and 0.2.0, which name private classes and have no version.

`MOVED` says where their classes went, and `upgrade` gives a public object the state that it has today. This file is
imported with the package, so it imports the rest only when a pickle needs it.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

import numpy as np

from ._stored import UPGRADES, State, find

# When a class that a file in tests/stored names leaves its module, or is deleted, it gets a line here.
MOVED = {
    "_assessment.case.Case": "_old_pickles.Attributes",
    "_assessment.compare.Standing": "_evidence.findings.Standing",
    "_assessment.findings.Estimate": "_evidence.findings.Estimate",
    "_assessment.findings.Findings": "_evidence.findings.Findings",
    "_assessment.findings.Target": "_evidence.findings.Target",
    "_assessment.tuned.TunedRuleOnSample": "_old_pickles.Attributes",
    "_estimators.calibration.Calibration": "_calibration.probabilities.Calibration",
    "_estimators.learning.OnlinePerLabelClassifier": "_estimators.per_label.PerLabelClassifier",
    "_estimators.per_label.OnlinePerLabelClassifier": "_estimators.per_label.PerLabelClassifier",
    "_online.ledger.Ledger": "_online.summary.SummaryState",
    "_online.walk.Walk": "_online.ocmo.OCMOState",
    "_tuning.functions.find_threshold": "_find.find_threshold",
    "_tuning.functions.threshold_curve": "_tuning.curve.threshold_curve",
    "_tuning.plan.Plan": "_old_pickles.Attributes",
    "metrics._measure.Measure": "_old_pickles.Attributes",
    "metrics._measure._recall": "_old_pickles.Attributes",
    "plot._axis.Axis": "_pictures.axis.Axis",
    "plot._scores.Spread": "_pictures.scores.Spread",
}
_OLD_MODULES = {f"{__package__}.{path.rpartition('.')[0]}" for path in MOVED}

# The attributes that each class has gained, with the values that make it behave as it did.
_ADDED: dict[str, State] = {
    "DecisionRule": {
        "difference": False,
        "form": "auto",
        "direction": "higher",
        "cells": False,
        **dict.fromkeys(("max_labels", "costs", "segments", "shared_threshold", "label_axis")),
        **dict.fromkeys(("metric_options", "constraints", "confidence", "positive_rate", "estimated_rate", "scale")),
    },
    "LinearClassifier": {"verbose": 0},
    "OnlineThreshold": {"direction": None, "ignore_label": None, "label_axis": None, "_had_two_columns": False},
    "OnlineThresholdedClassifier": {"shuffle": True, "random_state": 0},
    "ThresholdedClassifier": {
        "form": "auto",
        "direction": "higher",
        "max_labels": None,
        "on_infeasible": "raise",
        "ignore_label": None,
        "positive_rate": None,
    },
}
# A refitted model was not compared with the folds' models. This is more than the gap of nearly any.
_DOUBT_OF_A_REFIT = 0.2


class Attributes:
    """Stands in for a class that is gone, and holds the attributes that were pickled."""


class _OldModule(ModuleType):
    """A module that also has the names which have left it."""

    def __getattr__(self, name: str) -> Any:
        path = f"{self.__name__.removeprefix(f'{__package__}.')}.{name}"
        if path not in MOVED:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return find(MOVED[path])


class _OldModuleLoader(Loader):
    """Makes an `_OldModule`, with the code of the module of that name if there still is one."""

    def __init__(self, live: Loader | None) -> None:
        self.live = live

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _OldModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        if self.live is not None:
            self.live.exec_module(module)


class _OldModuleFinder(MetaPathFinder):
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _OLD_MODULES:
            return None
        spec = PathFinder.find_spec(name, path) or ModuleSpec(name, None)
        spec.loader = _OldModuleLoader(spec.loader)
        return spec


def open_old_pickles() -> None:
    """Let `pickle` find the old names, and upgrade the old states."""
    sys.meta_path.insert(0, _OldModuleFinder())
    UPGRADES[0] = upgrade


def upgrade(kind: type, state: State) -> State:
    """Return the state of version 1, from one that has no version."""
    # The class may be a user's own, derived from ours.
    ours = {base.__name__ for base in kind.__mro__ if base.__module__.partition(".")[0] == __package__}
    for name in ours & set(_ADDED):
        state = _ADDED[name] | state
    if "Wrapper" in ours and "estimator_" in state:
        return _upgrade_fitted(kind, state)
    if "Assessment" in ours:
        return _upgrade_assessment(state)
    if "ThresholdDisplay" in ours:
        state.pop("_format", None)
        state.setdefault("_in_bins", {})
    return state


def _upgrade_fitted(kind: Any, state: State) -> State:
    """Release 0.1.0 kept no options apart from the parameters, and not always the held-out rows."""
    parameters = {name: state[name] for name in kind._DESCRIBED}
    state["_fitted_with"] = parameters | state.get("_fitted_with", {})
    if "result_" in state or "_stream" in state:
        state.setdefault("_is_turned", False)
    if "refit" in state:
        state = _how_it_was_fitted(state) | state
    if "result_" in state:
        state.setdefault("_warnings", ())
        excerpt = dict.fromkeys(("groups", "segments", "unknown")) | state["_held_out"]
        # An excerpt had no short numbers, and only the whole ones are safe for the rows that it lacks.
        is_whole = excerpt["n_rows"] is None
        excerpt.setdefault("printed", None if is_whole else state["result_"].threshold)
        state["_held_out"] = excerpt
        state["_has_groups"] = excerpt["groups"] is not None
    if "calibration_" in state:
        state.setdefault("_held_out", None)
    return state


def _how_it_was_fitted(state: State) -> State:
    """Record which model predicts, which an old pickle leaves to the parameters."""
    from sklearn.frozen import FrozenEstimator

    cv = state["cv"]
    n_splits = len(cv) if isinstance(cv, list | tuple) else getattr(cv, "n_splits", None)
    has_one_split = n_splits == 1 or isinstance(cv, float) or (cv is None and state.get("confidence") is not None)
    is_kept = state["refit"] is False or (has_one_split and state["refit"] == "auto")
    has_own_scores = is_kept or isinstance(state["estimator"], FrozenEstimator)
    return {"refitted_": not has_own_scores, "_doubt": 0.0 if has_own_scores else _DOUBT_OF_A_REFIT}


def _upgrade_assessment(state: State) -> State:
    """Work out the targets, warnings and verdict of an old assessment, which held its rows instead."""
    from ._assessment.assessment import conclusions

    tuned = _upgrade_rule_on_sample(state.pop("_case", None) or state["_tuned"])
    findings = state["_findings"]
    if not findings.targets:
        findings = findings._replace(targets=_targets_of_first_release(tuned, findings))
    upgraded = {"_tuned": tuned, "_findings": findings, "_decisions": None}
    return {"_seed": 0} | conclusions(tuned, findings, state["level"]) | state | upgraded


def _upgrade_rule_on_sample(pickled: Any) -> Any:
    """Build today's `TunedRuleOnSample` from the attributes of an old one, with a new plan."""
    from ._evidence.tuned import TunedRuleOnSample
    from ._inputs.options import Options
    from ._tuning.functions import verify_function
    from ._tuning.planning import make_plan

    old = vars(pickled)
    options = dict(old.get("options") or _options_of_first_release(old["plan"]))
    tunes = options.pop("tunes", True)
    plan = make_plan(old["sample"].task, Options(**options), tunes=tunes)
    plan = verify_function(old["sample"], plan, old["result"].rule)
    fields = {name: value for name, value in old.items() if name in TunedRuleOnSample.__dataclass_fields__}
    fields["plan"] = plan
    fields["sample"] = _with_other_segments(old["sample"])
    return TunedRuleOnSample(**fields)


def _with_other_segments(sample: Any) -> Any:
    """Name the one index past a task's segments, which stood for all that tuning never saw."""
    names = sample.task.segments
    if sample.segments is None or sample.segments.max() < len(names):
        return sample
    names = np.array([*names.tolist(), "any other"], dtype=object)
    return replace(sample, task=replace(sample.task, segments=names))


def _options_of_first_release(plan: Any) -> State:
    """Release 0.1.0 stored the plan itself, whose objects have the attributes of that time."""
    objective = plan.objective
    task = objective.measure.task
    return {
        "metric": objective.measure.metric,
        "average": objective.measure.average or "auto",
        "per_label": plan.per_label,
        "search": plan.search,
        "constraints": [constraint.text for constraint in objective.constraints],
        "confidence": objective.confidence,
        "min_labels": plan.min_labels,
        "pos_label": task.pos_label if task.kind == "binary" else None,
    }


def _targets_of_first_release(tuned: Any, findings: Any) -> tuple[Any, ...]:
    """Release 0.1.0 stored only the estimates, and none for the constraints on each label."""
    from ._evidence.findings import Target, status_of

    pairs = zip(tuned.plan.objective.constraints, findings.constraints, strict=False)
    return tuple(
        Target(number, status_of(constraint, estimate), estimate) for number, (constraint, estimate) in enumerate(pairs)
    )
