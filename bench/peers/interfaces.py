"""Time prediction and the optimiser's step beside their peers, in one run.

usage: interfaces.py BENCH_TEST [batch|row|step ...]

BENCH_TEST is built by `go test -c ./bench`. Batches are compared with ONNX Runtime, one
row with fann_run, and the step with torch.optim.Rprop. A peer's better thread count counts.
"""

import csv
import re
import statistics
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np

here = Path(__file__).resolve().parent
rng = np.random.default_rng(1)
with open(here / "workloads.tsv") as table:
    workloads = list(csv.DictReader(table, delimiter="\t"))


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def ours(benchmark, case):
    report = output_of(sys.argv[1], f"-test.bench=^Benchmark{benchmark}$/^{case}$", "-test.benchtime=50ms", "-test.count=5")
    return min(map(float, re.findall(r"([\d.]+) ns/op", report))) * 1e-9


def fastest(call):
    call()
    calls = max(1, int(0.05 / timeit.timeit(call, number=1)))
    return min(timeit.repeat(call, number=calls, repeat=5)) / calls


def onnx_seconds(workload, threads):
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    sizes = [int(n) for n in workload["layers"].split(",")]
    last = {"linear": "Identity", "sigmoid": "Sigmoid", "softmax": "Softmax"}[workload["output"]]
    nodes, weights = [], []
    for i, (n, m) in enumerate(zip(sizes, sizes[1:])):
        weights.append(numpy_helper.from_array((rng.standard_normal((n, m)) / np.sqrt(n)).astype("f"), f"w{i}"))
        weights.append(numpy_helper.from_array(rng.standard_normal(m).astype("f"), f"b{i}"))
        nodes.append(helper.make_node("Gemm", [f"a{i}", f"w{i}", f"b{i}"], [f"z{i}"]))
        nodes.append(helper.make_node("Tanh" if i < len(sizes) - 2 else last, [f"z{i}"], [f"a{i + 1}"]))
    ends = [[helper.make_tensor_value_info(f"a{i}", TensorProto.FLOAT, [None, sizes[i]])] for i in (0, len(sizes) - 1)]
    model = helper.make_model(helper.make_graph(nodes, "net", *ends, weights), opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    feed = {"a0": rng.standard_normal((int(workload["rows"]), sizes[0]), dtype="f")}
    return fastest(lambda: session.run(None, feed))


def torch_seconds(n, threads):
    import torch

    torch.set_num_threads(threads)
    weights, gradients = torch.randn(n, requires_grad=True), [torch.randn(n), torch.randn(n)]
    optimizer = torch.optim.Rprop([weights])

    def step():
        gradients.reverse()
        weights.grad = gradients[0]
        optimizer.step()

    return fastest(step)


def batch():
    for w in workloads:
        yield w["name"], min(onnx_seconds(w, threads) for threads in (1, 2)), ours("PredictFlat", w["name"])


def row():
    with tempfile.TemporaryDirectory() as scratch:
        fann = Path(scratch) / "fann_run"
        output_of("cc", "-O2", here / "fann_run.c", "-lfloatfann", "-lm", "-o", fann)
        for w in workloads:
            yield w["name"], float(output_of(fann, w["layers"], w["output"])), ours("PredictOne", w["name"])


def step():
    for n in (1000, 1000000):
        yield n, min(torch_seconds(n, threads) for threads in (1, 2)), ours("OptimizerStep", n)


for comparison in (batch, row, step):
    if len(sys.argv) > 2 and comparison.__name__ not in sys.argv[2:]:
        continue
    print(f"{comparison.__name__}\tours_s\tpeer_s\tratio")
    ratios = []
    for name, theirs, seconds in comparison():
        ratios.append(theirs / seconds)
        print(f"{name}\t{seconds:.3g}\t{theirs:.3g}\t{ratios[-1]:.2f}", flush=True)
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}x")
