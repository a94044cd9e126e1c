//! The digests by which a checkpoint of format 1 knows its data and its features.

use postcard::ser_flavors::Flavor;
use serde::Serialize;
use sha2::{Digest, Sha256};
use verfed_crypto::Secret;
use verfed_data::bins::{ColumnRules, Trend};
use verfed_data::encoding::Feature;
use verfed_data::table::{self, Column};

use crate::store::checkpoint::records::signature;
use crate::store::convert::Stored;
use crate::store::model::v1;

/// Hashes the rows that take part, with their released labels, marks and candidate columns.
pub fn data_digest(
    ids: &[&str],
    labels: Option<&[bool]>,
    test_marks: Option<&[bool]>,
    candidates: &[Column],
    rules: &[ColumnRules],
) -> [u8; 32] {
    let columns = candidates.iter().map(|Column { name, values, .. }| match values {
        table::Values::Numbers(numbers) => (name, Values::Numbers(numbers)),
        table::Values::Categories { levels, codes } => (name, Values::Categories { levels, codes }),
    });
    let rules = rules.iter().map(|rules| {
        let trends = [Trend::Auto, Trend::Ascending, Trend::Descending, Trend::None];
        let trend = trends.iter().take_while(|&&trend| trend != rules.trend).count();
        (&rules.special_numbers, &rules.special_levels, &rules.cuts, &rules.groups, trend, rules.keep)
    });
    let all = (ids, labels, test_marks, columns.collect::<Vec<_>>(), rules.collect::<Vec<_>>());
    postcard::serialize_with_flavor(&all, Hashing::default()).expect("tables are plain data")
}

/// Hashes the training rows, and the features that were fitted on them.
pub fn features_digest(train: &[usize], features: &[Feature], secret: &Secret) -> [u8; 32] {
    let features: Vec<_> = features.iter().map(v1::Feature::of).collect();
    signature(secret, &serde_json::to_vec(&(train, features)).expect("features are plain data"))
}

#[derive(Serialize)]
enum Values<'a> {
    Numbers(&'a [f64]),
    Categories { levels: &'a [String], codes: &'a [u32] },
}

/// A sink that hashes a value's postcard encoding, without holding the encoding.
#[derive(Default)]
struct Hashing(Sha256);

impl Flavor for Hashing {
    type Output = [u8; 32];

    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.try_extend(&[byte])
    }

    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        self.0.update(bytes);
        Ok(())
    }

    fn finalize(self) -> postcard::Result<[u8; 32]> {
        Ok(self.0.finalize().into())
    }
}
