"""Check both solvers of the adversarial game against a JSON file of exact solutions."""

import json
import warnings
from pathlib import Path

import numpy as np

from benchmarks.common import parser, write_table
from plugin_threshold._game.loss import make_loss

SPECIAL_CASES = {(False, False): "none", (True, False): "positive", (False, True): "negative", (True, True): "both"}
SOLVERS = {
    "exact": {"solver": "exact"},
    "fast, defaults": {},
    "fast, tol=0.001, max_iter=5000": {"tol": 1e-3, "max_iter": 5000},
}


def check(case: dict, options: dict) -> tuple[float, float, float, bool]:
    """The errors of the loss and of its gradient, the duality gap, and whether the bounds hold the exact loss."""
    constraints = [f"{bound['metric']} >= {bound['at_least']}" for bound in case["constraints"]]
    special_cases = SPECIAL_CASES[case["special_case_positive"], case["special_case_negative"]]
    loss = make_loss(case["metric"], constraints, special_cases, **options)
    potentials, labels = (np.array(case[key], dtype=float)[:, None] for key in ("potentials", "labels"))
    (value,), gradient, (gap,) = loss(potentials, labels)
    # At a kink the file gives the range of each coordinate.
    low, high = (case["gradient"] or case[key] for key in ("gradient_min", "gradient_max"))
    gradient_error = np.abs(gradient[:, 0] - np.clip(gradient[:, 0], low, high)).max()
    return abs(value - case["loss"]), gradient_error, gap, value - 1e-8 <= case["loss"] <= value + gap + 1e-8


def main() -> None:
    arguments = parser(__doc__, needs_data=False)
    arguments.add_argument("cases", type=Path, help="the JSON file of exact solutions")
    args = arguments.parse_args()
    warnings.filterwarnings("ignore", "The optimum of .* alone is trivial")
    cases = json.loads(args.cases.read_text())["cases"]
    results = {name: np.array([check(case, options) for case in cases]) for name, options in SOLVERS.items()}
    header = ["solver", "largest error of the loss", "of the gradient", "largest gap", "bounds hold the value"]
    rows = [
        [name, *(f"{worst:.1g}" for worst in found[:, :3].max(axis=0)), f"{found[:, 3].sum():.0f} of {len(cases)}"]
        for name, found in results.items()
    ]
    write_table(args.out, "adversarial_cases", header, rows)
    exact_enough = (results["exact"][:, :2] <= [1e-8, 1e-6]).all()
    if not exact_enough or not all(found[:, 3].all() for found in results.values()):
        raise SystemExit("A solver disagrees with the exact solutions.")


if __name__ == "__main__":
    main()
