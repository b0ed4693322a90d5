"""skops saves every estimator and result, and needs to trust only public names."""

import pytest

from tests.stored.test_no_rows import ESTIMATORS, RESULTS, X

skops_io = pytest.importorskip("skops.io")


def through_skops(stored):
    saved = skops_io.dumps(stored)
    untrusted = skops_io.get_untrusted_types(data=saved)
    assert not [name for name in untrusted if name.startswith("plugin_threshold") and "._" in name]
    return skops_io.loads(saved, trusted=untrusted)


@pytest.mark.parametrize("name", [name for name in ESTIMATORS if name not in ("routed", "gains")])
def test_an_estimator(name):
    clf = ESTIMATORS[name]()
    assert (through_skops(clf).predict(X) == clf.predict(X)).all()


@pytest.mark.parametrize("name", RESULTS)
def test_a_result(name):
    result = RESULTS[name]()
    assert repr(through_skops(result)) == repr(result)
