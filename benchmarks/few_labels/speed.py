"""The time and the memory of a sampler on ten million scores."""

import time
import tracemalloc

import numpy as np

from benchmarks.common import best_time, parser, write_table
from plugin_threshold import LabelSampler

N_ROWS = 10**7
GUARANTEE = {"metric": "recall", "budget": 400, "constraints": "precision >= 0.8", "confidence": 0.9}


def run(y, scores, options):
    """The seconds of the set-up, of the slowest round, and of the result with its assessment."""
    times = [time.perf_counter()]
    sampler = LabelSampler(scores, **options)
    times.append(time.perf_counter())
    while len(rows := sampler.ask()):
        sampler.tell(rows, y[rows])
        times.append(time.perf_counter())
    sampler.assess()
    steps = np.diff([*times, time.perf_counter()])
    return steps[0], steps[1:-1].max(), steps[-1]


def main():
    args = parser(__doc__, needs_data=False).parse_args()
    random = np.random.default_rng(0)
    p = random.beta(0.05, 2, N_ROWS)
    y = random.random(N_ROWS) < p
    cases = {
        "F1, 200 labels": (p, {"budget": 200}),
        "F1, 2,000 labels": (p, {"budget": 2000}),
        "F1, float32": (p.astype(np.float32), {"budget": 200}),
        "F1, 101 distinct scores": (p.round(2), {"budget": 200}),
        "a guaranteed precision, 400 labels": (p, GUARANTEE),
    }
    rows = []
    for name, (scores, options) in cases.items():
        sort = best_time(lambda scores=scores: np.sort(scores), 3)
        set_up, slowest, assessment = np.min([run(y, scores, options) for _ in range(3)], axis=0)
        tracemalloc.start()
        run(y, scores, options)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        rows.append([name, set_up / sort, slowest, assessment, peak / N_ROWS])
    header = ["case", "set-up, in sorts", "slowest round, s", "`assess`, s", "extra bytes a row"]
    write_table(args.out, "few-labels-speed", header, rows, digits=2)


if __name__ == "__main__":
    main()
