"""Time each path on one worker and on two, beside the FMA limit and FANN, in one run.

usage: paths.py RPROP

The turns alternate, and the best of each counts, as the clock speed drifts.
"""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

here = Path(__file__).resolve().parent


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def ours(shape, kernel, workers):
    report = output_of(
        sys.argv[1], "bench", "--layers", shape["layers"], "--rows", shape["rows"], "--output", shape["output"],
        "--kernel", kernel, "--workers", str(workers), "--time", "30ms", "--json",
    )
    return json.loads(report)["gflops"], json.loads(report)["seconds_per_epoch"]


with tempfile.TemporaryDirectory() as scratch, open(here / "workloads.tsv") as table:
    fann, limit = Path(scratch) / "fann", Path(scratch) / "fma_limit"
    output_of("cc", "-O2", here / "fann.c", "-lfloatfann", "-lm", "-o", fann)
    output_of("cc", "-O2", here / "fma_limit.c", "-o", limit)
    print("workload\tavx512/limit\tavx2/limit\ttwo/one\tfann/generic")
    for shape in csv.DictReader(table, delimiter="\t"):
        turns = [
            [float(output_of(limit, "avx512")), ours(shape, "avx512", 1)[0], ours(shape, "avx512", 2)[0],
             float(output_of(limit, "avx2")), ours(shape, "avx2", 1)[0]]
            for _ in range(3)
        ]
        wide_limit, one, two, narrow_limit, narrow = map(max, zip(*turns))
        # Both are linear in the rows, and slow.
        few = {**shape, "rows": str(min(int(shape["rows"]), 256 if one > 200 else 4000))}
        generic = float(output_of(fann, few["layers"], few["rows"], few["output"])) / min(ours(few, "generic", 1)[1] for _ in range(3))
        print(f"{shape['name']}\t{one / wide_limit:.0%}\t{narrow / narrow_limit:.0%}\t{two / one:.2f}\t{generic:.2f}", flush=True)
