"""Time the default model's predictions beside CatBoost's and LightGBM's, at their defaults.

usage: predict_tables.py RPROP TIMER TABLES CACHE [--train-only] [NAME ...]

RPROP is the command, and TIMER is built from ./predicttable. TABLES holds NAME.csv.gz, each
with a column "target". Every fourth row is held out. Models are trained once, and kept in
CACHE; delete NAME.rprop there after a change to Fit.

A batch is the held-out rows, repeated to 10,000, on all cores. A record is one such row, on
one core. No side's time includes parsing: rprop gets numbers and category codes, CatBoost a
Pool, and LightGBM an array. LightGBM's records go through its C API for single rows.
CatBoost's wheel has no such API, so its record time includes a Python call; "floor" is its
time for a row of a batch on one core, which no binding for single records is likely to beat.
Times are microseconds a row, the best of several runs.
"""

import argparse
import ctypes
import json
import subprocess
import time
from pathlib import Path
from statistics import geometric_mean

import catboost
import lightgbm
import numpy as np
import pandas as pd

BATCH, RECORDS, RUNS = 10_000, 100, 3


def is_text(column):
    return not pd.api.types.is_numeric_dtype(column)


def for_trees(table):
    """Dates become a trend and calendar parts, and other text becomes category codes."""
    x, categories = {}, []
    for _, column in table.drop(columns="target").items():
        if not is_text(column):
            parts = [column]
        elif column.str.match(r"\d{4}-\d\d-\d\d").all():
            date = pd.to_datetime(column, utc=True).dt
            parts = [date.year + date.dayofyear / 366, date.weekday, date.dayofyear]
        else:
            categories.append(len(x))
            parts = [pd.factorize(column, use_na_sentinel=False)[0]]
        for part in parts:
            x[f"x{len(x)}"] = part
    return pd.DataFrame(x), categories


class Case:
    def __init__(self, name, args):
        self.args, self.path = args, lambda suffix: str(args.cache / f"{name}.{suffix}")
        self.table = pd.read_csv(args.tables / f"{name}.csv.gz")
        self.held = np.arange(len(self.table)) % 4 == 3
        self.batch = np.resize(np.flatnonzero(self.held), BATCH)
        self.x, self.categories = for_trees(self.table)
        self.classes = is_text(self.table.target)

    def train(self):
        x, y = self.x[~self.held], self.table.target[~self.held]
        if not Path(self.path("catboost")).exists():
            kind = catboost.CatBoostClassifier if self.classes else catboost.CatBoostRegressor
            kind(cat_features=self.categories, verbose=False, allow_writing_files=False).fit(x, y).save_model(self.path("catboost"))
        if not Path(self.path("lightgbm")).exists():
            kind = lightgbm.LGBMClassifier if self.classes else lightgbm.LGBMRegressor
            kind(verbose=-1).fit(x, y, categorical_feature=self.categories).booster_.save_model(self.path("lightgbm"))
        if not Path(self.path("rprop")).exists():
            self.table[~self.held].to_csv(self.path("train.csv"), index=False)
            self.table.iloc[self.batch].to_csv(self.path("batch.csv"), index=False)
            task = "classification" if self.classes else "regression"
            command = [self.args.rprop, "train", self.path("train.csv"), "--target", "target", "--task", task, "--quiet"]
            subprocess.run([*command, "-o", self.path("rprop")], check=True, stdout=subprocess.DEVNULL)

    def time_rprop(self):
        times = json.loads(subprocess.check_output([self.args.timer, self.path("rprop"), self.path("batch.csv")]))
        return {"rprop_batch": times["batch"], "rprop_record": times["record"]}

    def time_catboost(self):
        model, x = catboost.CatBoost().load_model(self.path("catboost")), self.x.iloc[self.batch]
        kind = "Probability" if self.classes else "RawFormulaVal"
        pool, records = catboost.Pool(x, cat_features=self.categories), x[:RECORDS].astype(object).values.tolist()
        return {
            "catboost_batch": best(BATCH, lambda: model.predict(pool, kind)),
            "catboost_record": best(RECORDS, lambda: [model.predict(record, kind, thread_count=1) for record in records]),
            "catboost_floor": best(BATCH, lambda: model.predict(pool, kind, thread_count=1)),
        }

    def time_lightgbm(self):
        model = lightgbm.Booster(model_file=self.path("lightgbm"))
        x = np.ascontiguousarray(self.x.iloc[self.batch], np.float64)
        api, config, length = lightgbm.basic._LIB, ctypes.c_void_p(), ctypes.c_int64()
        normal, all_trees, float64 = 0, -1, 1
        assert not api.LGBM_BoosterPredictForMatSingleRowFastInit(
            model._handle, normal, 0, all_trees, float64, x.shape[1], b"num_threads=1", ctypes.byref(config))
        out = (ctypes.c_double * model.num_model_per_iteration())()
        calls = [(config, ctypes.c_void_p(row.ctypes.data), ctypes.byref(length), out) for row in x[:RECORDS]]
        predict = api.LGBM_BoosterPredictForMatSingleRowFast
        record = best(RECORDS, lambda: [predict(*call) for call in calls])
        assert np.allclose(out, model.predict(x[RECORDS - 1 : RECORDS])[0])
        return {"lightgbm_batch": best(BATCH, lambda: model.predict(x)), "lightgbm_record": record}


def best(rows, run):
    seconds = []
    for _ in range(RUNS):
        begin = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - begin)
    return 1e6 * min(seconds) / rows


def main():
    parser = argparse.ArgumentParser()
    for argument in "rprop", "timer", "tables", "cache":
        parser.add_argument(argument, type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--train-only", action="store_true")
    args = parser.parse_intermixed_args()
    args.cache.mkdir(parents=True, exist_ok=True)

    rows = []
    for name in args.names or sorted(p.name.removesuffix(".csv.gz") for p in args.tables.glob("*.csv.gz")):
        case = Case(name, args)
        case.train()
        if args.train_only:
            continue
        time.sleep(0.5)  # LightGBM's threads spin for a while after its last call
        rows.append(case.time_rprop() | case.time_catboost() | case.time_lightgbm())
        if len(rows) == 1:
            print("table", *rows[0], sep="\t")
        print(name, *(f"{v:.3g}" for v in rows[-1].values()), sep="\t", flush=True)
    for peer in [column for column in rows[0] if not column.startswith("rprop")] if rows else []:
        ratios = [row[peer] / row["rprop_batch" if peer.endswith("batch") else "rprop_record"] for row in rows]
        print(f"{peer} over rprop: {geometric_mean(ratios):.2f}; rprop is faster on {sum(r > 1 for r in ratios)} of {len(rows)}")


if __name__ == "__main__":
    main()
