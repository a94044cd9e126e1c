//! Seeded tables for a bank and a shop, and the model that pooling them would give.

use std::f64::consts::TAU;
use std::fmt::Display;
use std::net::TcpListener;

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

    /// Gives that job encryption, keys and an address, for parties that run apart.
    pub fn deploy(&self) {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut lines = format!("parties.bank.address = '{address}'\n");
        for name in ["bank", "shop"] {
            let fingerprint = self.succeed(&format!("keygen {name}")).stdout;
            lines += &format!("parties.{name}.fingerprint = '{}'\n", fingerprint.trim());
            lines += &format!("parties.{name}.private.key = '{name}.key'\n");
        }
        self.edit("job.toml", "model.cipher = 'plain'\n", &lines);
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

/// Each row's probability from Newton's method on the z-scored columns, with scikit-learn's `C = 1`.
pub fn pooled(columns: &[&[f64]], labels: &[f64]) -> Vec<f64> {
    let z_scored = |column: &&[f64]| {
        let centre = mean(column.iter().copied());
        let scale = mean(column.iter().map(|value| (value - centre).powi(2))).sqrt();
        column.iter().map(|value| (value - centre) / scale).collect()
    };
    let x: Vec<Vec<_>> = columns.iter().map(z_scored).chain([vec![1.0; labels.len()]]).collect();
    let (width, rows) = (x.len(), 0..labels.len());
    let (mut weights, ridge) = (vec![0.0; width], |i: usize| f64::from(i < columns.len()));
    for _ in 0..50 {
        let p: Vec<_> =
            rows.clone().map(|row| sigmoid((0..width).map(|i| weights[i] * x[i][row]).sum())).collect();
        // The Hessian, with the gradient as one more column, is solved by Gauss–Jordan elimination.
        let entry = |i: usize, j: usize| match x.get(j) {
            Some(other) => {
                let sum: f64 = rows.clone().map(|row| x[i][row] * other[row] * p[row] * (1.0 - p[row])).sum();
                sum + ridge(i) * f64::from(i == j)
            }
            None => {
                rows.clone().map(|row| x[i][row] * (p[row] - labels[row])).sum::<f64>()
                    + ridge(i) * weights[i]
            }
        };
        let mut system: Vec<Vec<_>> =
            (0..width).map(|i| (0..=width).map(|j| entry(i, j)).collect()).collect();
        for i in 0..width {
            let pivot: Vec<_> = system[i].iter().map(|value| value / system[i][i]).collect();
            for equation in &mut system {
                let factor = equation[i];
                equation.iter_mut().zip(&pivot).for_each(|(value, pivot)| *value -= factor * pivot);
            }
            system[i] = pivot;
        }
        if system.iter().all(|equation| equation[width].abs() < 1e-9) {
            return p;
        }
        weights.iter_mut().zip(&system).for_each(|(weight, equation)| *weight -= equation[width]);
    }
    panic!("Newton's method did not converge");
}
