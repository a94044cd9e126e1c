//! Growing one tree at the label party, a level at a time.

use rayon::prelude::*;
use verfed_core::{PartyId, Result};
use verfed_data::forest::{Branch, ColumnId, GrownTree};

use super::feature::Layout;
use super::gradients::Gradients;
use super::protocol::{CLOSED, Partners, SplitRequest, measured};
use super::sample::Sample;
use super::split::{Choice, SplitFinder};
use super::task::Task;

/// The state of growing one tree.
pub(super) struct TreeBuilder<'a, 'p> {
    task: Task<'a>,
    sample: &'a Sample,
    gradients: &'a Gradients,
    partners: Option<&'a mut Partners<'p>>,
    /// The sampled columns, the label party's first. Of two equal splits the earlier wins.
    columns: Vec<(ColumnId, Layout)>,
}

/// The sum of the packed gradients in each slot of each sampled column.
type Histograms = Vec<Vec<i64>>;

impl<'a, 'p> TreeBuilder<'a, 'p> {
    pub fn new(
        task: Task<'a>,
        sample: &'a Sample,
        gradients: &'a Gradients,
        partners: Option<&'a mut Partners<'p>>,
    ) -> Self {
        let own = sample.columns(None, task.features.len()).into_iter();
        let own = own.map(|index| (ColumnId { owner: None, index }, task.features[index].layout));
        let columns = own.chain(partners.iter().flat_map(|partners| partners.columns(sample))).collect();
        Self { task, sample, gradients, partners, columns }
    }

    pub fn grow(mut self) -> Result<GrownTree> {
        let (depth, finder) =
            (self.task.settings.depth, SplitFinder::new(self.task.settings, self.gradients));
        // A row's node within its level, and its path from the root as the high bits of a leaf of the full
        // tree.
        let (mut node_of, mut path_of) = (vec![0u16; self.task.rows], vec![0; self.task.rows]);
        let (mut paths, mut parents, mut branches) = (vec![0], Vec::new(), Vec::new());
        for level in 0..depth {
            let histograms = self.histograms(&node_of, paths.len(), parents)?;
            let chosen: Vec<_> =
                histograms.par_iter().map(|node| choose(&finder, &self.columns, node)).collect();
            let goes_left = self.sides(&node_of, &chosen)?;

            let half = 1 << (depth - level - 1);
            let (mut first_child, mut next_paths) = (vec![CLOSED; paths.len()], Vec::new());
            parents = Vec::new();
            for (node, (choice, histograms)) in chosen.into_iter().zip(histograms).enumerate() {
                let Some((column, Choice { gain, left })) = choice else { continue };
                let span = [0, 1, 2].map(|step| paths[node] + step * half);
                first_child[node] = next_paths.len() as u16;
                next_paths.extend(&span[..2]);
                branches.push(Branch { column, gain, left, span });
                parents.push(histograms);
            }
            for ((node, path), left) in node_of.iter_mut().zip(&mut path_of).zip(goes_left) {
                *node = first_child.get(usize::from(*node)).copied().unwrap_or(CLOSED);
                if *node != CLOSED && !left {
                    (*node, *path) = (*node + 1, *path + half);
                }
            }
            paths = next_paths;
            if paths.is_empty() {
                break;
            }
        }

        // The leaves of the full tree that are in use, renumbered without gaps.
        let mut leaves: Vec<_> = branches.iter().map(|branch| branch.span[1]).chain([0]).collect();
        leaves.sort_unstable();
        let number = |path: usize| leaves.partition_point(|&leaf| leaf < path);
        for branch in &mut branches {
            branch.span = branch.span.map(number);
        }
        let leaf_of: Vec<_> = path_of.into_iter().map(|path| number(path) as u16).collect();
        let members = self.sample.members(&leaf_of, leaves.len());
        let values = members
            .into_iter()
            .map(|places| finder.value(places.into_iter(), self.task.objective.largest_step()))
            .collect();
        Ok(GrownTree { branches, values, leaf_of })
    }

    /// Gets the histograms of each node of a level. Only the smaller of two children is measured, and the
    /// other is what remains of their parent.
    fn histograms(
        &mut self,
        node_of: &[u16],
        count: usize,
        parents: Vec<Histograms>,
    ) -> Result<Vec<Histograms>> {
        let members = self.sample.members(node_of, count);
        if let Some(partners) = &mut self.partners {
            partners.open_level(node_of, count)?;
        }
        let (mut all, mut parents) = (Vec::new(), parents.into_iter());
        for node in measured(&members) {
            let histograms = self.measure(&members[node], count == 1)?;
            let Some(mut sibling) = parents.next() else { return Ok(vec![histograms]) };
            let slots = sibling.iter_mut().flatten().zip(histograms.iter().flatten());
            for (rest, sum) in slots {
                *rest = rest.wrapping_sub(*sum);
            }
            all.extend(if node % 2 == 0 { [histograms, sibling] } else { [sibling, histograms] });
        }
        Ok(all)
    }

    fn measure(&mut self, places: &[u32], is_root: bool) -> Result<Histograms> {
        let rows: Vec<_> = places.iter().map(|&place| self.sample.rows[place as usize]).collect();
        let packed: Vec<_> = places.iter().map(|&place| self.gradients.packed[place as usize]).collect();
        let own = |(column, layout): &(ColumnId, Layout)| {
            let (mut sums, codes) = (vec![0; layout.slots], &self.task.features[column.index].codes);
            for (&row, value) in rows.iter().zip(&packed) {
                sums[usize::from(codes[row as usize])] += value;
            }
            sums
        };
        let mut histograms: Vec<_> =
            self.columns.par_iter().filter(|column| column.0.owner.is_none()).map(own).collect();
        if let Some(partners) = &mut self.partners {
            histograms.extend(partners.histograms(self.sample, &rows, &packed, is_root)?);
        }
        Ok(histograms)
    }

    /// Finds whether each row of a node that is split goes left.
    fn sides(&mut self, node_of: &[u16], chosen: &[Option<(ColumnId, Choice)>]) -> Result<Vec<bool>> {
        let own_side = |(row, &node): (usize, &u16)| match chosen.get(usize::from(node)) {
            Some(Some((ColumnId { owner: None, index }, choice))) => {
                self.task.features[*index].goes_left(&choice.left, row)
            }
            _ => false,
        };
        let mut goes_left: Vec<_> = node_of.iter().enumerate().map(own_side).collect();
        if let Some(partners) = &mut self.partners {
            let request = |partner: PartyId| {
                let of_node = |choice: &Option<(ColumnId, Choice)>| {
                    let (column, choice) =
                        choice.as_ref().filter(|(column, _)| column.owner == Some(partner))?;
                    Some(SplitRequest { column: column.index, left: choice.left.clone() })
                };
                chosen.iter().map(of_node).collect()
            };
            partners.sides(request, node_of, &mut goes_left)?;
        }
        Ok(goes_left)
    }
}

fn choose(
    finder: &SplitFinder,
    columns: &[(ColumnId, Layout)],
    histograms: &Histograms,
) -> Option<(ColumnId, Choice)> {
    let choices = columns
        .iter()
        .zip(histograms)
        .filter_map(|(&(column, layout), sums)| Some((column, finder.best(sums, layout)?)));
    choices.reduce(|best, next| if next.1.gain > best.1.gain { next } else { best })
}
