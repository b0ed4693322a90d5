"""A pickle names classes by module. Each that it names must stay importable, so they should be few."""

import io
import pickle
from importlib import import_module
from pathlib import Path

import pytest

from plugin_threshold import assess_threshold
from plugin_threshold._moved import MOVED

PICKLES = sorted(
    path for path in Path(__file__).parent.glob("*/*.pickle") if not path.name.startswith(("torch", "mat"))
)
NAMED = {
    "_assessment.assessment.Assessment",
    "_assessment.compare.Comparison",
    "_assessment.compare.Standing",
    "_assessment.drift.Drift",
    "_assessment.findings.Estimate",
    "_assessment.findings.Findings",
    "_assessment.findings.Target",
    "_assessment.tuned.TunedRuleOnSample",
    "_calibration.probabilities.Calibration",
    "_counts.confusion.Confusion",
    "_counts.confusion.ConfusionWithUndecided",
    "_elicitation.ElicitedMetric",
    "_estimators.cost_weighted.CostWeightedClassifier",
    "_estimators.expected_gain.ExpectedGainClassifier",
    "_estimators.online.OnlineThresholdedClassifier",
    "_estimators.per_label.OnlinePerLabelClassifier",
    "_estimators.per_label.PerLabelClassifier",
    "_estimators.scorer.ThresholdScorer",
    "_estimators.thresholded.ThresholdedClassifier",
    "_inputs.labels.Task",
    "_inputs.sample.Sample",
    "_online.forgetting.Forgetting",
    "_online.ocmo.OCMOState",
    "_online.stream.Stream",
    "_online.summary.Summary",
    "_online.summary.SummaryState",
    "_online.threshold.OnlineThreshold",
    "_rule.result.ThresholdResult",
    "_rule.rule.DecisionRule",
    "forms._abstain.Abstain",
    "forms._grades.Grades",
    "forms._relative.Relative",
    "forms._segments.Segments",
    "linear._methods.Running",
    "linear._methods.Spade",
    "linear._methods.Stamp",
    "linear._sgd.MetricSGDClassifier",
    "linear._sgd._Learner",
    "linear._svm.StructuralSVM",
    "metrics._matrix.MatrixMetric",
    "metrics._metric.Metric",
    "search._exhaustive.ExhaustiveSearch",
    "search._gradient.GradientSearch",
    "search._smooth.AutoSearch",
    "search._smooth.SmoothSearch",
}


class Recorder(pickle.Unpickler):
    def __init__(self, stored):
        super().__init__(io.BytesIO(pickle.dumps(stored)))
        self.names = set()

    def find_class(self, module, name):
        if module.startswith("plugin_threshold."):
            self.names.add(f"{module.removeprefix('plugin_threshold.')}.{name}")
        return super().find_class(module, name)


@pytest.mark.parametrize(("old", "new"), MOVED.items())
def test_a_moved_name_leads_to_its_new_home(old, new):
    module, _, name = f"plugin_threshold.{old}".rpartition(".")
    found = getattr(import_module(module), name)
    assert f"{found.__module__}.{found.__name__}" == f"plugin_threshold.{new}"


def test_new_pickles_name_only_these():
    names = set()
    with_target = assess_threshold([0, 1, 0, 1], [1, 2, 3, 4], constraints="recall >= 0.5")
    for stored in (with_target, *(pickle.loads(path.read_bytes()) for path in PICKLES)):
        recorder = Recorder(stored)
        recorder.load()
        names |= recorder.names
    assert names == NAMED
