"""Print a workloads file of random shapes, for compare.py.

usage: random_shapes.py SEED [COUNT]

Widths (1 to 1000) and rows (50 to 2,000,000) are log-uniform, with 1 to 6 layers. A shape
is drawn again if an epoch is over 20 GFLOP or the peers would store over 1e8 activations.
"""

import random
import sys

random.seed(int(sys.argv[1]))
left = int(sys.argv[2]) if len(sys.argv) > 2 else 20


def log_uniform(low, high):
    return round(low * (high / low) ** random.random())


print("name\tlayers\trows\toutput\tf32")
while left:
    sizes = [log_uniform(1, 1000) for _ in range(1 + random.randint(1, 6))]
    rows = log_uniform(50, 2_000_000)
    output = random.choice(["linear", "sigmoid", "softmax"][: 3 if sizes[-1] > 1 else 2])
    if 6 * rows * sum(n * m for n, m in zip(sizes, sizes[1:])) <= 2e10 and rows * sum(sizes) <= 1e8:
        layers = ",".join(map(str, sizes))
        print(f"{layers}x{rows}\t{layers}\t{rows}\t{output}\t1.3")
        left -= 1
