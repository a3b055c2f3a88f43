"""Fits scikit-learn's MLP at its defaults, on one thread, for bench/quality.

Reads a problem as JSON from stdin, and prints the mean test error and the mean
seconds of a fit. Inputs and regression targets are standardised, untimed.
"""

import json
import sys
import time
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits


def timed_fit(model, x, y):
    start = time.perf_counter()
    model.fit(x, y)
    return time.perf_counter() - start


def score(train, test, seed):
    inputs = StandardScaler().fit(train["X"])
    x, test_x = inputs.transform(train["X"]), inputs.transform(test["X"])
    if train["Labels"]:
        model = MLPClassifier(random_state=seed)
        seconds = timed_fit(model, x, np.array(train["Labels"]))
        return 100 * np.mean(model.predict(test_x) != test["Labels"]), seconds
    targets = StandardScaler().fit(train["Y"])
    model = MLPRegressor(random_state=seed)
    seconds = timed_fit(model, x, targets.transform(train["Y"]).ravel())
    predicted = targets.inverse_transform(model.predict(test_x).reshape(-1, 1))
    return np.sqrt(np.mean((predicted - test["Y"]) ** 2)), seconds


def main():
    warnings.simplefilter("ignore", ConvergenceWarning)
    problem = json.load(sys.stdin)
    with threadpool_limits(1):
        scores = [score(problem["Train"], problem["Test"], seed) for seed in range(problem["Seeds"])]
    error, seconds = np.mean(scores, axis=0)
    json.dump({"Error": error, "Seconds": seconds}, sys.stdout)


if __name__ == "__main__":
    main()
