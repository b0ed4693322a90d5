"""The metrics that have names."""

import numbers
import re
from typing import NamedTuple

from .._errors import nearest_name

FORMULAS = {
    "accuracy": "(tp + tn) / n",
    "error_rate": "(fp + fn) / n",
    "hamming_loss": "(fp + fn) / n",
    "zero_one_loss": "(fp + fn) / n",
    "recall": "tp / ap",
    "specificity": "tn / an",
    "precision": "tp / pp",
    "npv": "tn / pn",
    "fpr": "fp / an",
    "fnr": "fn / ap",
    "false_discovery_rate": "fp / pp",
    "false_omission_rate": "fn / pn",
    "balanced_accuracy": "(tp / ap + tn / an) / 2",
    "informedness": "tp / ap + tn / an - 1",
    "markedness": "tp / pp + tn / pn - 1",
    "jaccard": "tp / (pp + fn)",
    "gpr": "tp / sqrt(pp * ap)",
    "g_mean": "sqrt(recall * specificity)",
    "h_mean": "2 * recall * specificity / (recall + specificity)",
    "q_mean": "1 - sqrt((fpr ** 2 + fnr ** 2) / 2)",
    "mcc": "(tp * tn - fp * fn) / sqrt(pp * pn * ap * an)",
    "kappa": "2 * (tp * tn - fp * fn) / (pp * an + ap * pn)",
    # Gilbert's equitable threat score, with the hits of chance, pp * ap / n, multiplied out.
    "ets": "(tp * tn - fp * fn) / (pp * an + ap * pn - (tp * tn - fp * fn))",
    "flag_rate": "pp / n",
    "abstain_rate": "(up + un) / n",
    "positive_likelihood_ratio": "recall / fpr",
    "negative_likelihood_ratio": "fnr / specificity",
    "eer": "max(fpr, fnr)",
}
LOSSES = {"error_rate", "hamming_loss", "zero_one_loss", "eer", "negative_likelihood_ratio"}
LOSSES |= {"fpr", "fnr", "false_discovery_rate", "false_omission_rate", "abstain_rate"}
ALIASES = {
    "sensitivity": "recall",
    "tpr": "recall",
    "pod": "recall",
    "tar": "recall",
    "frr": "fnr",
    "tnr": "specificity",
    "ppv": "precision",
    "fdr": "false_discovery_rate",
    "youden": "informedness",
    "j_index": "informedness",
    "tss": "informedness",
    "dice": "f1",
    "iou": "jaccard",
    "csi": "jaccard",
    "matthews_corrcoef": "mcc",
    "cohen_kappa": "kappa",
    "hss": "kappa",
}
# In an average over rows, these names count a rightly empty mask as 1.
OVERLAPS = ("dice", "iou")
# The power of the distance between two grades that each weighted kappa takes as the cost.
WEIGHTED_KAPPAS = {"linear_kappa": 1, "quadratic_kappa": 2}
KNOWN_NAMES = ("f1", "f2", "f0.5", *FORMULAS, *WEIGHTED_KAPPAS, *ALIASES)
AVERAGE_SUFFIXES = ("micro", "macro", "weighted", "instance", "samples")

# Words that name no single metric, and what to write in their place.
_UNCLEAR = {
    "far": (
        "'far' means two things. For the false alarm ratio of forecasting, fp / pp, write 'fdr'. "
        "For the false accept rate of biometrics, fp / an, write 'fpr'."
    ),
    "net_benefit": "'net_benefit' needs a threshold probability, as in 'net_benefit(0.1)'.",
}

_NET_BENEFIT = re.compile(r"net_benefit\s*\(\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*\)")
_F_BETA = re.compile(r"f(\d{1,9}(?:[._]\d{1,17})?)")


class Name(NamedTuple):
    """What a name stands for. `alias` is the name itself, if it is not the canonical one."""

    canonical: str
    formula: str
    average: str | None
    alias: str | None = None


def look_up(name: str) -> Name | None:
    """Resolve a name, with its aliases and its average suffix."""
    name, average = _split_average(name.strip().lower())
    alias = name if name in ALIASES else None
    name = ALIASES.get(name, name)
    if name in FORMULAS:
        return Name(name, FORMULAS[name], average, alias)
    if match := _F_BETA.fullmatch(name):
        beta = float(match[1].replace("_", "."))
        return Name(f_beta_name(beta), f_beta_formula(beta), average, alias)
    if match := _NET_BENEFIT.fullmatch(name):
        p = float(match[1])
        return Name(net_benefit_name(p), f"(tp - fp * {p!r} / {1 - p:.15g}) / n", average)
    return None


def why_unclear(name: str) -> str | None:
    """Say what to write in place of a word that names no single metric, if this is one."""
    stem, _ = _split_average(name)
    return _UNCLEAR.get(stem)


def _split_average(name: str) -> tuple[str, str | None]:
    """Take any average off the end of a name."""
    stem, _, suffix = name.rpartition("_")
    if suffix not in AVERAGE_SUFFIXES:
        return name, None
    return stem, "instance" if suffix == "samples" else suffix


def suggest_name(typed: str) -> str:
    """Return a sentence that suggests a near name, or nothing. A suffix must not make a far name look near."""
    stem, _, last = typed.removesuffix("_score").rpartition("_")
    suffix = nearest_name(last, AVERAGE_SUFFIXES) if stem else None
    if suffix is None:
        near = nearest_name(typed.removesuffix("_score"), KNOWN_NAMES) or nearest_name(stem, KNOWN_NAMES)
        return f" Did you mean {near!r}?" if near else ""
    near = nearest_name(stem.removesuffix("_score"), KNOWN_NAMES)
    return f" Did you mean '{near}_{suffix}'?" if near else ""


def net_benefit_name(p: object) -> str:
    """Return the name of the net benefit at a threshold probability, such as "net_benefit(0.1)"."""
    if not isinstance(p, numbers.Real) or not 0 < float(p) < 1:
        raise ValueError(
            f"net_benefit needs a threshold probability strictly between 0 and 1, such as 0.1 for 10%; got {p!r}."
        )
    return f"net_benefit({float(p)!r})"


def f_beta_name(beta: float) -> str:
    """Return the name of F-beta, such as "f0.5"."""
    return "f" + f"{beta:.15f}".rstrip("0").rstrip(".")


def f_beta_formula(beta: float) -> str:
    """Return the formula of F-beta."""
    if beta == 1:
        return "2 * tp / (ap + pp)"
    return f"{1 + beta**2:.15g} * tp / ({beta**2:.15g} * ap + pp)"
