"""Writes the synthetic tables of the manual's examples. No row is a real person."""

from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parent


def lending(rows: int = 6000, applicants: int = 200) -> None:
    """A bank's loans, its new applicants, and a shop's customers. The shop knows nine in ten of them."""
    random, people = np.random.default_rng(3), rows + applicants
    age, income = random.integers(21, 70, people), random.lognormal(10.6, 0.4, people).round(-2).astype(int)
    debt, home = (
        random.beta(2, 5, people).round(2),
        random.choice(["rents", "owns", "other"], people, p=[0.5, 0.4, 0.1]),
    )
    years, orders = random.uniform(0, 12, people).round(1), random.negative_binomial(3, 0.2, people)
    spend, returns = random.lognormal(6, 0.7, people).round(2), random.beta(1.2, 8, people).round(2)
    late = random.poisson(0.5, people)
    score = -0.02 * (age - 40) - 0.8 * np.log(income / 40_000) + 2.5 * debt - 0.4 * (home == "owns")
    score += -0.1 * years - 0.02 * orders + 3 * returns + 0.6 * late - 2.4
    defaulted = np.where(score + random.logistic(size=people) > 0, "yes", "no")
    bank = pd.DataFrame({"age": age, "income": income, "debt_ratio": debt, "home": home})
    shop = pd.DataFrame(
        {"years": years, "orders": orders, "spend": spend, "return_share": returns, "late_payments": late}
    )
    bank.index = shop.index = pd.Index([f"c{person}" for person in range(people)], name="customer")
    bank.assign(defaulted=defaulted)[:rows].to_csv(FOLDER / "loans.csv")
    bank[rows:].to_csv(FOLDER / "applicants.csv")
    shop[np.arange(people) % 10 != 9].to_csv(FOLDER / "customers.csv")


def transactions(rows: int = 4500) -> None:
    """A year's applications, and a shop's purchases by three in four applicants, from 100 days before each."""
    random = np.random.default_rng(4)
    customer, thrift = np.array([f"c{person}" for person in range(rows)]), random.normal(size=rows)
    applied = np.datetime64("2025-01-01") + random.integers(0, 365, rows)
    age, income = random.integers(21, 70, rows), random.lognormal(10.6, 0.4, rows).round(-2).astype(int)
    own = -0.03 * (age - 40) - 1.2 * np.log(income / 40_000)
    old_score = (600 - 50 * own + random.normal(0, 25, rows)).astype(int)
    defaulted = (own - thrift - 1.4 + random.logistic(size=rows) > 0).astype(int)
    bank = {"customer": customer, "applied": applied, "income": income, "age": age, "old_score": old_score}
    pd.DataFrame(bank | {"defaulted": defaulted}).to_csv(FOLDER / "applications.csv", index=False)
    buyer = np.repeat(np.arange(rows), (1 + random.poisson(3, rows)) * (np.arange(rows) % 4 != 3))
    shop = {
        "customer": customer[buyer],
        "paid": applied[buyer] - random.integers(1, 100, len(buyer)),
        "amount": random.lognormal(3.5 - 0.4 * thrift[buyer], 0.5).round(2),
        "kind": np.where(thrift[buyer] + random.logistic(size=len(buyer)) > -1, "food", "games"),
    }
    pd.DataFrame(shop).sort_values("paid", kind="stable").to_csv(FOLDER / "purchases.csv", index=False)


def insurance(rows: int = 6000) -> None:
    random = np.random.default_rng(1)
    age, region = (
        random.integers(18, 80, rows),
        random.choice(["city", "town", "rural"], rows, p=[0.5, 0.3, 0.2]),
    )
    power, years = random.integers(4, 20, rows) * 10, random.uniform(0.2, 1, rows).round(2)
    mileage, night = random.lognormal(2.3, 0.5, rows).round(1), random.beta(2, 8, rows).round(2)
    braking = random.gamma(2, 1.5, rows).round(1)
    score = -0.015 * age - 0.3 * (region == "rural") + 0.003 * power + 0.03 * mileage + night + 0.12 * braking
    claims = random.poisson(0.2 * years * np.exp(score))
    cost = random.gamma(2 * claims, 900).round().astype(int)
    insurer = {"age": age, "region": region, "power": power, "years": years, "claims": claims, "cost": cost}
    write("insurer", "policy", insurer)
    write("telematics", "policy", {"mileage": mileage, "night_share": night, "braking": braking})


def survival(rows: int = 4000) -> None:
    random = np.random.default_rng(2)
    age, stage = random.integers(35, 85, rows), random.choice(["I", "II", "III"], rows, p=[0.45, 0.35, 0.2])
    treated, albumin = random.integers(0, 2, rows), random.normal(40, 4, rows).round(1)
    protein, sodium = random.lognormal(1.5, 0.8, rows).round(1), random.normal(139, 3, rows).round()
    score = 0.03 * (age - 60) + 0.5 * (stage == "II") + 1.0 * (stage == "III") - 0.4 * treated
    score += -0.08 * (albumin - 40) + 0.04 * protein
    death, end = 2500 * (random.exponential(1, rows) / np.exp(score)) ** 0.8, random.uniform(400, 2000, rows)
    days, died = np.minimum(death, end).round().astype(int), (death < end).astype(int)
    write("hospital", "patient", {"age": age, "stage": stage, "treated": treated, "days": days, "died": died})
    write("lab", "patient", {"albumin": albumin, "crp": protein, "sodium": sodium.astype(int)})


def write(name: str, key: str, columns: dict[str, object]) -> None:
    pd.DataFrame(columns).to_csv(FOLDER / f"{name}.csv", index_label=key)


if __name__ == "__main__":
    lending()
    transactions()
    insurance()
    survival()
