//! The result of each joint step of a fit, in order.
//!
//! The rest of a fit follows from its data, its job and its secret. So a rerun goes through the same
//! code, and takes the steps that every party holds from here and not from its peers.

use std::collections::VecDeque;

use verfed_core::Result;
use verfed_data::forest::{GrownTree, Span, Tree};

/// The saved steps of a fit, and where new ones go. The default one replays nothing and saves nothing.
#[derive(Default)]
pub struct Journal {
    saved: VecDeque<Step>,
    save: Option<SaveStep>,
}

/// The result of one joint step, at one party.
pub enum Step {
    SealedPass(SealedPass),
    Pass(Pass),
    /// A pass from a checkpoint of format 1, whose fits started from zero.
    Format1Pass(Pass),
    Epoch(Epoch),
    /// A tree at the label party.
    GrownTree(GrownTree),
    /// A tree at a feature party.
    Tree(Tree),
    SealedTree(SealedTree),
}

/// One party's part of a sealed tree.
#[derive(Clone, Default)]
pub struct SealedTree {
    pub tree: Tree,
    /// The partner's splits, at the label party.
    pub partner_splits: Vec<Span>,
    /// The mean loss of the validation rows after it, at the label party if training stops early.
    pub validation_loss: Option<f64>,
}

/// A pass of the sealed protocol, with the state that the next one needs.
#[derive(Clone)]
pub struct SealedPass {
    pub pass: Pass,

    /// The bound that this party announced.
    pub bound: f64,
}

/// This party's weights after an epoch of SGD, and the epoch's loss.
#[derive(Clone)]
pub struct Epoch {
    pub weights: Vec<f64>,
    pub loss: f64,
}

/// One party's result of going over some rows.
#[derive(Clone)]
pub struct Pass {
    /// `Xᵀ·residuals` for its own columns.
    pub gradient: Vec<f64>,
    /// Its share of the summed loss.
    pub loss: f64,
}

impl Journal {
    /// Creates a journal that replays `saved`, and hands each later step to `save`.
    pub fn new(saved: Vec<Step>, save: impl FnMut(&Step) -> Result<()> + Send + Sync + 'static) -> Self {
        Self { saved: saved.into(), save: Some(Box::new(save)) }
    }

    /// Takes the next step's result, if every party holds it. Otherwise the step must be run and recorded.
    pub(crate) fn replay(&mut self) -> Option<Step> {
        self.saved.pop_front()
    }

    /// Takes the passes of format 1 that the saved steps begin with.
    pub(crate) fn take_format_1_passes(&mut self) -> Vec<Pass> {
        let mut passes = Vec::new();
        while let Some(Step::Format1Pass(pass)) = self.saved.front() {
            passes.push(pass.clone());
            self.saved.pop_front();
        }
        passes
    }

    /// Saves a step, if there is a checkpoint to save it in.
    pub fn record(&mut self, step: impl FnOnce() -> Option<Step>) -> Result<()> {
        let Some(save) = &mut self.save else { return Ok(()) };
        step().map_or(Ok(()), |step| save(&step))
    }
}

type SaveStep = Box<dyn FnMut(&Step) -> Result<()> + Send + Sync>;

/// A value that the journal can keep as a [`Step`].
pub(crate) trait StepResult: Sized {
    fn to_step(&self) -> Option<Step>;
    fn from_step(step: Step) -> Option<Self>;
}

macro_rules! step_results {
    ($($name:ident),*) => {$(
        impl StepResult for $name {
            fn to_step(&self) -> Option<Step> {
                Some(Step::$name(self.clone()))
            }

            fn from_step(step: Step) -> Option<Self> {
                if let Step::$name(result) = step { Some(result) } else { None }
            }
        }
    )*};
}
step_results!(SealedPass, Pass, Epoch, GrownTree, Tree, SealedTree);

/// A step that may find that the fit is over, which is not saved.
impl<T: StepResult> StepResult for Option<T> {
    fn to_step(&self) -> Option<Step> {
        self.as_ref()?.to_step()
    }

    fn from_step(step: Step) -> Option<Self> {
        T::from_step(step).map(Some)
    }
}
