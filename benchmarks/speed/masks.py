"""How fast and how small the exact search for mean Dice is on masks, beside np.sort. Every answer is checked.

    python -m benchmarks.speed.masks      # in about a minute

As in search.py, it runs in a process of its own, on one thread, and with NumPy's AVX-512 code switched off.
"""

import math
from functools import partial

import numpy as np
from scipy import ndimage
from scipy.special import expit

from benchmarks.common import parser, write_table
from benchmarks.speed.cases import race, run_alone
from benchmarks.speed.search import _milliseconds, _peak_bytes
from plugin_threshold import find_threshold

SIDE = 256
N_MASKS = (50, 500)
# How steep the model's sigmoid is. The second rounds many outputs to 1, and is as sure of its mistakes.
STEEPNESS = {"soft": 1.0, "saturated": 6.0}


def generate_masks(n_masks, outputs="soft", seed=0):
    """Masks as uint8 and a model's float32 probabilities, both (n_masks, 256, 256). A fifth of the masks are empty.

    Each of the others has up to three discs. The model sees them with smooth noise, which moves their edges, hides some
    small ones and adds false ones.
    """
    random = np.random.default_rng(seed)
    rows, columns = np.indices((SIDE, SIDE))
    masks = np.empty((n_masks, SIDE, SIDE), dtype=np.uint8)
    probabilities = np.empty(masks.shape, dtype=np.float32)
    for index in range(n_masks):
        n_discs = 0 if random.random() < 0.2 else random.integers(1, 4)
        depth = np.full((SIDE, SIDE), -np.inf)
        for row, column in random.uniform(30, SIDE - 30, (n_discs, 2)):
            radius = random.lognormal(2.7, 0.5)
            depth = np.maximum(depth, radius - np.hypot(rows - row, columns - column))
        noise = ndimage.gaussian_filter(random.normal(size=depth.shape), 6, mode="wrap")
        logits = 7 * np.tanh(depth / 8) + 2 * noise / noise.std() + random.normal(0, 0.3, depth.shape)
        masks[index] = depth > 0
        probabilities[index] = expit(STEEPNESS[outputs] * logits)
    return masks, probabilities


def measure(out):
    rows = []
    for outputs in STEEPNESS:
        for n_masks in N_MASKS:
            masks, probabilities = generate_masks(n_masks, outputs)
            ours = partial(find_threshold, masks, probabilities, "dice_samples")
            times, answers = race({"ours": ours, "sort": partial(np.sort, probabilities, axis=None)}, seconds=4)
            _require_best(masks, probabilities, answers["ours"])
            sorts, extra_bytes = times["ours"] / times["sort"], _peak_bytes(ours) / masks.size
            rows.append([n_masks, outputs, _milliseconds(times["ours"]), sorts, extra_bytes])
    header = ["masks", "outputs", "ms", "× `np.sort`", "extra bytes a pixel"]
    write_table(out, "speed-masks", header, rows, digits=1)


def _require_best(masks, probabilities, result):
    flagged = probabilities >= result.threshold
    reached = _dice((flagged & (masks == 1)).sum(axis=(1, 2)), flagged.sum(axis=(1, 2)), masks.sum(axis=(1, 2))).mean()
    values = [reached, _best_mean_dice(masks, probabilities), result.value]
    if not all(math.isclose(value, reached, rel_tol=1e-10) for value in values):
        raise SystemExit(f"The value at our threshold, the best value and the value we report differ: {values}.")


def _best_mean_dice(masks, probabilities):
    """The best mean Dice under one threshold, from what each pixel adds to its mask's Dice and a sort of them all."""
    scores = probabilities.reshape(len(masks), -1)
    gains = np.empty(scores.shape)
    at_start = 0.0
    for index, truth in enumerate(masks.reshape(scores.shape)):
        order = np.argsort(-scores[index])
        tp = np.append(0, truth[order].cumsum(dtype=np.int64))
        dice = _dice(tp, np.arange(len(tp)), tp[-1])
        gains[index, order] = np.diff(dice)
        at_start += dice[0]
    order = np.argsort(-scores, axis=None)
    ends_a_tie = np.diff(scores.ravel()[order], append=-np.inf) != 0
    return (at_start + gains.ravel()[order].cumsum()[ends_a_tie].max(initial=0)) / len(masks)


def _dice(tp, n_flagged, n_positives):
    sizes = n_flagged + n_positives
    return np.where(sizes > 0, 2 * tp / np.maximum(sizes, 1), 1.0)


def main():
    arguments = parser(__doc__, needs_data=False)
    arguments.add_argument("--here", action="store_true", help="run in this process, with its own settings")
    options = arguments.parse_args()
    if options.here:
        measure(options.out)
    else:
        run_alone(__spec__.name, "--here", "--out", options.out)


if __name__ == "__main__":
    main()
