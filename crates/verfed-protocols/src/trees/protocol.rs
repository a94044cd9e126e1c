//! The messages that grow a forest.
//!
//! ```text
//! once         label → features   sample seed     from which all draw the same rows and columns
//!              features → label   layouts         how many slots each column has, and which are in order
//! each level   label → features   step, nodes     each row's node
//!              label ⇄ features   cross product   the label party learns the histograms of the root,
//!                                                 or of the smaller of each two children
//!              label → features   splits          which slots go left, in each node that the partner splits
//!              features → label   sides           which rows of those nodes do
//! each tree    label → features   step            the leaves under each of those splits
//! at the end   label → features   step            how many trees stay, and its columns' shares of its gain
//! ```
//!
//! The leaves are not sent as a level, so a partner does not see how the others' last splits divide the rows.

use serde::{Deserialize, Serialize};
use verfed_core::{PartyId, Result, refuse};
use verfed_data::bins::MAX_BINS;
use verfed_data::forest::{self, ColumnId, Forest, GrownTree, Span, Tree};
use verfed_net::{Array, Message};

use super::feature::Layout;
use super::gradients::{SUM_BOUND, halves};
use super::sample::{SAMPLE_SEED, Sample, Sampler};
use super::settings::Settings;
use super::split::total;
use super::task::{Task, TreeStatistics};
use crate::context::{Context, checkpointed};
use crate::cross_product::{Columns, CrossProduct, Factor, KeptCiphertexts, Operand, Shape};
use crate::view::{Histogram, Sides};

const LAYOUTS: Message<Vec<Layout>> = Message::large("layouts");
const STEP: Message<Step> = Message::large("step");
const NODES: Array<u16> = Array::new("nodes");
const SPLITS: Message<Vec<Option<SplitRequest>>> = Message::large("splits");
const SIDES: Array<u8> = Array::new("sides");

/// The node of a row that has reached its leaf.
pub(super) const CLOSED: u16 = u16::MAX;
/// The most memory for the histograms of one partner in the deepest level.
const MAX_LEVEL_BYTES: usize = 1 << 30;
/// The steps from 0 to 1 in which importance is sent. It is no finer, since it comes from the labels.
const IMPORTANCE_STEPS: f64 = 200.0;

/// Estimates the bytes of one tree with a partner that has `width` columns, if each split is even.
pub(super) fn traffic(settings: &Settings, rows: usize, width: usize) -> Result<u64> {
    let product = CrossProduct::new(settings.cipher);
    let root = product.traffic(&shape(rows, width.max(1) * settings.bins))?;
    (1..settings.depth).try_fold(root, |bytes, level| {
        Ok(bytes
            + (product.traffic_again(&shape(rows >> level, width.max(1) * settings.bins))? << (level - 1)))
    })
}

/// The label party's request to split a node on a partner's column, with whether each slot goes left.
#[derive(Deserialize, Serialize)]
pub(super) struct SplitRequest {
    pub column: usize,
    pub left: Vec<bool>,
}

/// The label party's side.
pub(super) struct Partners<'a> {
    context: &'a mut Context,
    product: CrossProduct,
    layouts: Vec<(PartyId, Vec<Layout>)>,
    trees: usize,
}

/// A feature party's side.
pub(super) struct FeatureParty<'a> {
    context: &'a mut Context,
    task: Task<'a>,
    product: CrossProduct,
    sampler: Sampler<'a>,
    /// How many trees stay, and each column's importance, once the label party has said so.
    forest_end: Option<(usize, Vec<u8>)>,
}

/// Lists the nodes of a level whose histograms are taken: the root, or the smaller of each two children.
pub(super) fn measured(members: &[Vec<u32>]) -> impl Iterator<Item = usize> {
    let smaller = |(pair, nodes): (usize, &[Vec<u32>])| {
        2 * pair + usize::from(nodes[nodes.len() - 1].len() < nodes[0].len())
    };
    members.chunks(2).enumerate().map(smaller)
}

impl<'a> Partners<'a> {
    pub fn start(context: &'a mut Context, task: Task, seed: &[u8; 32]) -> Result<Self> {
        let mut layouts = Vec::new();
        for partner in context.link.roster().feature_parties() {
            context.link.send(partner, SAMPLE_SEED, seed)?;
            let theirs = context.link.receive(partner, LAYOUTS)?;
            if !is_within_limits(&theirs, task.settings.depth) {
                return Err(context.link.violation(partner, "layouts past the limits"));
            }
            layouts.push((partner, theirs));
        }
        let product = CrossProduct::new(task.settings.cipher);
        Ok(Self { context, product, layouts, trees: task.settings.trees })
    }

    pub fn widths(&self) -> Vec<(PartyId, usize)> {
        self.layouts.iter().map(|(partner, layouts)| (*partner, layouts.len())).collect()
    }

    /// Lists the partners' sampled columns.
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

    /// Gets the histogram of each of the partners' sampled columns, over these rows.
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
            let ask = if is_root { CrossProduct::ask } else { CrossProduct::ask_again };
            let mut sums = ask(&mut self.product, self.context, *partner, factor)?.into_iter();
            let complete = |&column: &usize| {
                let mut slots: Vec<_> = sums.by_ref().take(layouts[column].slots - 1).collect();
                slots.push(all.wrapping_sub(total(&slots)));
                slots
            };
            let theirs: Vec<_> = columns.iter().map(complete).collect();
            self.context.observe(|view| {
                let rows =
                    rows.iter().zip(packed).map(|(&row, &value)| (row as usize, halves(value))).collect();
                let sums = theirs.iter().map(|slots| slots.iter().copied().map(halves).collect());
                view.histograms.push(Histogram {
                    partner: *partner,
                    rows,
                    sums: columns.into_iter().zip(sums).collect(),
                });
            });
            histograms.extend(theirs);
        }
        Ok(histograms)
    }

    /// Fills in the side of each row whose node a partner splits.
    pub fn sides(
        &mut self,
        requests: impl Fn(PartyId) -> Vec<Option<SplitRequest>>,
        node_of: &[u16],
        goes_left: &mut [bool],
    ) -> Result<()> {
        let requests: Vec<_> =
            self.widths().into_iter().map(|(partner, _)| (partner, requests(partner))).collect();
        for (partner, requests) in &requests {
            self.context.link.send(*partner, SPLITS, requests)?;
        }
        for (partner, requests) in
            requests.into_iter().filter(|(_, requests)| requests.iter().any(Option::is_some))
        {
            let rows: Vec<_> = requested_rows(node_of, &requests).map(|(row, _)| row).collect();
            let sides = self.context.link.receive_array(partner, SIDES, rows.len())?;
            for (&row, side) in rows.iter().zip(sides) {
                goes_left[row] = side != 0;
            }
            self.context.observe(|view| {
                for (node, request) in (0..).zip(requests) {
                    let Some(SplitRequest { column, left }) = request else { continue };
                    let rows =
                        rows.iter().filter(|&&row| node_of[row] == node).map(|&row| (row, goes_left[row]));
                    view.splits.push(Sides { partner, column, left, rows: rows.collect() });
                }
            });
        }
        Ok(())
    }

    /// Grows a tree and tells the partners their splits' leaves, unless all have it from an earlier run.
    pub fn tree(
        &mut self,
        number: usize,
        grow: impl FnOnce(&mut Self) -> Result<GrownTree>,
    ) -> Result<GrownTree> {
        checkpointed(self, |partners| {
            let grown = grow(partners)?;
            partners.context.progress.advance((number + 1) as f64 / partners.trees as f64);
            for (partner, _) in partners.widths() {
                let theirs = grown.branches.iter().filter(|branch| branch.column.owner == Some(partner));
                let spans = theirs.map(|branch| branch.span).collect();
                partners.context.link.send(
                    partner,
                    STEP,
                    &Step::Tree { leaves: grown.values.len(), spans },
                )?;
            }
            Ok(grown)
        })
    }

    pub fn finish(&mut self, partner: PartyId, trees: usize, importance: &[f64]) -> Result<()> {
        let importance = importance.iter().map(|share| (share * IMPORTANCE_STEPS).round() as u8).collect();
        self.context.link.send(partner, STEP, &Step::Forest { trees, importance })
    }
}

impl<'a> FeatureParty<'a> {
    pub fn start(context: &'a mut Context, task: Task<'a>) -> Result<Self> {
        let (settings, label) = (task.settings, context.link.roster().label_party());
        let layouts: Vec<_> = task.features.iter().map(|feature| feature.layout).collect();
        if !is_within_limits(&layouts, settings.depth) {
            refuse!(
                "a level's histograms would take over 1 GiB; drop columns, or lower `model.bins` or `depth`"
            );
        }
        let sampler = Sampler::new(settings, task.rows, &context.link.receive(label, SAMPLE_SEED)?)?;
        context.link.send(label, LAYOUTS, &layouts)?;
        context
            .observe(|view| view.slots = task.features.iter().map(|feature| feature.codes.clone()).collect());
        Ok(Self { context, task, product: CrossProduct::new(settings.cipher), sampler, forest_end: None })
    }

    /// Answers the label party until it ends the forest.
    pub fn follow_forest(mut self) -> Result<(Forest, TreeStatistics)> {
        let mut trees = Vec::new();
        while let Some(tree) = checkpointed(&mut self, |party| party.follow_tree(trees.len()))? {
            trees.push(tree);
        }
        let (count, importance) = self.forest_end.expect("only the forest's end is no tree");
        trees.truncate(count);
        let importance = importance.into_iter().map(|steps| f64::from(steps) / IMPORTANCE_STEPS).collect();
        Ok((self.task.forest(0.0, trees), TreeStatistics { importance, ..TreeStatistics::default() }))
    }

    /// Answers for each level of the tree with this number. Returns `None` if the forest ends instead.
    fn follow_tree(&mut self, number: usize) -> Result<Option<Tree>> {
        let Self { context, task, product, sampler, forest_end } = self;
        let (task, settings, label) = (*task, task.settings, context.link.roster().label_party());
        let (sample, mut level, mut kept, mut made) = (sampler.draw(number), 0, None, Vec::new());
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
                        answer_histograms(context, product, task, &sample, &members[node], &mut kept)?;
                    }
                    made.extend(send_sides(context, task, &node_of, nodes)?);
                    if level > 0 {
                        let open = node_of.into_iter().map(|node| (node != CLOSED).then_some(node));
                        context.observe(|view| view.levels.push(open.collect()));
                    }
                    level += 1;
                }
                Step::Tree { leaves, spans }
                    if number < settings.trees
                        && (1..=1 << settings.depth).contains(&leaves)
                        && spans.len() == made.len()
                        && spans.iter().all(|&span| forest::is_within(span, leaves)) =>
                {
                    let split = |(SplitRequest { column, left }, span)| {
                        task.features[column].split(column, &left, span)
                    };
                    context.progress.advance((number + 1) as f64 / settings.trees as f64);
                    return Ok(Some(Tree {
                        leaves,
                        splits: made.into_iter().zip(spans).map(split).collect(),
                        values: Vec::new(),
                    }));
                }
                Step::Forest { trees, importance }
                    if (1..=number).contains(&trees) && importance.len() == task.features.len() =>
                {
                    *forest_end = Some((trees, importance));
                    return Ok(None);
                }
                _ => return Err(context.link.violation(label, "a step that no tree has")),
            }
        }
    }
}

impl AsMut<Context> for Partners<'_> {
    fn as_mut(&mut self) -> &mut Context {
        self.context
    }
}

impl AsMut<Context> for FeatureParty<'_> {
    fn as_mut(&mut self) -> &mut Context {
        self.context
    }
}

/// What the label party does next: open a level, or end a tree or the forest.
#[derive(Deserialize, Serialize)]
enum Step {
    Level { nodes: usize },
    Tree { leaves: usize, spans: Vec<Span> },
    Forest { trees: usize, importance: Vec<u8> },
}

/// Runs a feature party's side of one node's histograms. Each column's last slot is left to subtraction.
fn answer_histograms(
    context: &mut Context,
    product: &mut CrossProduct,
    task: Task,
    sample: &Sample,
    places: &[u32],
    kept: &mut Option<KeptCiphertexts>,
) -> Result<()> {
    let (me, label) = (context.link.me(), context.link.roster().label_party());
    let features: Vec<_> = sample
        .columns(Some(me), task.features.len())
        .into_iter()
        .map(|column| &task.features[column])
        .collect();
    let rows = || places.iter().map(|&place| sample.rows[place as usize] as usize);
    let codes: Vec<Vec<_>> =
        features.iter().map(|feature| rows().map(|row| feature.codes[row]).collect()).collect();
    let slots = features
        .iter()
        .zip(&codes)
        .flat_map(|(feature, codes)| (0..feature.layout.slots - 1).map(|slot| (&codes[..], slot as u8)));
    let slots: Vec<_> = slots.collect();
    let factor = Factor { shape: shape(places.len(), slots.len()), columns: Columns::indicators(&slots) };
    match kept {
        Some(kept) => product.answer_again(context, label, factor, kept, places)?,
        None => *kept = Some(product.answer_and_keep(context, label, factor)?),
    }
    Ok(())
}

/// Receives a level's split requests, and sends the side of each row that they split. Returns the requests.
fn send_sides(context: &mut Context, task: Task, node_of: &[u16], nodes: usize) -> Result<Vec<SplitRequest>> {
    let (label, link) = (context.link.roster().label_party(), &mut context.link);
    let requests = link.receive(label, SPLITS)?;
    let fits = |request: &SplitRequest| {
        task.features.get(request.column).is_some_and(|feature| feature.layout.slots == request.left.len())
    };
    if requests.len() != nodes || !requests.iter().flatten().all(fits) {
        return Err(link.violation(label, "splits that do not fit the columns"));
    }
    if requests.iter().any(Option::is_some) {
        let side = |(row, request): (usize, &SplitRequest)| {
            u8::from(task.features[request.column].goes_left(&request.left, row))
        };
        link.send_array(label, SIDES, &requested_rows(node_of, &requests).map(side).collect::<Vec<_>>())?;
    }
    Ok(requests.into_iter().flatten().collect())
}

/// Lists the rows whose node has a split request.
fn requested_rows<'a>(
    node_of: &[u16],
    requests: &'a [Option<SplitRequest>],
) -> impl Iterator<Item = (usize, &'a SplitRequest)> {
    node_of
        .iter()
        .enumerate()
        .filter_map(|(row, &node)| Some((row, requests.get(usize::from(node))?.as_ref()?)))
}

fn is_within_limits(layouts: &[Layout], depth: usize) -> bool {
    layouts.iter().all(|layout| (1..=MAX_BINS).contains(&layout.slots) && layout.ordered <= layout.slots)
        && layouts.iter().map(|layout| 8 * layout.slots + 64).sum::<usize>() <= MAX_LEVEL_BYTES >> (depth - 1)
}

fn shape(rows: usize, slots: usize) -> Shape {
    let norm = (rows as f64).sqrt().max(1.0);
    Shape {
        rows,
        encrypted: Operand { columns: 1, norm: SUM_BOUND / norm },
        plain: Operand { columns: slots, norm },
    }
}
