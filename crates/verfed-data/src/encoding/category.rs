//! A categorical column: one z-scored indicator for each level, with the rare levels pooled.
//!
//! A sum over a rare level's indicator would reveal something of its few rows, so no indicator may be rare.

use super::{Scaling, Unusable};
use crate::bins::{LevelLimit, ranked_levels};

/// The one-hot encoding of a categorical column.
#[derive(Clone)]
pub struct OneHot {
    /// The levels that have an indicator, commonest first. The empty one is the missing value.
    pub levels: Vec<Level>,
    pub others: Others,
    /// Whether the commonest level is the reference, and has no column.
    pub has_reference: bool,
}

/// A level that has its own indicator.
#[derive(Clone)]
pub struct Level {
    pub name: String,
    pub scaling: Scaling,
}

/// The treatment of rare levels, and of new ones.
#[derive(Clone, Copy)]
pub enum Others {
    /// They share an indicator.
    Pooled(Scaling),
    /// They are too few for one, and count as the column's average.
    Average,
    /// They are too few for one, and count as the commonest level. Only a model of format 1 has this.
    Commonest,
}

impl Level {
    /// Returns its name, or one for the missing value.
    pub fn shown(&self) -> String {
        if self.name.is_empty() { "(missing)".into() } else { self.name.clone() }
    }
}

impl OneHot {
    /// Chooses the levels that get an indicator, and scales each by its share of the training rows.
    pub fn fit(
        names: &[String],
        codes: &[u32],
        train: &[usize],
        limit: LevelLimit,
    ) -> Result<Self, Unusable> {
        let mut ranked = ranked_levels(names, codes, train);
        let present: usize = ranked.iter().filter(|level| !level.1.is_empty()).map(|level| level.0).sum();
        match ranked.len() {
            1 => return Err(Unusable::Constant),
            distinct if distinct > 20 && 2 * distinct > present => return Err(Unusable::Unique),
            _ => {}
        }

        ranked.retain(|level| level.0 >= limit.rows);
        ranked.truncate(limit.levels);
        let listed: usize = ranked.iter().map(|level| level.0).sum();
        let pooled = Some(train.len() - listed).filter(|&rows| rows >= limit.rows);
        if ranked.len() + usize::from(pooled.is_some()) < 2 {
            return Err(Unusable::Rare);
        }
        // Rows that count as the average are zero in every column, and add nothing to its norm.
        let known = (listed + pooled.unwrap_or(0)) as f64;
        let scaling = |count: usize| {
            let share = count as f64 / known;
            Scaling { centre: share, scale: (share * (1.0 - share) * (known / train.len() as f64)).sqrt() }
        };
        Ok(Self {
            levels: ranked
                .iter()
                .map(|&(count, name)| Level { name: name.clone(), scaling: scaling(count) })
                .collect(),
            others: pooled.map_or(Others::Average, |rows| Others::Pooled(scaling(rows))),
            has_reference: false,
        })
    }

    /// Lists the name and the scaling of each of its columns in the matrix.
    pub fn columns(&self) -> impl Iterator<Item = (String, Scaling)> {
        let named = self.levels.iter().map(|level| (level.shown(), level.scaling));
        named.chain(self.pool().map(|scaling| ("(other)".into(), scaling))).skip(self.has_reference.into())
    }

    /// Returns the value of one of its columns for each of these levels.
    pub fn encode(&self, names: &[String], column: usize) -> Vec<f64> {
        let index = column + usize::from(self.has_reference);
        let scaling = self.levels.get(index).map(|level| level.scaling).or(self.pool());
        let Scaling { centre, scale } = scaling.expect("the index is one of its columns");
        let others = match self.others {
            Others::Pooled(_) => Some(self.levels.len()),
            Others::Average => None,
            Others::Commonest => Some(0),
        };
        let value = |name: &String| {
            let level = self.levels.iter().position(|level| level.name == *name).or(others);
            level.map_or(0.0, |level| (f64::from(level == index) - centre) / scale)
        };
        names.iter().map(value).collect()
    }

    /// Checks that a stored encoding has a level.
    pub fn is_sound(&self) -> bool {
        !self.levels.is_empty()
    }

    /// Returns the scaling of the indicator that the rare levels share, if there is one.
    pub fn pool(&self) -> Option<Scaling> {
        if let Others::Pooled(scaling) = self.others { Some(scaling) } else { None }
    }
}
