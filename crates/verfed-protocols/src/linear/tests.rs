use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use faer::prelude::*;
use rand::RngExt;
use verfed_core::PrivacySettings;
use verfed_crypto::Secret;
use verfed_data::objective::{Objective, sigmoid};
use verfed_net::Recorder;
use verfed_testing::{TIMEOUT, generator, private, roster};

use super::Protocol::{EncryptedResiduals, Open, Sealed};
use super::*;
use crate::journal::{Journal, SealedPass, Step};
use crate::testing::{released, world};
use crate::widths::Widths;

/// Each party's z-scored columns, the label party's first, and labels that depend on all of them.
struct Data {
    blocks: Vec<Mat<f64>>,
    labels: Vec<bool>,
    privacy: PrivacySettings,
    /// The rows of each pass, at any party.
    pass_rows: Mutex<Vec<usize>>,
}

impl Data {
    fn new(rows: usize, widths: &[usize], alter: impl Fn(&mut [Mat<f64>])) -> Self {
        let mut rng = generator(9);
        let mut blocks: Vec<_> = widths
            .iter()
            .map(|&width| Mat::from_fn(rows, width, |_, _| rng.random_range(-1.0..1.0)))
            .collect();
        let score = |row: usize| blocks.iter().map(|block| block.row(row).sum()).sum::<f64>() * 1.5 - 1.0;
        let labels = (0..rows).map(|row| rng.random_bool(sigmoid(score(row)))).collect();
        alter(&mut blocks);
        for mut column in blocks.iter_mut().flat_map(|block| block.col_iter_mut()) {
            let mean = column.sum() / rows as f64;
            for value in column.as_mut().iter_mut() {
                *value -= mean;
            }
            column *= (rows as f64).sqrt() / column.norm_l2();
        }
        Self { blocks, labels, privacy: PrivacySettings::default(), pass_rows: Mutex::default() }
    }

    fn joint(&self, settings: &Settings) -> Vec<Fit> {
        self.try_joint(settings).into_iter().map(Result::unwrap).collect()
    }

    fn try_joint(&self, settings: &Settings) -> Vec<Result<Fit>> {
        world(&roster(self.blocks.len() - 1), |context| self.fit(context, settings))
    }

    /// Runs one party's side.
    fn fit(&self, context: &mut Context, settings: &Settings) -> Result<Fit> {
        let (columns, product) =
            (&self.blocks[context.link.me().index()], &mut CrossProduct::new(settings.cipher));
        let task = Task {
            label_sums: None,
            before_pass: &|_, rows| {
                self.pass_rows.lock().unwrap().push(rows);
                Ok(())
            },
            settings,
            objective: Objective::logistic(&self.privacy),
            units: Default::default(),
            widths: &Widths::exchange(&mut context.link, columns.ncols())?,
            columns,
            interactions: &[],
            names: &vec!["x"; columns.ncols()],

            secret: &Secret::new(b"secret"),
        };
        let labels = released(self.labels.clone(), &self.privacy);
        fit(
            context,
            product,
            task,
            if context.link.is_coordinator() { Holder::Label(&labels) } else { Holder::Features },
        )
    }

    fn mean_gap(&self, settings: &Settings) -> f64 {
        let (joint, pooled) = (self.probabilities(&self.joint(settings)), self.pooled(settings));
        joint.iter().zip(pooled).map(|(a, b)| (a - b).abs()).sum::<f64>() / joint.len() as f64
    }

    fn probabilities(&self, fits: &[Fit]) -> Vec<f64> {
        let part = |row, (block, fit): (&Mat<f64>, &Fit)| {
            block.row(row) * ColRef::from_slice(&fit.weights) + fit.intercept
        };
        (0..self.labels.len())
            .map(|row| sigmoid(self.blocks.iter().zip(fits).map(|party| part(row, party)).sum()))
            .collect()
    }

    /// Fits the pooled table by Fisher scoring, which shares no step with the code under test.
    fn pooled(&self, settings: &Settings) -> Vec<f64> {
        let rows = self.labels.len();
        let columns: Vec<_> = self.blocks.iter().flat_map(|block| block.col_iter()).collect();
        let width = columns.len() + usize::from(settings.intercept);
        let x = Mat::from_fn(rows, width, |row, j| columns.get(j).map_or(1.0, |column| column[row]));
        let labels = released(self.labels.clone(), &self.privacy);
        let flip = self.privacy.label_epsilon.map_or(0.0, |epsilon| 1.0 / (1.0 + epsilon.get().exp()));
        let ridge = settings.l2.map_or((1.0 - 2.0 * flip).powi(-2), |l2| l2 * rows as f64);
        let penalty =
            Mat::from_fn(width, width, |i, j| if i == j && i < columns.len() { ridge } else { 0.0 });
        let (mut weights, mut p) = (Col::<f64>::zeros(width), Vec::new());
        for _ in 0..40 {
            p = (&x * &weights).iter().map(|z| 1.0 / (1.0 + (-z).exp())).collect();
            // The chance of a released 1, its slope in the score, and that slope over the label's variance.
            let q = |row: usize| flip + (1.0 - 2.0 * flip) * p[row];
            let slope = |row: usize| (1.0 - 2.0 * flip) * p[row] * (1.0 - p[row]);
            let gain = |row| if flip == 0.0 { 1.0 } else { slope(row) / (q(row) * (1.0 - q(row))) };
            let residuals = Col::from_fn(rows, |row| gain(row) * (q(row) - f64::from(labels.classes()[row])));
            let weighted = Mat::from_fn(rows, width, |row, j| x[(row, j)] * gain(row) * slope(row));
            let hessian = x.transpose() * weighted + &penalty;
            weights -= hessian.partial_piv_lu().solve(x.transpose() * residuals + &penalty * &weights);
        }
        p
    }

    fn assert_reaches_the_pooled_model(&self, settings: &Settings) {
        let fits = self.joint(settings);
        let gaps: Vec<_> =
            self.probabilities(&fits).iter().zip(self.pooled(settings)).map(|(a, b)| (a - b).abs()).collect();
        let (mean, worst) =
            (gaps.iter().sum::<f64>() / gaps.len() as f64, gaps.iter().fold(0.0, |a, &b| b.max(a)));
        // Flipping shrinks the gradient faster than it shrinks the error of the sealed series.
        let allowed =
            if self.privacy.label_epsilon.is_some() && settings.protocol == Sealed { 4e-3 } else { 5e-4 };
        assert!(
            fits[0].converged == Some(true) && mean < allowed && worst < 5e-3,
            "mean {mean}, worst {worst}, {} passes",
            fits[0].losses.len()
        );
    }
}

fn plain() -> Settings {
    Settings { cipher: Cipher::Plain, ..Default::default() }
}

fn sgd(protocol: Protocol, settings: SgdSettings) -> Settings {
    Settings { protocol, optimizer: Optimizer::Sgd(settings), ..plain() }
}

fn noisy(laplace_scale: f64) -> Protocol {
    Protocol::NoisyResiduals { laplace_scale, key_bits: 1024 }
}

fn three_passes() -> Settings {
    Settings { optimizer: Optimizer::Lbfgs { max_passes: Some(3) }, ..plain() }
}

#[test]
fn sealed_training_reaches_the_pooled_model() {
    let data = Data::new(1500, &[3, 4], |_| {});
    data.assert_reaches_the_pooled_model(&Settings::default());
    data.assert_reaches_the_pooled_model(&Settings { intercept: false, l2: Some(0.1), ..plain() });
    data.assert_reaches_the_pooled_model(&Settings { l2: Some(0.0), ..plain() });
}

#[test]
fn every_cipher_gives_the_same_bits() {
    let data = Data::new(70, &[2, 3], |_| {});
    for settings in [
        three_passes(),
        Settings { protocol: EncryptedResiduals, ..three_passes() },
        sgd(noisy(0.05), SgdSettings { epochs: 2, ..Default::default() }),
    ] {
        let bits = |cipher| {
            let fits = data.joint(&Settings { cipher, ..settings });
            fits.into_iter().map(|fit| (fit.weights, fit.losses)).collect::<Vec<_>>()
        };
        assert_eq!(bits(Cipher::Lattice), bits(Cipher::Plain));
        assert_eq!(bits(Cipher::Paillier { key_bits: 1024 }), bits(Cipher::Plain));
    }
}

#[test]
fn every_full_batch_protocol_reaches_the_pooled_model_with_two_to_four_parties() {
    for widths in [&[2, 3][..], &[2, 1, 2], &[0, 2, 0, 2], &[1, 0, 2]] {
        for protocol in [Sealed, EncryptedResiduals, Open] {
            Data::new(600, widths, |_| {}).assert_reaches_the_pooled_model(&Settings { protocol, ..plain() });
        }
    }
}

#[test]
fn sgd_comes_close_to_the_pooled_model_in_every_variant() {
    let data = Data::new(1000, &[2, 2, 1], |_| {});
    for protocol in [EncryptedResiduals, noisy(0.05), Open] {
        for (is_stale, precision_bits) in [(false, None), (true, None), (true, Some(6))] {
            let gap = data.mean_gap(&Settings {
                precision_bits,
                ..sgd(protocol, SgdSettings { is_stale, ..Default::default() })
            });
            assert!(gap < 0.012, "{protocol:?} {is_stale} {precision_bits:?}: {gap}");
        }
    }
}

#[test]
fn one_step_of_sgd_is_the_textbook_step() {
    let data = Data::new(50, &[1, 1], |_| {});
    let fits = data
        .joint(&sgd(Open, SgdSettings { epochs: 1, batch_size: 100, learning_rate: 0.5, is_stale: false }));
    let slope: f64 = (0..50).map(|row| data.blocks[1][(row, 0)] * (0.5 - f64::from(data.labels[row]))).sum();
    assert!((fits[1].weights[0] + 0.5 * slope / 50.0).abs() < 1e-12);
    assert!((fits[1].losses[0] - 2f64.ln()).abs() < 1e-12);
}

#[test]
fn sgd_that_diverges_stops_on_every_side() {
    let data = Data::new(300, &[2, 2], |_| {});
    for (learning_rate, l2) in [(50.0, None), (1e9, None), (1.0, Some(5.0))] {
        for result in data.try_joint(&Settings {
            l2,
            ..sgd(EncryptedResiduals, SgdSettings { learning_rate, ..Default::default() })
        }) {
            assert!(result.err().unwrap().to_string().contains("SGD diverged"));
        }
    }
}

#[test]
fn the_integrated_loss_is_close_to_the_pooled_objective() {
    let data = Data::new(1000, &[2, 2], |_| {});
    let settings = Settings { l2: Some(0.0), ..plain() };
    let losses = data
        .pooled(&settings)
        .into_iter()
        .zip(&data.labels)
        .map(|(p, &label)| -(if label { p } else { 1.0 - p }).ln());
    assert!((data.joint(&settings)[1].losses.last().unwrap() - losses.sum::<f64>() / 1000.0).abs() < 5e-3);
}

#[test]
fn a_party_without_columns_takes_part() {
    Data::new(500, &[0, 3], |_| {}).assert_reaches_the_pooled_model(&plain());
    Data::new(500, &[3, 0], |_| {}).assert_reaches_the_pooled_model(&plain());
    Data::new(500, &[0, 0], |_| {}).assert_reaches_the_pooled_model(&plain());
}

#[test]
fn a_value_three_hundred_deviations_out_changes_nothing() {
    for outlier in [175.0, -175.0] {
        Data::new(8000, &[1, 2], |blocks| blocks[1][(0, 0)] = outlier)
            .assert_reaches_the_pooled_model(&plain());
    }
}

#[test]
fn a_column_that_both_parties_hold_is_no_obstacle() {
    let copy = |blocks: &mut [Mat<f64>]| {
        let shared = blocks[0].col(0).to_owned();
        blocks[1].col_mut(0).copy_from(shared);
    };
    Data::new(1000, &[2, 2], copy).assert_reaches_the_pooled_model(&plain());
}

#[test]
fn training_stops_at_max_passes_and_says_so() {
    let fits = Data::new(300, &[2, 2], |_| {}).joint(&three_passes());
    assert!(fits.iter().all(|fit| fit.converged == Some(false) && fit.losses.len() == 3));
}

#[test]
fn every_protocol_and_optimiser_fits_the_flipped_objective() {
    for (epsilon, widths) in [(0.3, &[2, 2][..]), (1.0, &[2, 1, 1]), (4.0, &[0, 3])] {
        let data = Data { privacy: private(epsilon), ..Data::new(2000, widths, |_| {}) };
        data.assert_reaches_the_pooled_model(&Settings::default());
        let final_loss = |protocol| {
            data.assert_reaches_the_pooled_model(&Settings { protocol, ..plain() });
            *data.joint(&Settings { protocol, ..plain() })[0].losses.last().unwrap()
        };
        let losses = [Sealed, EncryptedResiduals].map(final_loss);
        assert!((losses[0] - losses[1]).abs() < 0.01, "{epsilon}: {losses:?}");
        // Flipping flattens the loss, so steps must be longer, and batches larger to steady them.
        let learning_rate = 0.5 / (epsilon / 2.0f64).tanh().powi(2);
        let settings =
            sgd(noisy(0.01), SgdSettings { learning_rate, batch_size: 2000, epochs: 100, is_stale: false });
        assert!(data.mean_gap(&settings) < 0.02, "{epsilon}");
    }
}

#[test]
fn with_staleness_the_next_parts_arrive_while_a_gradient_is_on_its_way() {
    let data = Data::new(64, &[1, 1], |_| {});

    for protocol in [EncryptedResiduals, Open] {
        let (arrivals, arrived) = std::sync::mpsc::channel();
        let arrived = Mutex::new(Some(arrived));
        let settings = &sgd(protocol, SgdSettings { is_stale: true, epochs: 1, ..Default::default() });
        let fits = world(&roster(1), |context| {
            let me = context.link.me().index();
            let (arrivals, mut arrived) = (arrivals.clone(), arrived.lock().unwrap().take_if(|_| me == 1));
            // The shop's first gradient is held back until the bank has the parts of two batches.
            context.link.tap = Some(Box::new(move |_, name, _| match name {
                "parts" => arrivals.send(()).unwrap_or_default(),
                "masked sums" | "residuals" => {
                    if let Some(arrived) = arrived.take() {
                        for _ in 0..2 {
                            arrived.recv_timeout(TIMEOUT).unwrap();
                        }
                    }
                }
                _ => {}
            }));
            data.fit(context, settings)
        });
        assert!(fits.iter().all(Result::is_ok));
    }
}

/// Gives two parties long-tailed columns whose parts offset each other.
fn offsetting_tails(blocks: &mut [Mat<f64>]) {
    let last = blocks.len() - 1;
    for row in 0..12 {
        let far = f64::from(10 + 5 * row as i32) * if row % 2 == 0 { 1.0 } else { -1.0 };
        blocks[0][(row, 0)] += far;
        blocks[last][(row, 0)] -= far;
    }
}

#[test]
fn long_tails_give_the_pooled_model_with_any_parties_and_under_label_privacy() {
    Data::new(1500, &[2, 2], offsetting_tails).assert_reaches_the_pooled_model(&Settings::default());
    Data::new(1500, &[1, 1, 1, 1], offsetting_tails).assert_reaches_the_pooled_model(&Settings::default());
    let private = Data { privacy: private(3.0), ..Data::new(3000, &[2, 2], offsetting_tails) };
    private.assert_reaches_the_pooled_model(&Settings { l2: Some(1e-4), ..plain() });
}

#[test]
fn a_tall_table_converges_on_a_sample_first_unless_a_column_is_rare() {
    let rare = |blocks: &mut [Mat<f64>]| {
        for (row, value) in blocks[1].col_as_slice_mut(0).iter_mut().enumerate() {
            *value = f64::from(row % 1000 == 0);
        }
    };
    let (ordinary, rare) = (Data::new(131_072, &[1, 1], |_| {}), Data::new(131_072, &[1, 1], rare));
    let fits = ordinary.joint(&plain());
    let full_passes = ordinary.pass_rows.lock().unwrap().iter().filter(|&&rows| rows == 131_072).count() / 2;
    assert!(full_passes <= 3 && fits[0].losses.len() > 5, "{full_passes}");
    // At the optimum, each column's sum over the residuals is only the penalty's.
    let residuals =
        ordinary.probabilities(&fits).into_iter().zip(&ordinary.labels).map(|(p, &y)| p - f64::from(y));
    let slope: f64 = residuals.zip(ordinary.blocks[1].col(0).iter()).map(|(residual, x)| residual * x).sum();
    assert!((slope / 131_072.0).abs() < 1e-4, "{slope}");

    rare.joint(&Settings { optimizer: Optimizer::Lbfgs { max_passes: Some(1) }, ..plain() });
    assert_eq!(*rare.pass_rows.lock().unwrap(), [131_072; 2]);
}

#[test]
fn a_partners_first_gradient_is_that_of_the_own_models_residuals() {
    let data = Data::new(400, &[3, 2], |_| {});
    let views = world(&roster(1), |context| {
        context.view = Some(Default::default());
        data.fit(context, &three_passes()).unwrap();
        context.view.take().unwrap()
    });
    let alone =
        Data { blocks: vec![data.blocks[0].clone()], ..Data::new(400, &[3, 2], |_| {}) }.pooled(&plain());
    let sum = |residual: &dyn Fn(usize) -> f64| {
        (0..400).map(|row| data.blocks[1][(row, 0)] * residual(row)).sum::<f64>()
    };
    let first = views[1].sealed[0].sums[0];
    assert!((first - sum(&|row| alone[row] - f64::from(data.labels[row]))).abs() < 0.01);
    assert!((first - sum(&|row| 0.5 - f64::from(data.labels[row]))).abs() > 0.5);
}

#[test]
fn a_resumed_fit_ends_alike_and_repeats_no_share_mask_or_transfer() {
    let data = Data::new(700, &[2, 2], offsetting_tails);
    let run = |seed: usize, saved: [Vec<SealedPass>; 2]| {
        world(&roster(1), |context| {
            let (me, steps) = (context.link.me().index(), Arc::new(Mutex::new(Vec::new())));
            let (recorder, kept) = (Recorder::attach(&mut context.link), steps.clone());
            context.rng = generator(seed + me);
            context.journal =
                Journal::new(saved[me].iter().cloned().map(Step::SealedPass).collect(), move |step| {
                    if let Step::SealedPass(pass) = step {
                        kept.lock().unwrap().push(pass.clone());
                    }
                    Ok(())
                });
            let fit = data.fit(context, &Settings::default()).unwrap();
            (fit.weights, steps.lock().unwrap().clone(), recorder.take().0)
        })
    };
    let whole = run(10, Default::default());
    let resumed = run(20, [0, 1].map(|party| whole[party].1[..3].to_vec()));
    assert_eq!([&whole[0].0, &whole[1].0], [&resumed[0].0, &resumed[1].0]);
    assert_eq!(resumed[0].1.len() + 3, whole[0].1.len());

    // Only the totals, which are in the clear, may repeat.
    let (mut seen, mut kinds) = (HashSet::new(), HashSet::new());
    let messages = whole.iter().chain(&resumed).flat_map(|party| &party.2);
    for (name, bytes) in messages.filter(|message| !["shares", "totals"].contains(&message.0)) {
        let step = if bytes.len() > 100_000 { 64 } else { 1 };
        assert!(bytes.as_chunks::<16>().0.iter().step_by(step).all(|block| seen.insert(*block)), "{name}");
        kinds.insert(*name);
    }
    assert!(
        ["masked operands", "transfer columns", "ciphertexts", "encrypted sums"]
            .iter()
            .all(|kind| kinds.contains(kind))
    );
}
