"""Where the classes that earlier releases pickled are now.

A pickle names each class by its module. Every old module below gets a stub, which loads the new home on first use.
"""

import importlib
import sys
from types import ModuleType
from typing import Any

MOVED = {
    "_assessment.case.Case": "_assessment.tuned.TunedRuleOnSample",
    "_estimators.calibration.Calibration": "_calibration.probabilities.Calibration",
    "_estimators.learning.OnlinePerLabelClassifier": "_estimators.per_label.OnlinePerLabelClassifier",
    "_online.ledger.Ledger": "_online.summary.SummaryState",
    "_online.walk.Walk": "_online.ocmo.OCMOState",
    "_tuning.functions.find_threshold": "_find.find_threshold",
    "_tuning.functions.threshold_curve": "_tuning.curve.threshold_curve",
    "_tuning.plan.Plan": "forms._base.Plan",
    "metrics._measure.Measure": "metrics._averaged_metric.AveragedMetric",
    "metrics._measure._recall": "metrics._averaged_metric._recall",
}


class _OldModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        new = MOVED.get(f"{self.__name__.partition('.')[2]}.{name}")
        if new is None:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        module, _, name = new.rpartition(".")
        return getattr(importlib.import_module(f".{module}", __package__), name)


def register_old_modules() -> None:
    """Let `pickle` import the old modules."""
    for old in MOVED:
        name = f"{__package__}.{old.rpartition('.')[0]}"
        sys.modules.setdefault(name, _OldModule(name))
