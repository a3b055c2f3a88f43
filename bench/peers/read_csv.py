"""Time pandas' read_csv on a table like that of BenchmarkReadCSV in package dataset.

usage: read_csv.py [FILE]

FILE is written if it does not exist: 1,000,000 rows of 32 standard normal
numbers with six decimals. Prints the best of three reads as JSON.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

ROWS, COLUMNS = 1_000_000, 32


def write_table(path):
    values = np.random.default_rng(1).standard_normal((ROWS, COLUMNS))
    header = ",".join(f"x{i}" for i in range(COLUMNS))
    np.savetxt(path, values, fmt="%.6f", delimiter=",", header=header, comments="")


def seconds_to_read(path):
    start = time.perf_counter()
    pd.read_csv(path, dtype=np.float32)
    return time.perf_counter() - start


def main():
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(scratch, "table.csv")
        if not path.exists():
            write_table(path)
        seconds = min(seconds_to_read(path) for _ in range(3))
    print(json.dumps({"pandas": pd.__version__, "seconds": round(seconds, 3)}))


if __name__ == "__main__":
    main()
