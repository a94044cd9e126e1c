import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_wine, make_classification
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge, TweedieRegressor
from sklearn.model_selection import cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from verfed.sklearn import VerticalClassifier, VerticalRegressor
from xgboost import XGBClassifier, XGBRegressor


def test_probabilities_are_scikit_learns_on_the_pooled_table():
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    names = np.array(["malignant", "benign"])[y]
    parties = {"hospital": list(X.columns[:10]), "lab": list(X.columns[10:])}
    joint = pickle.loads(pickle.dumps(clone(VerticalClassifier(parties)).fit(X, names)))
    pooled = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10, max_iter=10_000)).fit(X, names)
    assert np.abs(joint.predict_proba(X) - pooled.predict_proba(X)).mean() < 0.002
    assert list(joint.classes_) == list(pooled.classes_)
    assert (joint.predict(X) == pooled.predict(X)).mean() > 0.995


def test_cross_validated_trees_are_as_good_as_xgboosts():
    X, y = make_classification(3000, 6, n_informative=4, flip_y=0.1, random_state=0)
    pooled = XGBClassifier(n_estimators=30, max_depth=4, max_bin=32, learning_rate=0.3, n_jobs=1)
    joint = VerticalClassifier(kind="boost")
    ours, theirs = (cross_val_score(model, X, y, cv=3, scoring="roc_auc").mean() for model in (joint, pooled))
    assert ours > theirs - 0.005


def test_trees_for_three_classes_and_other_columns_are_refused():
    X = np.random.default_rng(0).normal(size=(300, 4))
    with pytest.raises(ValueError, match="Only binary"):
        VerticalClassifier(kind="boost").fit(X, np.arange(300) % 3)
    with pytest.raises(ValueError, match="expecting 4 features"):
        VerticalClassifier().fit(X, X[:, 0] + X[:, 3] > 1).predict(X[:, :3])


def test_a_flag_that_few_rows_have_stays_in_the_model():
    X = np.random.default_rng(0).normal(size=(400, 4))
    X[:, 3] = np.arange(400) < 10
    y = (X[:, 0] + X[:, 2] + np.random.default_rng(1).logistic(size=400) > 1) | (X[:, 3] == 1)
    pooled = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10)).fit(X, y)
    assert np.abs(VerticalClassifier().fit(X, y).predict_proba(X) - pooled.predict_proba(X)).max() < 0.02


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [VerticalClassifier(), VerticalRegressor()], ids=repr)
def test_the_estimator_checks_pass(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert len(results) > 40
    assert [
        (result["check_name"], result["exception"]) for result in results if result["status"] == "failed"
    ] == []


def test_several_classes_are_scikit_learns_one_against_the_rest():
    X, y = load_wine(return_X_y=True)
    pooled = make_pipeline(StandardScaler(), OneVsRestClassifier(LogisticRegression(tol=1e-10))).fit(X, y)
    assert np.abs(VerticalClassifier().fit(X, y).predict_proba(X) - pooled.predict_proba(X)).mean() < 0.002


@pytest.mark.parametrize("kind", ["linear", "poisson", "tweedie"])
def test_a_weighted_regression_has_scikit_learns_penalty_and_xgboosts_trees(kind):
    random = np.random.default_rng(0)
    X, weights = StandardScaler().fit_transform(random.normal(size=(1500, 4))), random.uniform(0.1, 3, 1500)
    y = random.poisson(40 * np.exp(X @ [0.3, -0.2, 0.2, 0.4]))
    pooled, objective = {
        "linear": (Ridge(2 * weights.sum()), "reg:squarederror"),
        "poisson": (PoissonRegressor(alpha=2, tol=1e-8), "count:poisson"),
        "tweedie": (TweedieRegressor(alpha=2, power=1.5, tol=1e-8), "reg:tweedie"),
    }[kind]
    ours = VerticalRegressor(kind=kind, l2=2).fit(X, y, weights).predict(X)
    assert np.allclose(ours, pooled.fit(X, y, weights).predict(X), rtol=0.01)

    trees = XGBRegressor(objective=objective, n_estimators=30, max_depth=4, max_bin=32, n_jobs=1).fit(
        X, y, sample_weight=weights
    )
    assert (
        VerticalRegressor(kind="boost", objective=kind).fit(X, y, weights).score(X, y)
        > trees.score(X, y) - 0.01
    )
