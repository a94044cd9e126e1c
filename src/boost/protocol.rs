//! The messages that grow a forest.
//!
//! ```text
//! once         label → features   sample seed     from which all draw the same rows and columns
//!              features → label   layouts         how many slots each column has, and which are in order
//! each level   label → features   step, nodes     each row's node
//!              label ⇄ features   cross product   the label party learns the histograms of the root,
//!                                                 or of the smaller of each two children
//!              label → features   splits          for each node that this partner splits, which slots go left
//!              features → label   sides           which rows of those nodes do
//! each tree    label → features   step            the leaves under each of those splits
//! at the end   label → features   step            how many trees stay, and its columns' shares of its gain
//! ```
//!
//! Leaves are no level, so a partner does not see how others' splits in the last one divide the rows.

use serde::{Deserialize, Serialize};

use super::axis::Layout;
use super::gradients::SUM_BOUND;
use super::sample::{Sample, Sampler};
use super::split::total;
use super::view::{Histogram, Sides, View};
use super::{Growth, Task};
use crate::bins::MAX_BINS;
use crate::context::Context;
use crate::cross::{Columns, Cross, Factor, Kept, Shape, Side};
use crate::error::{Result, refuse};
use crate::forest::{self, ColumnId, Forest, GrownTree, Span, Tree};
use crate::job::{ModelSettings, PartyId};
use crate::journal;
use crate::link::{Array, Message};

const SAMPLE_SEED: Message<[u8; 32]> = Message::new("sample seed");
const LAYOUTS: Message<Vec<Layout>> = Message::large("layouts");
const STEP: Message<Step> = Message::large("step");
const NODES: Array<u16> = Array::new("nodes");
const SPLITS: Message<Vec<Option<Order>>> = Message::large("splits");
const SIDES: Array<u8> = Array::new("sides");

/// The node of a row that has reached its leaf.
pub(super) const CLOSED: u16 = u16::MAX;
/// For the histograms of one partner in the deepest level.
const MAX_LEVEL_BYTES: usize = 1 << 30;
/// Importance is told no finer than this, since it comes from the labels.
const IMPORTANCE_STEPS: f64 = 200.0;

#[derive(Deserialize, Serialize)]
enum Step {
    Level { nodes: usize },
    Tree { leaves: usize, spans: Vec<Span> },
    Forest { trees: usize, importance: Vec<u8> },
}

#[derive(Deserialize, Serialize)]
pub(super) struct Order {
    pub column: usize,
    pub left: Vec<bool>,
}

/// The label party's side.
pub(super) struct Partners<'a> {
    context: &'a mut Context,
    cross: Cross,
    layouts: Vec<(PartyId, Vec<Layout>)>,
    trees: usize,
    watched: bool,
    pub view: View,
}

/// The bytes of one tree with a partner that has `width` columns, if each split is even.
pub fn traffic(settings: &ModelSettings, rows: usize, width: usize) -> Result<u64> {
    let cross = Cross::of(settings);
    let root = cross.traffic(&shape(rows, width.max(1) * settings.bins))?;
    (1..settings.depth).try_fold(root, |bytes, level| {
        Ok(bytes + (cross.traffic_again(&shape(rows >> level, width.max(1) * settings.bins))? << (level - 1)))
    })
}

/// The nodes of a level whose histograms are taken: the root, or the smaller of each two children.
pub(super) fn measured(members: &[Vec<u32>]) -> impl Iterator<Item = usize> {
    let smaller = |(pair, nodes): (usize, &[Vec<u32>])| {
        2 * pair + usize::from(nodes[nodes.len() - 1].len() < nodes[0].len())
    };
    members.chunks(2).enumerate().map(smaller)
}

impl<'a> Partners<'a> {
    pub fn meet(context: &'a mut Context, task: Task, seed: &[u8; 32]) -> Result<Self> {
        let mut layouts = Vec::new();
        for partner in context.link.roster().feature_parties() {
            context.link.send(partner, SAMPLE_SEED, seed)?;
            let theirs = context.link.receive(partner, LAYOUTS)?;
            if !is_within_limits(&theirs, task.settings.depth) {
                return Err(context.link.violation(partner, "layouts past the limits"));
            }
            layouts.push((partner, theirs));
        }
        let cross = Cross::of(task.settings);
        Ok(Self {
            context,
            cross,
            layouts,
            trees: task.settings.trees,
            watched: task.watched,
            view: View::default(),
        })
    }

    pub fn widths(&self) -> Vec<(PartyId, usize)> {
        self.layouts.iter().map(|(partner, layouts)| (*partner, layouts.len())).collect()
    }

    /// The sampled ones.
    pub fn columns(&self, sample: &Sample) -> impl Iterator<Item = (ColumnId, Layout)> {
        self.layouts.iter().flat_map(|(partner, layouts)| {
            let owner = Some(*partner);
            sample
                .columns(owner, layouts.len())
                .into_iter()
                .map(move |index| (ColumnId { owner, index }, layouts[index]))
        })
    }

    pub fn open_level(&mut self, node_of: &[u16], nodes: usize) -> Result<()> {
        for (partner, _) in self.widths() {
            self.context.link.send(partner, STEP, &Step::Level { nodes })?;
            if nodes > 1 {
                self.context.link.send_array(partner, NODES, node_of)?;
            }
        }
        Ok(())
    }

    /// Of each sampled column, over these rows.
    pub fn histograms(
        &mut self,
        sample: &Sample,
        rows: &[u32],
        packed: &[i64],
        is_root: bool,
    ) -> Result<Vec<Vec<i64>>> {
        let (mut histograms, all) = (Vec::new(), total(packed));
        for (partner, layouts) in &self.layouts {
            let columns = sample.columns(Some(*partner), layouts.len());
            let shape = shape(rows.len(), columns.iter().map(|&column| layouts[column].slots - 1).sum());
            let factor = Factor { shape, columns: Columns::by_entry(|row, _| packed[row]) };
            let ask = if is_root { Cross::ask } else { Cross::ask_again };
            let mut sums = ask(&mut self.cross, self.context, *partner, factor)?.into_iter();
            let complete = |&column: &usize| {
                let mut slots: Vec<_> = sums.by_ref().take(layouts[column].slots - 1).collect();
                slots.push(all.wrapping_sub(total(&slots)));
                slots
            };
            let theirs: Vec<_> = columns.iter().map(complete).collect();
            if self.watched {
                let sums = columns.into_iter().zip(theirs.clone()).collect();
                self.view.histograms.push(Histogram {
                    partner: *partner,
                    rows: rows.into(),
                    packed: packed.into(),
                    sums,
                });
            }
            histograms.extend(theirs);
        }
        Ok(histograms)
    }

    /// Fills in the side of each row whose node a partner splits.
    pub fn sides(
        &mut self,
        orders: impl Fn(PartyId) -> Vec<Option<Order>>,
        node_of: &[u16],
        goes_left: &mut [bool],
    ) -> Result<()> {
        let orders: Vec<_> =
            self.widths().into_iter().map(|(partner, _)| (partner, orders(partner))).collect();
        orders.iter().try_for_each(|(partner, orders)| self.context.link.send(*partner, SPLITS, orders))?;
        for (partner, orders) in orders.into_iter().filter(|(_, orders)| orders.iter().any(Option::is_some)) {
            let rows: Vec<_> = ordered_rows(node_of, &orders).map(|(row, _)| row).collect();
            let sides = self.context.link.receive_array(partner, SIDES, rows.len())?;
            rows.iter().zip(sides).for_each(|(&row, side)| goes_left[row] = side != 0);
            for (node, order) in (0..).zip(orders).filter(|_| self.watched) {
                let rows = rows.iter().filter(|&&row| node_of[row] == node).map(|&row| (row, goes_left[row]));
                self.view.splits.extend(order.map(|Order { column, left }| Sides {
                    partner,
                    column,
                    left,
                    rows: rows.collect(),
                }));
            }
        }
        Ok(())
    }

    /// Grows a tree and tells the partners their splits' leaves, unless all have it from an earlier run.
    pub fn tree(
        &mut self,
        number: usize,
        grow: impl FnOnce(&mut Self) -> Result<GrownTree>,
    ) -> Result<GrownTree> {
        if let Some(journal::Step::GrownTree(grown)) = self.context.journal.replay() {
            return Ok(grown);
        }
        let grown = grow(self)?;
        self.context.progress.advance((number + 1) as f64 / self.trees as f64);
        self.widths().into_iter().try_for_each(|(partner, _)| {
            let theirs = grown.branches.iter().filter(|branch| branch.column.owner == Some(partner));
            let spans = theirs.map(|branch| branch.span).collect();
            self.context.link.send(partner, STEP, &Step::Tree { leaves: grown.values.len(), spans })
        })?;
        self.context.journal.record(|| journal::Step::GrownTree(grown.clone())).map(|()| grown)
    }

    pub fn dismiss(&mut self, partner: PartyId, trees: usize, importance: &[f64]) -> Result<()> {
        let importance = importance.iter().map(|share| (share * IMPORTANCE_STEPS).round() as u8).collect();
        self.context.link.send(partner, STEP, &Step::Forest { trees, importance })
    }
}

pub(super) fn feature_party(context: &mut Context, task: Task) -> Result<(Forest, Growth)> {
    let (settings, label) = (task.settings, context.link.roster().label_party());
    let layouts: Vec<_> = task.axes.iter().map(|axis| axis.layout).collect();
    if !is_within_limits(&layouts, settings.depth) {
        refuse!("a level's histograms would take over 1 GiB; drop columns, or lower `model.bins` or `depth`");
    }
    let sampler = Sampler::new(settings, task.rows, &context.link.receive(label, SAMPLE_SEED)?)?;
    context.link.send(label, LAYOUTS, &layouts)?;

    let (mut cross, mut trees, mut view) = (Cross::of(settings), Vec::new(), View::default());
    while let Some(journal::Step::Tree(tree)) = context.journal.replay() {
        trees.push(tree);
    }
    let (mut sample, mut level, mut kept, mut made) = (sampler.draw(trees.len()), 0, None, Vec::new());
    loop {
        match context.link.receive(label, STEP)? {
            Step::Level { nodes }
                if level < settings.depth
                    && (1..=1 << level).contains(&nodes)
                    && (nodes % 2 == 1) == (level == 0) =>
            {
                let node_of = if level == 0 {
                    vec![0; task.rows]
                } else {
                    context.link.receive_array(label, NODES, task.rows)?
                };
                let members = sample.members(&node_of, nodes);
                for node in measured(&members) {
                    answer(context, &mut cross, task, &sample, &members[node], &mut kept)?;
                }
                made.extend(tell_sides(context, task, &node_of, nodes)?);
                if task.watched && level > 0 {
                    view.levels
                        .push(node_of.into_iter().map(|node| (node != CLOSED).then_some(node)).collect());
                }
                level += 1;
            }
            Step::Tree { leaves, spans }
                if trees.len() < settings.trees
                    && (1..=1 << settings.depth).contains(&leaves)
                    && spans.len() == made.len()
                    && spans.iter().all(|&span| forest::is_within(span, leaves)) =>
            {
                let split = |(Order { column, left }, span)| task.axes[column].split(column, &left, span);
                trees.push(Tree {
                    leaves,
                    splits: made.drain(..).zip(spans).map(split).collect(),
                    values: Vec::new(),
                });
                context.journal.record(|| journal::Step::Tree(trees[trees.len() - 1].clone()))?;
                (sample, level, kept) = (sampler.draw(trees.len()), 0, None);
                context.progress.advance(trees.len() as f64 / settings.trees as f64);
            }
            Step::Forest { trees: count, importance }
                if (1..=trees.len()).contains(&count) && importance.len() == layouts.len() =>
            {
                trees.truncate(count);
                let importance =
                    importance.into_iter().map(|steps| f64::from(steps) / IMPORTANCE_STEPS).collect();
                view.codes =
                    task.axes.iter().filter(|_| task.watched).map(|axis| axis.codes.clone()).collect();
                return Ok((task.forest(0.0, trees), Growth { importance, view, ..Growth::default() }));
            }
            _ => return Err(context.link.violation(label, "a step that no tree has")),
        }
    }
}

/// A feature party's side of one node's histograms. Each column's last slot is left to subtraction.
fn answer(
    context: &mut Context,
    cross: &mut Cross,
    task: Task,
    sample: &Sample,
    places: &[u32],
    kept: &mut Option<Kept>,
) -> Result<()> {
    let (me, label) = (context.link.me(), context.link.roster().label_party());
    let axes: Vec<_> =
        sample.columns(Some(me), task.axes.len()).into_iter().map(|column| &task.axes[column]).collect();
    let rows = || places.iter().map(|&place| sample.rows[place as usize] as usize);
    let codes: Vec<Vec<_>> = axes.iter().map(|axis| rows().map(|row| axis.codes[row]).collect()).collect();
    let slots = axes
        .iter()
        .zip(&codes)
        .flat_map(|(axis, codes)| (0..axis.layout.slots - 1).map(|slot| (&codes[..], slot as u8)));
    let slots: Vec<_> = slots.collect();
    let factor = Factor { shape: shape(places.len(), slots.len()), columns: Columns::indicators(&slots) };
    match kept {
        Some(kept) => cross.answer_again(context, label, factor, kept, places),
        None => cross.answer_and_keep(context, label, factor).map(|all| *kept = Some(all)),
    }
}

/// Returns the splits that this party was asked to make.
fn tell_sides(context: &mut Context, task: Task, node_of: &[u16], nodes: usize) -> Result<Vec<Order>> {
    let (label, link) = (context.link.roster().label_party(), &mut context.link);
    let orders = link.receive(label, SPLITS)?;
    let fits =
        |order: &Order| task.axes.get(order.column).is_some_and(|axis| axis.layout.slots == order.left.len());
    if orders.len() != nodes || !orders.iter().flatten().all(fits) {
        return Err(link.violation(label, "splits that do not fit the columns"));
    }
    if orders.iter().any(Option::is_some) {
        let side =
            |(row, order): (usize, &Order)| u8::from(task.axes[order.column].goes_left(&order.left, row));
        link.send_array(label, SIDES, &ordered_rows(node_of, &orders).map(side).collect::<Vec<_>>())?;
    }
    Ok(orders.into_iter().flatten().collect())
}

/// The rows whose node has an order.
fn ordered_rows<'a>(
    node_of: &[u16],
    orders: &'a [Option<Order>],
) -> impl Iterator<Item = (usize, &'a Order)> {
    node_of
        .iter()
        .enumerate()
        .filter_map(|(row, &node)| Some((row, orders.get(usize::from(node))?.as_ref()?)))
}

fn is_within_limits(layouts: &[Layout], depth: usize) -> bool {
    layouts.iter().all(|layout| (1..=MAX_BINS).contains(&layout.slots) && layout.ordered <= layout.slots)
        && layouts.iter().map(|layout| 8 * layout.slots + 64).sum::<usize>() <= MAX_LEVEL_BYTES >> (depth - 1)
}

fn shape(rows: usize, slots: usize) -> Shape {
    let norm = (rows as f64).sqrt().max(1.0);

    Shape {
        rows,
        encrypted: Side { columns: 1, norm: SUM_BOUND / norm },
        plain: Side { columns: slots, norm },
    }
}
