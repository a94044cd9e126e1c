"""Aggregates, metrics, intervals, cut-offs and effects, beside pandas, numpy and scikit-learn."""

import datetime

import numpy as np
import pandas as pd
import pytest
import verfed
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

pytestmark = pytest.mark.filterwarnings("ignore::verfed.VerfedWarning")


@pytest.fixture
def purchases():
    random, rows = np.random.default_rng(0), 30_000
    table = pd.DataFrame({"id": random.integers(0, 900, rows), "amount": random.gamma(2, 30, rows).round(2)})
    table["paid"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 366 * 24, rows), unit="h")
    table["kind"] = random.choice(["food", "fuel", "rare"], rows, p=[0.7, 0.2995, 0.0005])
    return table.assign(amount=table.amount.mask(random.random(rows) < 0.1), receipt=range(rows))


@pytest.fixture
def people():
    random, rows = np.random.default_rng(1), 6000
    table = pd.DataFrame(random.normal(size=(rows, 4)), columns=list("abcd")).assign(id=range(rows))
    table["region"] = random.choice(["east", "north", "west"], rows, p=[0.5, 0.3, 0.2])
    risk = table.a + table.b - table.c + (table.region == "west") + (table.id % 3 == 0) - 2
    table["old"] = (600 - 20 * (table.a + random.normal(size=rows))).round()
    return table.assign(y=(random.logistic(size=rows) < risk).astype(int), test=table.id % 10 >= 7)


def grouped(rows, keys):
    numbers = rows.groupby(keys).amount.agg(["size", "sum", "mean", "min", "max"])
    counts = rows.groupby([*keys, "kind"]).size().unstack(fill_value=0).add_prefix("kind.")
    return numbers.add_prefix("amount.").rename(columns={"amount.size": "count"}).join(counts)


def assert_aggregates(job, purchases, ids, expected):
    ours = verfed.align(job, {"bank": ids, "shop": purchases}).of("shop").table("aligned")
    ours = ours.drop(columns="pseudo_id").set_index(list(ids.columns)).astype(float).sort_index()
    assert sorted(ours.columns) == sorted(expected.columns)
    assert list(ours.index) == list(expected.index)
    np.testing.assert_allclose(ours[expected.columns], expected, rtol=1e-12)


def set_private(job, party, **settings):
    job["parties"][party]["private"].update(settings)


def delong(first, second, labels):
    wins = [np.sign(np.subtract.outer(s[labels == 1], s[labels == 0])) / 2 for s in (first, second)]
    gaps = wins[0] - wins[1]
    error = np.sqrt(sum(means.var(ddof=1) / len(means) for means in (gaps.mean(0), gaps.mean(1))))
    return {"auc": gaps.mean(), "low": gaps.mean() - 1.959964 * error, "high": gaps.mean() + 1.959964 * error}


def assert_metrics(found, labels, scores):
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(labels, scores))
    assert found["average_precision"] == pytest.approx(metrics.average_precision_score(labels, scores))


def assert_pair(found, rows):
    assert_metrics(found["joint"], rows.label, rows.probability)
    assert_metrics(found["alone"], rows.label, rows.alone)
    assert found["gain"] == pytest.approx(delong(*rows[["probability", "alone", "label"]].to_numpy().T))


@pytest.mark.parametrize("until", [None, datetime.date(2024, 6, 30)])
def test_a_window_gives_the_aggregates_of_groupby(job, purchases, until):
    set_private(job, "shop", duplicates="aggregate", window={"column": "paid", "days": 90, "until": until})
    age = (pd.Timestamp(until or "2024-12-31") - purchases.paid.dt.normalize()).dt.days
    expected = grouped(purchases[age.between(0, 89)], ["id"])
    assert_aggregates(job, purchases, pd.DataFrame({"id": range(900)}), expected)


@pytest.mark.parametrize("month", ["made", "own", "applied"])
def test_ids_with_a_date_get_the_window_before_it(job, purchases, month):
    ids = pd.DataFrame({"id": range(900), "month": [f"2024-{4 + id % 9:02}" for id in range(900)]})
    joined = purchases.merge(ids)
    age = (pd.to_datetime(joined.month) - joined.paid.dt.normalize()).dt.days
    own = purchases.assign(month=purchases.paid.dt.strftime("%Y-%m"))
    set_private(job, "bank", id=["id", "month"])
    set_private(
        job, "shop", id=["id", "month"], duplicates="aggregate", window={"column": "paid", "days": 60}
    )
    given = {"made": purchases, "own": own, "applied": joined}[month]
    assert_aggregates(job, given, ids, grouped(joined[age.between(1, 60)], ["id", "month"]))


@pytest.mark.parametrize("encode", ["standard", "woe"])
def test_metrics_and_cutoffs_follow_from_the_held_out_scores(job, people, encode):
    set_private(job, "bank", baseline="old", test_column="test")
    job |= {"score": {"fallback": "alone"}, "split": {"score_train": True}, "prepare": {"encode": encode}}
    shop = people.loc[people.id % 3 > 0, ["id", "b", "c", "d"]]
    result = verfed.train(job, {"bank": people[["id", "a", "region", "old", "y", "test"]], "shop": shop})
    scores, found = result.table("scores").astype({"id": int}).merge(people), result.record["metrics"]
    book = scores[scores.held_out]
    matched = book[book.model == "joint"]
    assert len(book) == people.test.sum() and (scores.label == scores.y).all()
    assert ((scores.model == "alone") == (scores.id % 3 == 0)).all()
    for figures, rows in [
        (found, matched),
        (found["whole_book"], book),
        (found["train"], scores[~scores.held_out]),
    ]:
        assert_pair(figures, rows)
    assert_metrics(found["baseline"], matched.label, -matched.old)
    expected = delong(matched.probability.to_numpy(), -matched.old.to_numpy(), matched.label.to_numpy())
    assert found["baseline"]["gain"] == pytest.approx(expected)

    cutoffs = result.table("cutoffs")
    assert set(cutoffs.model) == {
        "joint",
        "alone",
        "baseline",
        "whole_book",
        "whole_book_alone",
        "whole_book_baseline",
    }
    joint = ("points", -1) if encode == "woe" else ("probability", 1)
    for model, rows, (column, sign) in [
        ("joint", matched, joint),
        ("whole_book", book, joint),
        ("baseline", matched, ("old", -1)),
    ]:
        risks, lines = sign * rows[column], cutoffs[cutoffs.model == model]
        steps = np.array([1, 5, 10, 20, *range(50, 1000, 50)])
        at_steps = np.sort(risks)[::-1][-(-steps * len(rows) // 1000) - 1]
        assert list(sign * lines.cutoff) == list(dict.fromkeys(at_steps))
        for line in lines.itertuples():
            declined = risks >= sign * line.cutoff
            expected = [1 - declined.mean(), rows.label[~declined].mean(), rows.label[declined].mean()]
            assert [line.approved_share, line.approved_rate, line.declined_rate] == pytest.approx(expected)


def test_effects_reasons_and_the_fallback_are_those_of_scikit_learn(job, people):
    people["a"] = (40_000 + 5000 * people.a).mask(people.id % 7 == 0)
    set_private(job, "bank", test_column="test", fill={"a": 30_000}, reference={"region": "North"})
    set_private(job, "shop", share_names=True, share_bins=True, share_coefficients=True, score_step=0)
    job |= {
        "score": {"fallback": "alone"},
        "model": {"cipher": "plain", "l2": 0},
        "select": {"drop": ["shop.d"]},
    }
    known = people.id % 3 > 0
    data = {
        "bank": people[["id", "a", "region", "y", "test"]],
        "shop": people.loc[known, ["id", "b", "c", "d"]],
    }
    result = verfed.train(job, data)
    own = pd.DataFrame(
        {
            "a": people.a.fillna(30_000) / 1000,
            "east": people.region == "east",
            "west": people.region == "west",
        }
    )
    pooled, train = own.join(people[["b", "c"]]).astype(float), known & ~people.test
    weights = LogisticRegression(C=1e12, tol=1e-10).fit(pooled[train], people.y[train]).coef_[0]
    effects = result.table("coefficients").dropna(subset="effect")
    assert list(effects.feature) == ["bank.a", *["bank.region"] * 3, "shop.b", "shop.c"]
    expected = [weights[0] / 1000, weights[1], 0, *weights[2:]]
    assert list(effects.effect) == pytest.approx(expected, rel=0.02)

    scores = verfed.predict(job, data, model=result).table("scores")
    alone = LogisticRegression(C=1e12, tol=1e-10).fit(
        own.assign(known=known)[~people.test], people.y[~people.test]
    )
    expected = alone.predict_proba(own.assign(known=False)[~known])[:, 1]
    np.testing.assert_allclose(scores.probability[~known], expected, atol=0.002)
    costs = (pooled - pooled[train].mean()) * weights
    costs = pd.DataFrame(
        {"bank.a": costs.a, "bank.region": costs.east + costs.west, "shop.b": costs.b, "shop.c": costs.c}
    )
    ranked = np.sort(costs.assign(none=0), axis=1)
    clear = known & (ranked[:, -1] - ranked[:, -2] > 0.05) & (ranked[:, -1] > 0)
    assert clear.sum() > 3000 and (scores.reason_1 == costs.idxmax(axis=1))[clear].all()


def test_two_models_and_each_partner_are_compared_on_the_same_rows(job, people):
    set_private(job, "bank", test_column="test")
    data = {"bank": people[["id", "a", "y", "test"]], "shop": people[["id", "b", "region"]]}
    first = verfed.train(job, data)
    second = verfed.train(job | {"select": {"drop": ["shop.region"]}}, data)
    held_out = [model.table("scores") for model in (first, second)]
    found = verfed.evaluate(job, data, model=first, other=second).record["metrics"]["other"]
    scores = [table.probability.to_numpy() for table in held_out]
    assert found["gain"] == pytest.approx(delong(*scores, held_out[0].label.to_numpy()))

    job["parties"]["telco"] = {"role": "features", "private": {"id": "id"}}
    three = verfed.train(job | {"score": {"partner_worth": True}}, data | {"telco": people[["id", "c", "d"]]})
    worth = {partner["party"]: partner for partner in three.record["partners"]}
    assert worth["telco"]["auc_without"] == pytest.approx(first.record["metrics"]["joint"]["auc"], abs=5e-4)
    assert all(partner["gain"]["low"] > 0 for partner in worth.values()) and len(worth) == 2
