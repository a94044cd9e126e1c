import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from verfed.sklearn import VerticalClassifier
from xgboost import XGBClassifier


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


def test_three_classes_and_other_columns_are_refused():
    X = np.random.default_rng(0).normal(size=(300, 4))
    with pytest.raises(ValueError, match="Only binary"):
        VerticalClassifier().fit(X, np.arange(300) % 3)
    with pytest.raises(ValueError, match="expecting 4 features"):
        VerticalClassifier().fit(X, X[:, 0] + X[:, 3] > 1).predict(X[:, :3])


def test_a_flag_that_few_rows_have_stays_in_the_model():
    X = np.random.default_rng(0).normal(size=(400, 4))
    X[:, 3] = np.arange(400) < 10
    y = (X[:, 0] + X[:, 2] + np.random.default_rng(1).logistic(size=400) > 1) | (X[:, 3] == 1)
    pooled = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10)).fit(X, y)
    assert np.abs(VerticalClassifier().fit(X, y).predict_proba(X) - pooled.predict_proba(X)).max() < 0.02
