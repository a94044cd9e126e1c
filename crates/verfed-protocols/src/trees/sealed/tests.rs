use rand::RngExt;
use verfed_crypto::Secret;
use verfed_data::bins::Bins;
use verfed_data::forest::Forest;
use verfed_data::objective::{Objective, sigmoid};
use verfed_net::Recorder;
use verfed_testing::{generator, roster};

use crate::cross_product::Cipher;
use crate::testing::{released, world};
use crate::trees::feature::Layout;
use crate::trees::{self, Protocol, Settings, Task, TreeFeature};

const BINS: usize = 6;

/// Each party's columns of bins, the last bin being missing values, and labels that depend on all parties.
struct Data {
    codes: Vec<Vec<Vec<u8>>>,
    labels: Vec<bool>,
}

/// One party's forest, and the name and length of each message that it received.
type Outcome = (Forest, Vec<(&'static str, usize)>);

impl Data {
    fn new(rows: usize, parties: usize) -> Self {
        let mut rng = generator(4);
        let mut column = || (0..rows).map(|_| rng.random_range(0..=BINS as u8)).collect::<Vec<_>>();
        let codes: Vec<Vec<_>> = (0..parties).map(|_| vec![column(), column()]).collect();
        let score = |row: usize| {
            let steps = codes
                .iter()
                .enumerate()
                .map(|(party, own)| f64::from(own[0][row] > 1 + party as u8) * (2.4 - 0.6 * party as f64));
            steps.sum::<f64>() + 0.9 * f64::from(codes[1][1][row] % 6 == 0) - 3.0
        };
        Self { labels: (0..rows).map(|row| rng.random_bool(sigmoid(score(row)))).collect(), codes }
    }

    fn train(&self, settings: Settings) -> Vec<Outcome> {
        world(&roster(self.codes.len() - 1), |context| {
            let feature = |codes: &Vec<u8>| TreeFeature {
                bins: Bins::Ranges { cuts: (1..BINS).map(|cut| cut as f64).collect(), special: Vec::new() },
                slots: (0..=BINS as u8).collect(),
                sizes: (0..=BINS as u8)
                    .map(|bin| codes.iter().filter(|&&code| code == bin).count())
                    .collect(),
                layout: Layout { slots: BINS + 1, ordered: BINS },
                codes: codes.clone(),
            };
            let features: Vec<_> = self.codes[context.link.me().index()].iter().map(feature).collect();
            let task = Task {
                settings: &settings,
                objective: Objective::Logistic,
                units: Default::default(),
                features: &features,
                rows: self.labels.len(),
                secret: &Secret::new(b"secret"),
            };
            let recorder = Recorder::attach(&mut context.link);
            let fit = match context.link.is_coordinator() {
                true => {
                    trees::label_party(context, task, &released(self.labels.clone(), &Default::default()))
                }
                false => trees::feature_party(context, task),
            };
            (fit.unwrap().0, recorder.take().0.into_iter().map(|(name, bytes)| (name, bytes.len())).collect())
        })
    }

    /// Follows each row through every party's splits in the clear.
    fn scores(&self, outcomes: &[Outcome]) -> Vec<f64> {
        let value = |row: usize, tree: usize| {
            let own = &outcomes[0].0.trees[tree];
            let mut open = vec![true; own.leaves];
            for (codes, (forest, _)) in self.codes.iter().zip(outcomes) {
                for split in &forest.trees[tree].splits {
                    let [first, middle, end] = split.span;
                    open[if split.left.contains(&codes[split.feature][row]) {
                        middle..end
                    } else {
                        first..middle
                    }]
                    .fill(false);
                }
            }
            own.values[open.iter().rposition(|&open| open).unwrap()]
        };
        let forest = &outcomes[0].0;
        (0..self.labels.len())
            .map(|row| forest.base + (0..forest.trees.len()).map(|tree| value(row, tree)).sum::<f64>())
            .collect()
    }

    fn loss(&self, settings: Settings) -> f64 {
        let losses = self.scores(&self.train(settings)).into_iter().zip(&self.labels);
        losses.map(|(score, &label)| Objective::Logistic.loss(score, label.into())).sum::<f64>()
            / self.labels.len() as f64
    }
}

fn small() -> Settings {
    Settings { trees: 3, depth: 2, bins: BINS, cipher: Cipher::Plain, ..Settings::default() }
}

fn trees(outcomes: Vec<Outcome>) -> Vec<Vec<verfed_data::forest::Tree>> {
    outcomes.into_iter().map(|outcome| outcome.0.trees).collect()
}

#[test]
fn padded_sums_grow_the_trees_of_the_exact_cross_product() {
    // The second table is tall enough for hints of two digits.
    for (rows, settings) in [
        (900, Settings { depth: 3, row_sample: 0.7, column_sample: 0.5, ..small() }),
        (40_000, Settings { trees: 1, ..small() }),
    ] {
        let data = Data::new(rows, 2);
        assert!(
            trees(data.train(Settings { cipher: Cipher::Lattice, ..settings }))
                == trees(data.train(settings))
        );
    }
    let (data, settings) = (Data::new(60, 2), Settings { trees: 1, ..small() });
    assert!(
        trees(data.train(Settings { cipher: Cipher::Paillier { key_bits: 1024 }, ..settings }))
            == trees(data.train(settings))
    );
}

#[test]
fn a_tree_is_the_one_from_open_histograms_up_to_rounding() {
    let data = Data::new(3000, 2);
    for settings in [
        Settings { trees: 1, ..small() },
        Settings { trees: 1, l2: 200.0, min_child_weight: 150.0, ..small() },
        Settings { trees: 1, l2: 0.0, min_child_weight: 0.0, intercept: false, ..small() },
    ] {
        let [sealed, open] = [Protocol::Sealed, Protocol::Secureboost]
            .map(|protocol| data.scores(&data.train(Settings { protocol, ..settings })));
        assert!(sealed.iter().zip(&open).all(|(sealed, open)| (sealed - open).abs() < 0.02));
    }
}

#[test]
fn min_gain_leaves_the_nodes_whole_that_open_histograms_would() {
    let (data, mut counts) = (Data::new(3000, 2), Vec::new());
    for min_gain in [8.0, 40.0, 150.0, 1e12] {
        let [sealed, open] = [Protocol::Sealed, Protocol::Secureboost].map(|protocol| {
            let outcomes = data.train(Settings { protocol, min_gain, trees: 1, depth: 3, ..small() });
            outcomes.iter().map(|outcome| outcome.0.trees[0].splits.len()).sum::<usize>()
        });
        assert_eq!(sealed, open, "{min_gain}");
        counts.push(sealed);
    }
    assert!(counts[0] > counts[2] && counts[3] == 0, "{counts:?}");
}

#[test]
fn many_trees_fit_as_well_as_open_ones_with_two_to_four_parties() {
    for (parties, allowed) in [(2, 0.003), (4, 0.012)] {
        let (data, settings) =
            (Data::new(1500, parties), Settings { trees: 13, local_trees: 1, learning_rate: 0.6, ..small() });
        let [sealed, open] = [Protocol::Sealed, Protocol::Secureboost]
            .map(|protocol| data.loss(Settings { protocol, ..settings }));
        assert!((sealed - open).abs() < allowed, "{sealed} beside {open}");
    }
}

#[test]
fn other_data_changes_no_messages_size_or_order_while_the_owners_stay() {
    let (settings, data) =
        (Settings { cipher: Cipher::Lattice, trees: 2, depth: 1, ..small() }, Data::new(3000, 2));
    let mut changed = Data::new(3000, 2);
    changed.codes[1].reverse();
    for code in changed.codes[1].iter_mut().flatten() {
        *code = [5, 5, 4, 1, 1, 0, 6][usize::from(*code)];
    }
    changed.labels[..20].fill(true);
    let (before, after) = (data.train(settings), changed.train(settings));
    assert_eq!(before[0].0.sealed, after[0].0.sealed);
    assert!(before[1].0.trees != after[1].0.trees);
    assert_eq!([&before[0].1, &before[1].1], [&after[0].1, &after[1].1]);
}
