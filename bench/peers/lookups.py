"""Time an epoch with ramps and categories, and one with sparse rows, beside JAX and PyTorch.

usage: lookups.py BENCH_TEST [table|sparse ...]

BENCH_TEST comes from `go test -c ./bench`, whose lookup_test.go has the same
problems. Each peer tries several ways to write the first layer, on two threads,
and its best counts. A peer finds each row's knots once, before it is timed; we do
so in every epoch. The exit status is 1 if a ratio misses its target.
"""

import re
import subprocess
import sys
import time

import numpy as np

ROWS, NUMBERS, RAMPS, CATEGORIES, LEVELS = 100_000, 30, 16, 10, 1000
SPARSE, STORED, UNITS = 50_000, 80, 64
TARGETS = {"table": 5, "sparse": 3}
MOST_OVER_PLAIN = 2.5
rng = np.random.default_rng(1)


def normal(*shape):
    return (rng.standard_normal(shape) / np.sqrt(shape[0])).astype(np.float32)


def problem(name):
    """Return the numbers, each row's table rows and their factors, and the weights."""
    if name == "sparse":
        x, rows, factors = None, rng.integers(0, SPARSE, (ROWS, STORED)), np.full((ROWS, STORED), 0.1)
        weights = {"table": normal(SPARSE, UNITS), "bias": normal(UNITS), "layers": [(normal(UNITS, 1), normal(1))]}
    else:
        x = rng.standard_normal((ROWS, NUMBERS)).astype(np.float32)
        knots = np.quantile(x, np.linspace(0.03, 0.97, RAMPS + 1))
        place = np.interp(x, knots, np.arange(RAMPS + 1))
        below = np.minimum(place.astype(int), RAMPS - 1)
        first = below + (RAMPS + 1) * np.arange(NUMBERS)
        codes = rng.integers(0, LEVELS, (ROWS, CATEGORIES)) + LEVELS * np.arange(CATEGORIES)
        rows = np.hstack([first, first + 1, codes + (RAMPS + 1) * NUMBERS])
        factors = np.hstack([1 - (place - below), place - below, np.ones(codes.shape)])
        weights = {
            "table": normal((RAMPS + 1) * NUMBERS + LEVELS * CATEGORIES, UNITS), "bias": normal(UNITS),
            "numbers": normal(NUMBERS, UNITS), "layers": [(normal(UNITS, 32), normal(32)), (normal(32, 1), normal(1))],
        }
    return x, rows.astype(np.int32), factors.astype(np.float32), weights


def spelt_out(rows, factors):
    """Return the knots' factors as a dense matrix, and the categories' rows alone."""
    dense = np.zeros((ROWS, (RAMPS + 1) * NUMBERS), np.float32)
    np.put_along_axis(dense, rows[:, :-CATEGORIES], factors[:, :-CATEGORIES], 1)
    return dense, rows[:, -CATEGORIES:]


def torch_epoch(name, way):
    import torch
    import torch.nn.functional as F
    from torch.utils._pytree import tree_leaves, tree_map

    torch.set_num_threads(2)
    x, rows, factors, weights = problem(name)
    p = tree_map(lambda a: torch.tensor(a, requires_grad=True), weights)
    y = torch.tensor(normal(ROWS, 1))
    if way == "product":
        dense, rows = map(torch.tensor, spelt_out(rows, factors))
        look_up = lambda: dense @ p["table"][: dense.shape[1]] + F.embedding_bag(rows, p["table"], mode="sum")
    else:
        rows, factors = torch.tensor(rows), torch.tensor(factors)
        look_up = lambda: F.embedding_bag(rows, p["table"], mode="sum", per_sample_weights=factors)
    x = None if x is None else torch.tensor(x)
    optimizer = torch.optim.Rprop(tree_leaves(p))

    def epoch():
        optimizer.zero_grad()
        a = look_up() + (p["bias"] if x is None else torch.addmm(p["bias"], x, p["numbers"]))
        for w, b in p["layers"]:
            a = torch.addmm(b, a.tanh(), w)
        F.mse_loss(a, y).backward()
        optimizer.step()

    return epoch


def jax_epoch(name, way):
    import jax
    import jax.numpy as jnp
    import optax

    x, rows, factors, p = problem(name)
    dense = None
    if way == "product":
        dense, rows = spelt_out(rows, factors)
        factors = factors[:, -CATEGORIES:]
    data = jax.tree.map(jnp.asarray, (x, dense, rows.T.copy(), factors.T.copy(), normal(ROWS, 1)))
    optimizer = optax.rprop(0.01)

    def loss(p, x, dense, rows, factors, y):
        def add_column(sums, column):  # a gather of all columns at once needs gigabytes
            return sums + p["table"].at[column[0]].get(mode="promise_in_bounds") * column[1][:, None], None

        a = jnp.broadcast_to(p["bias"], (ROWS, UNITS)) if x is None else x @ p["numbers"] + p["bias"]
        if dense is not None:
            a += dense @ p["table"][: dense.shape[1]]
        a = jax.lax.scan(add_column, a, (rows, factors), unroll=way != "scan")[0]
        for w, b in p["layers"]:
            a = jnp.tanh(a) @ w + b
        return optax.squared_error(a, y).mean()

    @jax.jit
    def step(p, state, data):
        updates, state = optimizer.update(jax.grad(loss)(p, *data), state)
        return optax.apply_updates(p, updates), state

    carried = [p, optimizer.init(p)]

    def epoch():
        carried[:] = jax.block_until_ready(step(*carried, data))

    return epoch


def fastest(epoch):
    seconds = []
    for _ in range(4):  # the first one compiles
        begin = time.perf_counter()
        epoch()
        seconds.append(time.perf_counter() - begin)
    return min(seconds)


def ours(name):
    command = [sys.argv[1], "-test.run=^$", f"-test.bench=^BenchmarkLookups$/{name}", "-test.benchtime=10x"]
    report = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return min(map(float, re.findall(r"(\S+) s/epoch", report)))


short = False
for name in sys.argv[2:] or TARGETS:
    seconds = ours(name)
    print(f"{name}\trprop\t{seconds:.3g} s", flush=True)
    if name == "table":
        plain = ours("plain")
        over = ours("lookups") / plain
        print(f"{name}\t{over:.2f}x the time of 40 plain inputs with lookups alone; target at most {MOST_OVER_PLAIN}")
        print(f"{name}\t{seconds / plain:.2f}x with the numbers as plain inputs too, as the peers have them")
        short |= over > MOST_OVER_PLAIN
    ways = [(torch_epoch, "bag"), (jax_epoch, "scan"), (jax_epoch, "unrolled")]
    if name == "table":
        ways += [(torch_epoch, "product"), (jax_epoch, "product")]
    theirs = []
    for make, way in ways:
        theirs.append(fastest(make(name, way)))
        print(f"{name}\t{make.__name__.removesuffix('_epoch')} {way}\t{theirs[-1]:.3g} s", flush=True)
    print(f"{name}\t{min(theirs) / seconds:.2f}x as fast as the best peer; target {TARGETS[name]}")
    short |= min(theirs) / seconds < TARGETS[name]
sys.exit(short)
