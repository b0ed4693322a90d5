import os

import pytest
from hypothesis import HealthCheck, settings

# Each worker has a core of its own, so more threads would only compete.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=int(os.environ.get("HYPOTHESIS_EXAMPLES", 60)),
    suppress_health_check=list(HealthCheck),
    database=None,
)
settings.load_profile("seeded")


@pytest.fixture
def black_boxes(monkeypatch):
    """Leave functions of labels unrecognised, so that simple ones can test the code that only calls them."""
    monkeypatch.setattr("plugin_threshold._tuning.functions.infer", lambda function: ())


def _fail_if_skipped(report):
    """With NO_SKIPS set, as in CI, a missing optional package is a failure."""
    if os.environ.get("NO_SKIPS") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"Skipped although NO_SKIPS is set: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped((yield))
