//! Growing one sealed tree, a level at a time, at the label party and one partner alike.
//!
//! A node is a pair of shared vectors over all rows: the gradients and curvatures of its own rows, and zero
//! for the others. A split's owner knows every row's side, so the left child is one product with its bits,
//! and the right one a subtraction. A node that no candidate gains on counts as the label party's, and sends
//! every row right. So every tree is full, and its messages depend only on who owns each split.

use verfed_core::{Error, Result};
use verfed_data::forest::{Span, Tree};

use super::best_split::NodeSums;
use super::candidates::{Candidate, Counts};
use super::leaves;
use super::precision::Precision;
use super::sums::Sums;
use crate::journal::SealedTree;
use crate::shares::{Binary, Bits, Pair, Shares};
use crate::trees::sample::Sample;
use crate::trees::task::Task;

/// The most entries whose circuits run together, which bounds the memory.
const ENTRIES_AT_ONCE: usize = 1 << 15;

/// A node's gradients and curvatures, or their sums.
type Node = [Shares; 2];

/// One party's state for growing trees with one peer.
pub(super) struct Grower<'a> {
    task: Task<'a>,
    precision: Precision,
    own: &'a [Candidate],
    /// The counts of the label party, and of the partner.
    counts: [Counts; 2],
    pub sums: Sums<'a>,
}

/// What a party learns of the best entry of one node.
#[derive(Clone, Copy)]
struct ChosenSplit {
    is_own: bool,
    /// The entry and its candidate, if this party owns the node and it is split.
    split: Option<(usize, usize)>,
}

impl<'a> Grower<'a> {
    pub fn start(
        pair: &mut Pair,
        task: Task<'a>,
        precision: Precision,
        own: &'a [Candidate],
    ) -> Result<Self> {
        let counts = Counts::exchange(&mut pair.context.link, pair.peer, task, own)?;
        let sums = Sums::new(task, precision, own, counts[usize::from(pair.is_first())].total());
        Ok(Self { task, precision, own, counts, sums })
    }

    /// Grows a tree from shares of every row's gradient and curvature.
    pub fn grow(&mut self, pair: &mut Pair, sample: &Sample, root: Node) -> Result<SealedTree> {
        let (depth, sampled) =
            (self.task.settings.depth, self.counts.each_ref().map(|counts| counts.sampled(sample)));
        let mut sums = self.sums_of(pair, &sampled, &[&root])?;
        let (mut nodes, mut grown) = (
            vec![root],
            SealedTree { tree: Tree { leaves: 1 << depth, ..Tree::default() }, ..SealedTree::default() },
        );
        let mut leaves = Vec::new();
        for level in 0..depth {
            let mut verdicts = Vec::new();
            for sums in sums.chunks((ENTRIES_AT_ONCE / sums[0][0].len()).max(1)) {
                let exact = NodeSums::exact(pair, self.precision, sums)?;
                let chosen = self.choose(pair, &sampled, &exact)?;
                if level + 1 == depth {
                    leaves.push(sums_of_leaves(pair, &exact, &chosen)?);
                }
                verdicts.extend(chosen);
            }
            self.record(&mut grown, &verdicts, pair.is_first());
            if level + 1 < depth {
                let lefts = self.left_children(pair, &nodes, &verdicts)?;
                sums = children(sums, self.sums_of(pair, &sampled, &Vec::from_iter(&lefts))?);
                // The last level's rows are not split any further.
                nodes = if level + 2 < depth { children(nodes, lefts) } else { Vec::new() };
            }
        }
        let leaves = [0, 1].map(|field| Shares::concat(leaves.iter().map(|part: &Node| &part[field])));
        grown.tree.values = leaves::values(pair, self.precision, self.task, leaves)?.unwrap_or_default();
        Ok(grown)
    }

    /// Computes each node's entries: its whole sums, and then those of the sampled candidates of both
    /// parties.
    fn sums_of(&mut self, pair: &mut Pair, sampled: &[Vec<usize>; 2], nodes: &[&Node]) -> Result<Vec<Node>> {
        let vectors: Vec<_> = nodes.iter().copied().flatten().collect();
        let after_first = sampled[1].iter().map(|candidate| self.counts[0].total() + candidate);
        let places: Vec<_> = sampled[0].iter().copied().chain(after_first).collect();
        let mut entries = self.sums.of(pair, &vectors)?.into_iter().zip(&vectors).map(|(sums, vector)| {
            let whole =
                Shares::new(vec![vector.sum()], vector.bits()).shifted_left(self.precision.guard_bits);
            Shares::concat([&whole, &sums.pick(&places)])
        });
        Ok(nodes.iter().map(|_| [(); 2].map(|()| entries.next().expect("a node has two vectors"))).collect())
    }

    /// Finds each node's best entry. Both parties learn who owns it, and the owner which it is.
    fn choose(
        &self,
        pair: &mut Pair,
        sampled: &[Vec<usize>; 2],
        sums: &NodeSums,
    ) -> Result<Vec<ChosenSplit>> {
        let (first_of_partner, entries) = (1 + sampled[0].len(), 1 + sampled[0].len() + sampled[1].len());
        let label = |index: usize| {
            ((index / sums.nodes) << 1 | usize::from(index / sums.nodes >= first_of_partner)) as u64
        };
        let labels =
            pair.public(&Vec::from_iter((0..entries * sums.nodes).map(label)), entries.ilog2() as usize + 2);
        let Binary(best) = sums.best(pair, self.precision, self.task.settings, &labels)?;
        let is_partners = pair.open_bits(&best[0])?;
        let is_peers = if pair.is_first() { is_partners } else { !&is_partners };
        let opened = Bits::values(&pair.open_each_to_one(&best[1..], &is_peers)?);

        let (own, first) = if pair.is_first() { (&sampled[0], 1) } else { (&sampled[1], first_of_partner) };
        let verdict = |(node, entry): (usize, u64)| match (is_peers.get(node), entry as usize) {
            (true, _) => Ok(ChosenSplit { is_own: false, split: None }),
            (false, 0) if pair.is_first() => Ok(ChosenSplit { is_own: true, split: None }),
            (false, entry) => match entry.checked_sub(first).and_then(|place| own.get(place)) {
                Some(&candidate) => Ok(ChosenSplit { is_own: true, split: Some((entry, candidate)) }),
                None => {
                    Err(Error::peer("another party's shares chose a split that this party does not have"))
                }
            },
        };
        opened.into_iter().enumerate().map(verdict).collect()
    }

    /// Adds one level's splits to this party's part of the tree.
    fn record(&self, grown: &mut SealedTree, verdicts: &[ChosenSplit], is_label_party: bool) {
        let width = grown.tree.leaves / verdicts.len();
        for (node, verdict) in verdicts.iter().enumerate() {
            let span: Span = [node * width, node * width + width / 2, (node + 1) * width];
            if let Some((_, candidate)) = verdict.split {
                let Candidate { column, left } = &self.own[candidate];
                grown.tree.splits.push(self.task.features[*column].split(*column, left, span));
            } else if !verdict.is_own && is_label_party {
                grown.partner_splits.push(span);
            }
        }
    }

    /// Multiplies each node's vectors by the sides that its owner knows.
    fn left_children(&self, pair: &mut Pair, nodes: &[Node], verdicts: &[ChosenSplit]) -> Result<Vec<Node>> {
        let side = |verdict: &ChosenSplit| match verdict.split {
            Some((_, candidate)) => Bits::looked_up(
                &self.task.features[self.own[candidate].column].codes,
                &self.own[candidate].left,
            ),
            None => Bits::zeros(self.task.rows),
        };
        let (sides, mut choices, mut offers) =
            (Vec::from_iter(verdicts.iter().map(side)), Vec::new(), Vec::new());
        for ((node, verdict), side) in nodes.iter().zip(verdicts).zip(&sides) {
            if verdict.is_own {
                choices.push((side, vec![self.precision.sum_bits; 2]));
            } else {
                offers.push(Vec::from_iter(node));
            }
        }
        let [mut received, mut sent] = pair.multiply_by_bits(&choices, &offers)?.map(Vec::into_iter);
        let left = |((node, verdict), side): ((&Node, &ChosenSplit), &Bits)| {
            node.each_ref().map(|vector| {
                let products = if verdict.is_own { &mut received } else { &mut sent };
                &products.next().expect("each vector has its product") + &vector.times_own(side)
            })
        };
        Ok(nodes.iter().zip(verdicts).zip(&sides).map(left).collect())
    }
}

/// Lists each parent's left child, and then what is left of the parent.
fn children(parents: Vec<Node>, lefts: Vec<Node>) -> Vec<Node> {
    let both = |(parent, left): (Node, Node)| {
        let right = [0, 1].map(|field| &parent[field] - &left[field]);
        [left, right]
    };
    parents.into_iter().zip(lefts).flat_map(both).collect()
}

/// Selects the sums of each node's two leaves, by the entry that its owner knows.
fn sums_of_leaves(pair: &mut Pair, sums: &NodeSums, verdicts: &[ChosenSplit]) -> Result<Node> {
    let is_chosen = |index: usize| {
        verdicts[index % sums.nodes].split.is_some_and(|(entry, _)| entry == index / sums.nodes)
    };
    let marks = Bits::from_bools(&Vec::from_iter((0..sums.gradients.len()).map(is_chosen)));
    let fields = [&sums.gradients, &sums.curvatures];
    let selected = pair.select_each(&fields.map(|field| (&marks, field)))?;
    Ok([0, 1].map(|field| {
        let leaves = |node: usize| {
            let left = selected[field].words()[node..]
                .iter()
                .step_by(sums.nodes)
                .fold(0u64, |sum, word| sum.wrapping_add(*word));
            [left, fields[field].words()[node].wrapping_sub(left)]
        };
        Shares::new((0..sums.nodes).flat_map(leaves).collect(), fields[field].bits())
    }))
}
