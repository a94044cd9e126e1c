//! Adding sealed trees one after another, and keeping shares of every row's score.
//!
//! A checkpoint holds trees and no share. A resumed run adds its saved trees up again, under fresh transfers.

use verfed_core::{PartyId, Result, refuse};
use verfed_data::forest::{Forest, MAX_SEALED_VALUE, PartnerSplits, Tree};

use verfed_data::target::Target;
use verfed_net::Message;

use super::candidates::{self, Candidate};
use super::gradients::{RowSteps, Tables};
use super::grow::Grower;
use super::paths::{self, Routed};
use super::precision::Precision;
use crate::context::{Context, checkpointed};
use crate::cross_product::CrossProduct;
use crate::journal::SealedTree;
use crate::shares::{Pair, Shares, gather};
use crate::trees::gradients::Gradients;
use crate::trees::grow::TreeBuilder;
use crate::trees::sample::{SAMPLE_SEED, Sampler};
use crate::trees::task::{Task, TreeStatistics, own_part, shares};

const TREES_KEPT: Message<Option<usize>> = Message::new("trees kept");

const MIN_VALIDATION_ROWS: usize = 20;
/// The most rows times leaves that are added to the scores in one exchange, which bounds its memory.
const LEAF_ROWS_AT_ONCE: usize = 1 << 22;

/// Runs the label party's side.
pub fn label_party(
    context: &mut Context,
    task: Task,
    target: &Target,
    seed: &[u8; 32],
) -> Result<(Forest, TreeStatistics)> {
    let (settings, own) = (task.settings, candidates::list(task)?);
    context.link.broadcast(SAMPLE_SEED, seed)?;
    let mut booster = Booster::start(context, task, &own, seed)?;
    let base = booster.precision.rounded(booster.sampler.base_score(target, task.objective));
    let tables = Tables { target, base };
    let mut losses = booster.grow_local_trees(&tables)?;

    let kept = loop {
        let (kept, goes_on) = settings.progress(booster.trees.len(), &losses);
        if !goes_on {
            break kept;
        }
        let tree = checkpointed(&mut booster, |booster| {
            booster.context.link.broadcast(TREES_KEPT, &None)?;
            booster.grow(Some(&tables))
        })?;
        losses.extend(tree.validation_loss);
        booster.trees.push(tree);
    };
    booster.context.link.broadcast(TREES_KEPT, &Some(kept))?;

    let of_tree = |(number, tree): (usize, &SealedTree)| PartnerSplits {
        partner: booster.turn(number),
        splits: tree.partner_splits.clone(),
    };
    let partner_splits: Vec<_> = booster.trees[..kept].iter().enumerate().map(of_tree).collect();
    let splits_of = |place: usize| {
        partner_splits.iter().filter(|tree| tree.partner == place).map(|tree| tree.splits.len() as f64).sum()
    };
    let of_partners: Vec<_> = booster
        .partners
        .iter()
        .enumerate()
        .map(|(place, &partner)| (Some(partner), splits_of(place)))
        .collect();
    let (forest, statistics) = booster.finish(kept, base, partner_splits);
    let own = forest.trees.iter().map(|tree| tree.splits.len() as f64).sum();
    let gains = [(None, own)].into_iter().chain(of_partners).collect();
    Ok((forest, TreeStatistics { gains, validation_losses: losses, ..statistics }))
}

/// Runs a feature party's side.
pub fn feature_party(context: &mut Context, task: Task) -> Result<(Forest, TreeStatistics)> {
    let (settings, own, label) =
        (task.settings, candidates::list(task)?, context.link.roster().label_party());
    let seed = context.link.receive(label, SAMPLE_SEED)?;
    let mut booster = Booster::start(context, task, &own, &seed)?;
    booster.trees = vec![
        SealedTree { tree: Tree { leaves: 1, ..Tree::default() }, ..SealedTree::default() };
        settings.local_trees
    ];
    let mut kept = 0;
    while let Some(tree) =
        checkpointed(&mut booster, |booster| match booster.context.link.receive(label, TREES_KEPT)? {
            None if booster.trees.len() < settings.trees => booster.grow(None).map(Some),
            Some(count) if (1..=booster.trees.len()).contains(&count) => {
                kept = count;
                Ok(None)
            }
            _ => Err(booster.context.link.violation(label, "a number of trees that the job does not allow")),
        })?
    {
        booster.trees.push(tree);
    }
    Ok(booster.finish(kept, 0.0, Vec::new()))
}

/// One party's state between trees.
struct Booster<'a> {
    context: &'a mut Context,
    task: Task<'a>,
    precision: Precision,
    sampler: Sampler<'a>,
    product: CrossProduct,
    label: PartyId,
    partners: Vec<PartyId>,
    /// The state with each feature party, in their order. A feature party has only its own.
    growers: Vec<Option<Grower<'a>>>,
    trees: Vec<SealedTree>,
    /// This party's shares of every training row's score.
    scores: Shares,
    /// How many of the trees the scores hold.
    added: usize,
    /// The feature parties that have shares of the scores.
    holders: Vec<PartyId>,
}

impl<'a> Booster<'a> {
    fn start(
        context: &'a mut Context,
        task: Task<'a>,
        own: &'a [Candidate],
        seed: &[u8; 32],
    ) -> Result<Self> {
        let (precision, roster) = (Precision::new(task)?, context.link.roster());
        let sampler = Sampler::new(task.settings, task.rows, seed)?;
        if (1..MIN_VALIDATION_ROWS).contains(&sampler.validating.len()) {
            refuse!(
                "sealed trees need at least {MIN_VALIDATION_ROWS} validation rows, since the loss of fewer \
                 would show their scores; raise `validation`, or drop `early_stopping`"
            );
        }
        let mut booster = Self {
            sampler,
            product: CrossProduct::new(task.settings.cipher),
            label: roster.label_party(),
            partners: roster.feature_parties(),
            growers: Vec::new(),
            trees: Vec::new(),
            scores: Shares::zeros(task.rows, precision.score_bits),
            added: task.settings.local_trees,
            holders: Vec::new(),
            context,
            task,
            precision,
        };
        for partner in booster.partners.clone() {
            let grower = booster
                .peer(partner)
                .map(|peer| Grower::start(&mut Pair::new(booster.context, peer), task, precision, own));
            booster.growers.push(grower.transpose()?);
        }
        Ok(booster)
    }

    /// Returns the index in `partners` of the partner that a tree is grown with.
    fn turn(&self, number: usize) -> usize {
        number.saturating_sub(self.task.settings.local_trees) % self.partners.len()
    }

    /// Returns this partner at the label party, the label party at this partner, and `None` elsewhere.
    fn peer(&self, partner: PartyId) -> Option<PartyId> {
        let me = self.context.link.me();
        if me == self.label { Some(partner) } else { (me == partner).then_some(self.label) }
    }

    /// Grows the label party's own first trees in the clear, and takes their scores as its shares. Returns
    /// their validation losses.
    fn grow_local_trees(&mut self, &Tables { target, base }: &Tables) -> Result<Vec<f64>> {
        let objective = self.task.objective;
        let (task, mut scores, mut losses) = (self.task, vec![base; self.task.rows], Vec::new());
        for number in 0..task.settings.local_trees {
            let sample = self.sampler.draw(number);
            let mut grown = TreeBuilder::new(
                task,
                &sample,
                &Gradients::new(&scores, target, &sample.rows, objective),
                None,
            )
            .grow()?;
            for value in &mut grown.values {
                *value = self.precision.rounded(value.clamp(-MAX_SEALED_VALUE, MAX_SEALED_VALUE));
            }
            for (score, &leaf) in scores.iter_mut().zip(&grown.leaf_of) {
                *score += grown.values[usize::from(leaf)];
            }
            losses.extend(
                task.settings
                    .early_stopping
                    .map(|_| self.sampler.mean_loss(false, &scores, target, objective)),
            );
            self.trees.push(SealedTree { tree: own_part(task, grown), ..SealedTree::default() });
        }
        let words = scores.iter().map(|score| (score * self.precision.score_unit()) as i64 as u64);
        self.scores = Shares::new(words.collect(), self.precision.score_bits);
        Ok(losses)
    }

    /// Grows the next tree with the partner whose turn it is. The other partners get a tree without splits.
    fn grow(&mut self, tables: Option<&Tables>) -> Result<SealedTree> {
        let (settings, number, precision) = (self.task.settings, self.trees.len(), self.precision);
        let turn = self.turn(number);
        while self.added < number {
            self.add_to_scores(&self.trees[self.added].clone())?;
        }
        let partner = self.partners[turn];
        self.holders.retain(|&holder| holder != partner);
        let gathered = gather(self.context, self.scores.clone(), partner, &self.holders)?;
        self.scores = gathered.unwrap_or_else(|| Shares::zeros(self.task.rows, precision.score_bits));
        self.holders.clear();

        let mut tree = SealedTree {
            tree: Tree { leaves: 1 << settings.depth, ..Tree::default() },
            ..SealedTree::default()
        };
        let peer = self.peer(partner);
        if let Some((peer, grower)) = peer.zip(self.growers[turn].as_mut()) {
            let (pair, sample) = (&mut Pair::new(self.context, peer), self.sampler.draw(number));
            grower.sums.prepare(pair, (settings.trees - number).div_ceil(self.partners.len()))?;
            let root = RowSteps { pair, product: &mut self.product, task: self.task, precision, tables }
                .gradients(&self.scores, &sample.rows, number)?;
            tree = grower.grow(pair, &sample, root)?;
        }
        self.add_to_scores(&tree)?;
        if let Some(peer) = peer.filter(|_| settings.early_stopping.is_some()) {
            let steps = RowSteps {
                pair: &mut Pair::new(self.context, peer),
                product: &mut self.product,
                task: self.task,
                precision,
                tables,
            };
            tree.validation_loss = steps.mean_loss(&self.scores, &self.sampler.validating)?;
        }
        self.context.progress.advance((number + 1) as f64 / settings.trees as f64);
        Ok(tree)
    }

    /// Adds the first tree that the scores do not hold yet.
    fn add_to_scores(&mut self, SealedTree { tree, partner_splits, .. }: &SealedTree) -> Result<()> {
        let partner = self.partners[self.turn(self.added)];
        self.added += 1;
        if !self.holders.contains(&partner) {
            self.holders.push(partner);
        }
        let Some(peer) = self.peer(partner) else { return Ok(()) };
        let sides: Vec<_> =
            tree.splits.iter().map(|split| self.task.features[split.feature].sides(split)).collect();
        let format = (self.precision.score_unit(), self.precision.score_bits);
        let (rows, at_once, mut values) = (self.task.rows, LEAF_ROWS_AT_ONCE / tree.leaves, Vec::new());
        for start in (0..rows).step_by(at_once) {
            let range = start..rows.min(start + at_once);
            let sides: Vec<_> = sides.iter().map(|side| side.range(range.clone())).collect();
            let routed = Routed { tree, sides: &sides, partner_splits };
            values.push(paths::total(&mut Pair::new(self.context, peer), &[routed], range.len(), format)?);
        }
        self.scores = &self.scores + &Shares::concat(&values);
        Ok(())
    }

    /// Makes this party's part of the forest. Importance counts splits, since nobody knows a gain.
    fn finish(self, kept: usize, base: f64, partner_splits: Vec<PartnerSplits>) -> (Forest, TreeStatistics) {
        let trees: Vec<_> = self.trees.into_iter().take(kept).map(|grown| grown.tree).collect();
        let mut splits = vec![0.0; self.task.features.len()];
        for split in trees.iter().flat_map(|tree| &tree.splits) {
            splits[split.feature] += 1.0;
        }
        (
            Forest { sealed: Some(partner_splits), ..self.task.forest(base, trees) },
            TreeStatistics { importance: shares(splits), ..TreeStatistics::default() },
        )
    }
}

impl AsMut<Context> for Booster<'_> {
    fn as_mut(&mut self) -> &mut Context {
        self.context
    }
}
