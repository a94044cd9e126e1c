//! A categorical column: one z-scored indicator for each level, with the rare levels pooled.
//!
//! A sum over an indicator speaks about its few rows, so none may be rarer than `min_level`.

use super::{Scaling, Unusable};
use crate::bins::ranked_levels;

#[derive(Clone)]
pub struct OneHot {
    /// The levels that have an indicator, commonest first. The empty one is the missing value.
    pub levels: Vec<Level>,
    /// The indicator of every other level, new ones too. Without it they join the commonest.
    pub other: Option<Scaling>,
}

#[derive(Clone)]
pub struct Level {
    pub name: String,
    pub scaling: Scaling,
}

impl OneHot {
    pub fn fit(names: &[String], codes: &[u32], train: &[usize], min_level: f64) -> Result<Self, Unusable> {
        let mut ranked = ranked_levels(names, codes, train);
        let present: usize = ranked.iter().filter(|level| !level.1.is_empty()).map(|level| level.0).sum();
        match ranked.len() {
            1 => return Err(Unusable::Constant),
            distinct if distinct > 20 && 2 * distinct > present => return Err(Unusable::Unique),
            _ => {}
        }

        let common = |count: usize| count > 0 && count as f64 >= min_level * train.len() as f64;
        let pooled: usize = ranked.iter().map(|level| level.0).filter(|&count| !common(count)).sum();
        ranked.retain(|level| common(level.0));
        if ranked.len() + usize::from(common(pooled)) < 2 {
            return Err(Unusable::Rare);
        }
        if !common(pooled) {
            ranked[0].0 += pooled;
        }
        let scaling = |count: usize| {
            let share = count as f64 / train.len() as f64;
            Scaling { centre: share, scale: (share * (1.0 - share)).sqrt() }
        };
        Ok(Self {
            levels: ranked
                .iter()
                .map(|&(count, name)| Level { name: name.clone(), scaling: scaling(count) })
                .collect(),
            other: common(pooled).then(|| scaling(pooled)),
        })
    }

    pub fn columns(&self) -> impl Iterator<Item = (String, Scaling)> {
        let shown =
            |level: &Level| if level.name.is_empty() { "(missing)".into() } else { level.name.clone() };
        let named = self.levels.iter().map(move |level| (shown(level), level.scaling));
        named.chain(self.other.map(|scaling| ("(other)".into(), scaling)))
    }

    /// The value of indicator `index` for each of these levels.
    pub fn encode(&self, names: &[String], index: usize) -> Vec<f64> {
        let fallback = if self.other.is_some() { self.levels.len() } else { 0 };
        let scaling = self.levels.get(index).map(|level| level.scaling).or(self.other);
        let Scaling { centre, scale } = scaling.expect("the index is one of its columns");
        let known = |name: &String| self.levels.iter().any(|level| level.name == *name);
        let set = |name: &String| {
            self.levels.get(index).is_some_and(|level| level.name == *name)
                || index == fallback && !known(name)
        };
        names.iter().map(|name| (f64::from(set(name)) - centre) / scale).collect()
    }

    pub fn is_sound(&self) -> bool {
        !self.levels.is_empty()
    }
}
