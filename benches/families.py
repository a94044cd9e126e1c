"""Models for numbers, counts, costs, survival and classes, beside statsmodels, scikit-learn and XGBoost."""

import argparse
import json
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from deployment import BINARY, Deployment
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mean_tweedie_deviance
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRegressor

POWERS = {"linear": 0, "poisson": 1, "tweedie": 1.5}
OBJECTIVES = {"linear": "reg:squarederror", "poisson": "count:poisson", "tweedie": "reg:tweedie"}


@dataclass(frozen=True)
class Case:
    """A pooled table. `outcome` has the label as `y`, and any `weight`, `exposure` and `time`."""

    kind: str
    features: pd.DataFrame
    outcome: pd.DataFrame


def public_cases(folder: Path) -> dict[str, Case]:
    def case(kind: str, file: str, outcome: dict[str, str], *dropped: str) -> Case:
        table = pd.read_csv(folder / f"{file}.csv.gz").drop(columns=["id", *dropped])
        return Case(kind, table.drop(columns=list(outcome)), table[list(outcome)].rename(columns=outcome))

    return {
        "cps1988": case("linear", "cps1988", {"wage": "y"}),
        "nmes1988": case("poisson", "nmes1988", {"visits": "y"}),
        "medexp": case("tweedie", "medexp", {"med": "y"}),
        "gbsg": case("survival", "gbsg", {"status": "y", "rfstime": "time"}, "pid"),
        "nmes1988 health": case("one-vs-rest", "nmes1988", {"health": "y"}),
    }


def synthetic(kind: str, rows: int, width: int, shape: str = "normal") -> Case:
    """The first and the last column go to different parties. `cancelling` makes them differ by a hundredth."""
    random = np.random.default_rng(7)
    values = random.normal(size=(rows, width))
    score = values @ (0.8 / width**0.5 * random.normal(size=width))
    if shape == "skewed":
        values[:, [0, -1]] = np.exp(2 * values[:, [0, -1]])
    elif shape == "cancelling":
        values[:, -1] = values[:, 0] + values[:, -1] / 100
    exposure = random.uniform(0.1, 2, rows) if shape == "weighted" else np.ones(rows)
    claims, ends = random.poisson(0.3 * exposure * np.exp(score)), random.exponential(1.5, rows)
    times = random.weibull(1.3, rows) / np.exp(score / 1.3)
    outcomes: dict[str, dict[str, Any]] = {
        "logistic": {"y": (2 * score + random.logistic(size=rows) > 0).astype(int)},
        "linear": {"y": 5000 + 300 * (score + random.normal(size=rows))},
        "poisson": {"y": claims},
        "tweedie": {"y": random.gamma(claims + 1e-300, 800).round(2)},
        "survival": {"y": (times < ends).astype(int), "time": np.minimum(times, ends)},
        "one-vs-rest": {"y": np.digitize(2 * score + random.logistic(size=rows), [-1, 1])},
    }
    outcome = pd.DataFrame(outcomes[kind])
    if shape == "weighted":
        outcome["weight"] = random.integers(1, 5, rows)
        if kind in ("poisson", "tweedie"):
            outcome["exposure"] = exposure
    return Case(kind, pd.DataFrame(values).add_prefix("x"), outcome)


def deploy(folder: Path, case: Case, settings: str, parties: int = 2, simulate: bool = True) -> Deployment:
    """Deals the columns out in runs. The label party takes the first."""
    names = ["bank"] + [f"shop{number}" for number in range(1, parties)]
    roles = {}
    for name, columns in zip(names, np.array_split(np.array(case.features.columns), parties), strict=True):
        own = case.features[columns].join(case.outcome) if name == "bank" else case.features[columns]
        own.rename_axis("id").to_csv(folder / f"{name}.csv")
        keys = [f'{"label" if key == "y" else key} = "{key}"' for key in case.outcome if name == "bank"]
        private = "\n".join([f'data = "{name}.csv"', 'id = "id"', *keys])
        roles[name] = ("label" if name == "bank" else "features", private)
    return Deployment(folder, roles, "prepare.min_level = 0\n" + settings, simulate)


def encoded(features: pd.DataFrame) -> pd.DataFrame:
    """Each text column's commonest level is its reference."""
    commonest = [f"{name}={features[name].mode()[0]}" for name in features.select_dtypes(exclude="number")]
    return pd.get_dummies(features, prefix_sep="=").astype(float).drop(columns=commonest)


def pooled_fit(case: Case) -> pd.DataFrame:
    """statsmodels' effects and standard errors, with each row repeated by its weight."""
    rows = case.outcome.index.repeat(case.outcome.get("weight", 1))
    columns, outcome = encoded(case.features).loc[rows], case.outcome.loc[rows]
    if case.kind == "survival":
        fit = sm.PHReg(outcome.time.to_numpy(), columns.to_numpy(), outcome.y.to_numpy()).fit()
        return pd.DataFrame({"effect": fit.params, "std_error": fit.bse}, index=columns.columns)
    families = sm.families
    family = {
        "logistic": families.Binomial(),
        "linear": families.Gaussian(),
        "poisson": families.Poisson(),
        "tweedie": families.Tweedie(var_power=POWERS["tweedie"]),
    }[case.kind]
    fit = sm.GLM(outcome.y, sm.add_constant(columns), family, exposure=outcome.get("exposure")).fit(
        maxiter=500
    )
    return pd.DataFrame({"effect": fit.params, "std_error": fit.bse}).drop("const")


def against_pooled(case: Case, parties: int) -> dict[str, float]:
    settings = f'split.test = 0\nmodel = {{ kind = "{case.kind}", l2 = 0, standard_errors = true }}'
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        deployment = deploy(folder, case, settings, parties)
        result = {"passes": deployment.run("train")["bank"]["training"]["passes"]}
        ours = pd.concat(map(pd.read_csv, folder.glob("out/train/*/coefficients.csv"))).dropna(
            subset="effect"
        )
        if case.kind == "one-vs-rest":
            deployment.run("predict", "--model", "out/train")
            scores = pd.read_csv(folder / "out/predict/bank/scores.csv").filter(like="probability_")
            columns = StandardScaler().fit_transform(encoded(case.features))
            model = OneVsRestClassifier(LogisticRegression(C=1e9, solver="newton-cholesky", tol=1e-10))
            gaps = scores.to_numpy() - model.fit(columns, case.outcome.y).predict_proba(columns)
            return result | {"mean_gap_in_probability": np.abs(gaps).mean()}
    levels = ["" if pd.isna(level) else f"={level}" for level in ours.level]
    ours.index = ours.feature.str.partition(".")[2] + levels
    theirs = pooled_fit(case)
    return result | {
        "effect_gap_in_se": ((ours.effect - theirs.effect).abs() / theirs.std_error).max(skipna=False),
        "se_gap_percent": 100 * (ours.std_error / theirs.std_error - 1).abs().max(skipna=False),
    }


def against_xgboost(case: Case) -> dict[str, float]:
    """A small table is split in ten ways, since one split's deviance moves by several per cent with the bins."""
    ours, theirs = np.mean(
        [deviances(case, turn) for turn in range(10 if len(case.features) < 10_000 else 1)], axis=0
    )
    return {"deviance": ours, "xgboost": theirs, "percent_above": 100 * (ours / theirs - 1)}


def deviances(case: Case, turn: int) -> tuple[float, float]:
    test = pd.Series((case.features.index + turn) % 10 >= 7)
    with tempfile.TemporaryDirectory() as scratch:
        marked = replace(case, outcome=case.outcome.assign(test_column=test))
        settings = f'model = {{ kind = "boost", objective = "{case.kind}" }}'
        joint = deploy(Path(scratch), marked, settings).run("train")["bank"]["metrics"]["joint"]
    ours = joint["rmse"] ** 2 if case.kind == "linear" else joint["deviance"]

    columns, labels = pd.get_dummies(case.features).astype(float), case.outcome.y
    weights, exposure = (case.outcome.get(key, 1 + 0 * labels) for key in ("weight", "exposure"))
    mean = (weights * labels)[~test].sum() / (weights * exposure)[~test].sum()
    margin = mean * exposure if case.kind == "linear" else np.log(mean * exposure)
    model = XGBRegressor(objective=OBJECTIVES[case.kind], n_estimators=30, max_depth=4, max_bin=32, n_jobs=1)
    model.fit(columns[~test], labels[~test], sample_weight=weights[~test], base_margin=margin[~test])
    predictions = model.predict(columns[test], base_margin=margin[test])
    theirs = mean_tweedie_deviance(
        labels[test], predictions, sample_weight=weights[test], power=POWERS[case.kind]
    )
    return ours, theirs


def cost(kind: str, repeats: int) -> dict[str, float]:
    """The median CPU of the `train` stage on 30,000 × 23, without and with standard errors."""
    result = {}
    for name, errors in {"cpu_s": "false", "with_errors_s": "true"}.items():
        with tempfile.TemporaryDirectory() as scratch:
            settings = f'split.test = 0\nmodel = {{ kind = "{kind}", standard_errors = {errors} }}'
            deployment = deploy(Path(scratch), synthetic(kind, 30_000, 23), settings, simulate=False)
            runs = [deployment.run("train").values() for _ in range(repeats)]
        stages = [
            [stage for run in both for stage in run["stages"] if stage["name"] == "train"] for both in runs
        ]
        result[name] = float(np.median([sum(stage["cpu_seconds"] for stage in both) for both in stages]))
        result.setdefault("sent_mb", sum(stage["bytes_sent"] for stage in stages[0]) / 1e6)
        result.setdefault("passes", next(iter(runs[0]))["training"]["passes"])
    return result


def boundary(rows: int, columns: int, share: float, spread: float, seed: int) -> dict[str, Any]:
    """Audits labels that no column predicts, so that all that is found of them comes from the sums."""
    random = np.random.default_rng([seed, rows, columns])
    labels = random.permutation(np.arange(rows) < share * rows) * random.lognormal(0, spread, rows)
    features = pd.DataFrame(random.normal(size=(rows, 2 * columns))).add_prefix("x")
    with tempfile.TemporaryDirectory() as scratch:
        folder, bank = Path(scratch), features.columns[2:columns]
        deploy(
            folder,
            Case("linear", features, pd.DataFrame({"y": labels})),
            'split.test = 0\nmodel.kind = "linear"',
        )
        pd.read_csv(folder / "bank.csv").drop(columns=bank).to_csv(folder / "bank.csv", index=False)
        subprocess.run([BINARY, "audit", "job.toml"], cwd=folder, capture_output=True, check=True)
        found = (
            pd.read_csv(folder / "out/audit/bank/audit.csv").set_index("inference").found["labels-from-sums"]
        )
        warnings = json.loads((folder / "out/audit/bank/run.json").read_text())["warnings"]
    table = {"rows": rows, "columns": columns, "share": share, "spread": spread}
    return table | {"found": found, "refused": any("labels-from-sums" in warning for warning in warnings)}


def boundaries() -> None:
    sizes = [(rows, columns) for rows in (200, 1000, 5000) for columns in (3, 8, 20, 50)]
    labels = [(share, spread) for share in (0.01, 0.05, 0.2, 1) for spread in (0.3, 1, 2)]
    with ThreadPoolExecutor(2) as pool:
        grid = [(*size, *label, seed) for size in sizes for label in labels for seed in range(3)]
        draws = pd.DataFrame(pool.map(lambda draw: boundary(*draw), grid))
    for is_refused, found in draws.groupby("refused").found:
        print(
            f"{'refused' if is_refused else 'let through'}: {len(found)} draws; the share of the variance found is"
        )
        print(
            f"  {found.median():.3f} at the median, {found.quantile(0.95):.3f} at 95%, and {found.max():.3f} at most"
        )
        print(f"  over 0.1 in {(found > 0.1).sum()}, and over 0.5 in {(found > 0.5).sum()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["exact", "trees", "cost", "guard"])
    parser.add_argument("--tables", type=Path, help="holds the public tables")
    parser.add_argument("--parties", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    cases = public_cases(options.tables) if options.tables else {}
    kinds = ["logistic", "linear", "poisson", "tweedie", "survival"]
    if options.part == "guard":
        return boundaries()
    if options.part == "exact":
        shapes = ["skewed", "cancelling", "weighted"]
        cases |= {f"{kind}, {shape}": synthetic(kind, 5000, 8, shape) for kind in kinds for shape in shapes}
        results = {name: against_pooled(case, options.parties) for name, case in cases.items()}
    elif options.part == "trees":
        cases |= {f"{kind}, weighted": synthetic(kind, 20_000, 8, "weighted") for kind in POWERS}
        results = {name: against_xgboost(case) for name, case in cases.items() if case.kind in POWERS}
    else:
        results = {kind: cost(kind, options.repeats) for kind in [*kinds, "one-vs-rest"]}
        for result in results.values():
            result["logistic_fits"] = result["cpu_s"] / results["logistic"]["cpu_s"]
            result["errors_in_fits"] = result["with_errors_s"] / result["cpu_s"] - 1
    print(pd.DataFrame(results).T.round(4).to_string())


if __name__ == "__main__":
    main()
