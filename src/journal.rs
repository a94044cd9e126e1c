//! The result of each joint step of a fit, in order.
//!
//! The rest of a fit follows from its data, its job and its secret. So a rerun goes through the same
//! code, and takes the steps that every party holds from here and not from its peers.

use std::collections::VecDeque;

use crate::error::Result;
use crate::forest::{GrownTree, Tree};

/// The default one replays nothing and keeps nothing.
#[derive(Default)]
pub struct Journal {
    saved: VecDeque<Step>,
    keep: Option<Keep>,
}

type Keep = Box<dyn FnMut(&Step) -> Result<()> + Send + Sync>;

pub enum Step {
    /// With `Xᵀ(1/2 − y)`, and this party's announced bound.
    SealedPass {
        pass: Pass,
        constant: Option<Vec<f64>>,
        bound: f64,
    },
    Pass(Pass),
    Epoch {
        weights: Vec<f64>,
        loss: f64,
    },
    /// At the label party.
    GrownTree(GrownTree),
    /// At a feature party.
    Tree(Tree),
}

/// What going over some rows gives one party.
#[derive(Clone)]
pub struct Pass {
    /// `Xᵀ·residuals` for its own columns.
    pub gradient: Vec<f64>,
    /// Its share of the summed log loss.
    pub loss: f64,
}

impl Journal {
    /// Replays `saved`, and hands each later step to `keep`.
    pub fn new(saved: Vec<Step>, keep: impl FnMut(&Step) -> Result<()> + Send + Sync + 'static) -> Self {
        Self { saved: saved.into(), keep: Some(Box::new(keep)) }
    }

    /// The next step's result, if every party holds it. Otherwise the step must be run and recorded.
    pub fn replay(&mut self) -> Option<Step> {
        self.saved.pop_front()
    }

    pub fn record(&mut self, step: impl FnOnce() -> Step) -> Result<()> {
        self.keep.as_mut().map_or(Ok(()), |keep| keep(&step()))
    }
}
