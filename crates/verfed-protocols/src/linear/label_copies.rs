//! Finding a feature party's columns that are copies of the label.
//!
//! ```text
//! label → features   label digests    a hash of the labels for each column, raised to a fresh secret
//! features → label   column digests   a hash of each column of two values, raised to its own
//! label → features   keyed digests    those, raised to the label party's secret too
//! ```
//!
//! It is a private test of equality. The feature party learns which columns equal the labels or their
//! opposite. The label party sees only whether it then stops.

use faer::Mat;
use verfed_core::{PartyId, Result};
use verfed_crypto::Hash;
use verfed_crypto::bits::Bits;
use verfed_crypto::ecdh::{Blinder, Point};
use verfed_net::{Array, Link};

use super::identification::gap;
use crate::context::Context;
use crate::labels::Labels;
use crate::widths::Widths;

const LABEL_DIGESTS: Array<Point> = Array::new("label digests");
const COLUMN_DIGESTS: Array<Point> = Array::new("column digests");
const KEYED_DIGESTS: Array<Point> = Array::new("keyed digests");

/// Runs the label party's side.
pub fn answer_for_copies(context: &mut Context, widths: &Widths, labels: &Labels) -> Result<()> {
    let (Context { link, rng, .. }, digest) = (context, digest(labels.classes()));
    for partner in link.roster().feature_parties() {
        let blinder = Blinder::generate(rng);
        let digests: Vec<_> = (0..widths.of(partner)).map(|index| numbered(digest, index)).collect();
        link.send_array(partner, LABEL_DIGESTS, &blinder.blind_ids(Hash::Sha256, &digests))?;
        let keyed = blind_received(link, partner, COLUMN_DIGESTS, widths.of(partner), &blinder)?;
        link.send_array(partner, KEYED_DIGESTS, &keyed)?;
    }
    Ok(())
}

/// Runs a feature party's side, and lists its columns that are copies.
pub fn copies_of_label(context: &mut Context, columns: &Mat<f64>) -> Result<Vec<usize>> {
    let Context { link, rng, .. } = context;
    let (label, blinder) = (link.roster().label_party(), Blinder::generate(rng));
    // A column of more values keeps a random digest. The index in each keeps equal columns from looking
    // alike.
    let mut digests: Vec<_> = (0..columns.ncols()).map(|_| rng.bytes()).collect();
    for (index, slot) in digests.iter_mut().enumerate() {
        if gap(columns.col_as_slice(index)).is_some() {
            *slot = numbered(digest(columns.col_as_slice(index)), index);
        }
    }
    link.send_array(label, COLUMN_DIGESTS, &blinder.blind_ids(Hash::Sha256, &digests))?;
    let labels = blind_received(link, label, LABEL_DIGESTS, columns.ncols(), &blinder)?;
    let keyed = link.receive_array(label, KEYED_DIGESTS, columns.ncols())?;
    Ok((0..keyed.len()).filter(|&column| keyed[column] == labels[column]).collect())
}

/// Hashes which rows have the first row's value.
fn digest<T: PartialEq>(column: &[T]) -> [u8; 32] {
    let like_first = Bits::from_bools(&Vec::from_iter(column.iter().map(|value| *value == column[0])));
    Hash::Sha256.of("label copy", &[bytemuck::cast_slice(like_first.words())])
}

fn numbered(digest: [u8; 32], index: usize) -> [u8; 32] {
    Hash::Sha256.of("label copy of a column", &[&digest, &(index as u64).to_le_bytes()])
}

fn blind_received(
    link: &mut Link,
    from: PartyId,
    kind: Array<Point>,
    count: usize,
    blinder: &Blinder,
) -> Result<Vec<Point>> {
    let points = link.receive_array(from, kind, count)?;
    blinder.blind_points(&points).ok_or_else(|| link.violation(from, "a point that is not in the group"))
}
