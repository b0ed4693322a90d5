"""``assess`` can stop a nightly job."""

import json
from pathlib import Path

import numpy as np

from tests import oracle

Y, P = oracle.calibrated(2000)
COLUMNS = ("--label", "y", "--score", "p", "--json")


def save(name, header, *columns):
    np.savetxt(name, np.column_stack(columns), fmt="%g", delimiter=",", header=header, comments="")


def test_a_bad_rule_gives_3_without_any_target(command):
    save("in.csv", "y,p", Y, P)
    for threshold, verdict, status in (("0.99", "bad", 3), ("0.3", "good", 0)):
        ran = command("assess", threshold, "in.csv", *COLUMNS)
        assert (json.loads(ran.out)["verdict"], ran.status) == (verdict, status)


def test_drift_that_needs_labels_gives_4(command):
    save("old.csv", "y,p", Y, P)
    for scores, status in ((0.4 + P / 5, 4), (np.r_[P, P[Y == 1]], 0)):
        save("new.csv", "p", scores)
        ran = command("assess", "0.3", "new.csv", "--reference", "old.csv", *COLUMNS, "--save", "rule.json")
        assert (json.loads(ran.out)["changed"], ran.status) == (True, status)
        assert Path("rule.json").exists()
