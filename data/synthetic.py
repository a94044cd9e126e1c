"""Writes the synthetic tables of the manual's examples for insurance and survival. No row is a real person."""

from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parent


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
    insurance()
    survival()
