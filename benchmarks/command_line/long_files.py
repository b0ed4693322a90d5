"""The speed of `plugin-threshold tune` beside pandas, and the memory of `apply`, on generated files.

python -m benchmarks.command_line.long_files
"""

import contextlib
import io
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from benchmarks.common import best_time, parser, write_table
from plugin_threshold import DecisionRule
from plugin_threshold._cli.main import main as run_command

SMALL, LARGE = 10**6, 10**7
COMMAND = [sys.executable, "-m", "plugin_threshold"]
# A child starts with its parent's peak memory on Linux, so a small process must be the one that asks.
PEAK_MEGABYTES = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (1e6 if sys.platform == 'darwin' else 1e3))"
)


def make_rows(n_rows: int) -> pa.Table:
    random = np.random.default_rng(0)
    p = random.beta(1, 6, n_rows)
    ids = pc.utf8_lpad(pa.array(np.arange(n_rows)).cast(pa.string()), 8, "0")
    return pa.table({"id": ids, "outcome": (random.random(n_rows) < p).astype(np.int8), "p": p})


def write_csv(path: Path, rows: pa.Table, quoting: str = "none") -> Path:
    pyarrow.csv.write_csv(rows, path, pyarrow.csv.WriteOptions(quoting_style=quoting))
    return path


def seconds(run: Callable[[], object]) -> tuple[float, float]:
    """On the clock, and of CPU in all threads and child processes."""
    before = sum(os.times()[:4])
    return best_time(run, 1), sum(os.times()[:4]) - before


def time_tune(path: Path, repeats: int) -> np.ndarray:
    """The seconds for pandas and for tune as whole processes, and then within this one."""
    flags = ["tune", str(path), "--label", "outcome", "--score", "p", "--json"]
    read = f"import pandas; pandas.read_csv({str(path)!r}, usecols=['outcome', 'p'])"

    def tune_here() -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            assert run_command(flags) == 0

    runs = (
        lambda: subprocess.run([sys.executable, "-c", read], check=True),
        lambda: subprocess.run([*COMMAND, *flags], check=True, capture_output=True),
        lambda: pd.read_csv(path, usecols=["outcome", "p"]),
        tune_here,
    )
    return np.min([[seconds(run) for run in runs] for _ in range(repeats)], axis=0)


def speed_rows(folder: Path, rows: pa.Table, repeats: int) -> list[list[object]]:
    rounded = rows.set_column(2, "p", pa.array(rows["p"].to_numpy().round(4)))
    words = rounded.set_column(1, "outcome", pc.if_else(pc.equal(rows["outcome"], 1), "yes", "no"))
    files = {
        "ID, 0/1, score in full": (rows, "none"),
        "0/1, score to 4 decimals": (rounded.drop_columns("id"), "none"),
        "quoted ID, quoted yes/no, score to 4 decimals": (words, "needed"),
    }
    table = []
    for name, content in files.items():
        path = write_csv(folder / "scores.csv", *content)
        pandas, tune, pandas_here, tune_here = time_tune(path, repeats)
        ratios = [*(tune / pandas), (tune_here / pandas_here)[1]]
        table.append([name, round(path.stat().st_size / 1e6), pandas[1], tune[1], *ratios])
        print(table[-1], flush=True)
    return table


def memory_rows(folder: Path, rows: pa.Table) -> list[list[object]]:
    DecisionRule(0.3).save(folder / "rule.json")
    table = []
    for name, suffix in (("CSV", ".csv"), ("Parquet, one row group", ".parquet")):
        peaks = []
        for n_rows in (SMALL, LARGE):
            path = folder / f"new{suffix}"
            if suffix == ".csv":
                write_csv(path, rows[:n_rows])
            else:
                pyarrow.parquet.write_table(rows[:n_rows], path, row_group_size=n_rows)
            flags = ["apply", folder / "rule.json", path, "--score", "p", "--output", folder / f"decided{suffix}"]
            peaks.append(float(subprocess.check_output([sys.executable, "-c", PEAK_MEGABYTES, *COMMAND, *flags])))
        table.append([name, *map(round, peaks), peaks[1] / peaks[0]])
    return table


def main() -> None:
    arguments = parser(__doc__, needs_data=False)
    arguments.add_argument("--repeats", type=int, default=3, help="runs of each timing, of which the best counts")
    options = arguments.parse_args()
    rows = make_rows(LARGE)
    with tempfile.TemporaryDirectory() as scratch:
        header = ["columns", "MB", "pandas, CPU s", "tune, CPU s", "clock ratio", "CPU ratio", "without start-up"]
        write_table(options.out, "command_line_speed", header, speed_rows(Path(scratch), rows, options.repeats), 2)
        header = ["format", "MB at 10⁶ rows", "MB at 10⁷ rows", "ratio"]
        write_table(options.out, "command_line_memory", header, memory_rows(Path(scratch), rows), 2)


if __name__ == "__main__":
    main()
