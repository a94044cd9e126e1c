//! Seeded tables for a bank and a shop, and the model that pooling them would give.

use std::f64::consts::TAU;
use std::fmt::Display;

use rand::RngExt;
use verfed_crypto::Prg;

use crate::workspace::Workspace;

/// Draws whole columns.
pub struct Draws {
    rng: Prg,
    rows: usize,
}

pub type Columns<'a, T = f64> = &'a [(&'a str, &'a [T])];

impl Draws {
    pub fn new(rows: usize) -> Self {
        Self { rng: Prg::from_seed(&[7; 32]), rows }
    }

    pub fn uniform(&mut self) -> Vec<f64> {
        (0..self.rows).map(|_| self.rng.random()).collect()
    }

    pub fn normal(&mut self) -> Vec<f64> {
        let (radii, angles) = (self.uniform(), self.uniform());
        self.column(|row| (-2.0 * (1.0 - radii[row]).ln()).sqrt() * (TAU * angles[row]).cos())
    }

    /// Labels of 0 and 1, with this chance of a 1 in each row.
    pub fn labels(&mut self, chance: impl Fn(usize) -> f64) -> Vec<f64> {
        let draws = self.uniform();
        self.column(|row| f64::from(draws[row] < chance(row)))
    }

    pub fn column<T>(&self, value: impl Fn(usize) -> T) -> Vec<T> {
        (0..self.rows).map(value).collect()
    }
}

impl Workspace {
    /// A job without encryption, in which the bank's `y` is the label. Settings are dotted keys.
    pub fn with_tables<T: Display>(bank: Columns, shop: Columns<T>, settings: &str) -> Self {
        let workspace = Self::empty();
        workspace.write_table("bank.csv", bank);
        workspace.write_table("shop.csv", shop);
        workspace.set(settings);
        workspace
    }

    /// Writes that job again, with these settings. `bank.` and `shop.` lead to the private tables.
    pub fn set(&self, settings: &str) {
        let all = format!(
            "bank.data = 'bank.csv'\nbank.id = 'id'\nbank.label = 'y'\nshop.data = 'shop.csv'\nshop.id = 'id'\n{settings}"
        );
        let line = |line: &str| match line.split_once('.') {
            Some((party @ ("bank" | "shop"), rest)) => format!("parties.{party}.private.{rest}\n"),
            _ => format!("{line}\n"),
        };
        let start = "model.cipher = 'plain'\nparties.bank.role = 'label'\nparties.shop.role = 'features'\n";
        self.write("job.toml", &(start.to_owned() + &all.lines().map(line).collect::<String>()));
    }

    /// Its ids are the row numbers, and a NaN is an empty cell.
    pub fn write_table<T: Display>(&self, name: &str, columns: Columns<T>) {
        let header: String = columns.iter().map(|column| format!(",{}", column.0)).collect();
        let line = |row: usize| {
            let cells: String = columns.iter().map(|column| format!(",{}", column.1[row])).collect();
            format!("{row}{}\n", cells.replace("NaN", ""))
        };
        self.write(name, &format!("id{header}\n{}", (0..columns[0].1.len()).map(line).collect::<String>()));
    }

    /// Every row's probability under the model in `out/train`.
    pub fn predictions(&self) -> Vec<f64> {
        self.succeed("predict job.toml --simulate --model out/train");
        let scores = self.scores("out/predict/bank/scores.csv");
        (0..scores.len()).map(|row| scores[&row.to_string()]).collect()
    }
}

pub fn sigmoid(score: f64) -> f64 {
    1.0 / (1.0 + (-score).exp())
}

pub fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}
