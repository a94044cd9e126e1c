//! Finding the common rows, and putting them in one order.
//!
//! The parties agree on a [`Plan`], which cuts the ids into buckets by their hash. Each bucket is a
//! protocol of its own, with fresh keys, so it can be run again or elsewhere.
//!
//! Every protocol is an oblivious pseudorandom function. One side of a pair, the finder, learns the
//! function at its own ids. The other, the keyholder, sends a tag of it at each of its ids.

mod bucket;
pub mod cached;
mod count;
mod disclosures;
mod ecdh;
mod ot;
mod padding;
mod pairing;
mod plan;
mod relay;
mod rsa;
mod settings;
mod tags;
#[cfg(test)]
mod tests;

pub use bucket::align_bucket;
pub use count::{count, count_noise};
pub use disclosures::{cached_disclosure, count_disclosure, disclosures, padding_disclosure};
pub use padding::compare_padding;
pub use plan::{Naming, Plan, SetSize, bucket_of};
pub use relay::{Buckets, Turn, WorkerSetup, relay};
pub use settings::{AlignHash, AlignProtocol, AlignSettings};

use rayon::prelude::*;
use verfed_core::Result;
use verfed_crypto::Id;

use crate::context::Context;

/// Finds the common ids, and returns their indices into `ids` in the agreed order. The ids must be distinct.
pub fn align(context: &mut Context, plan: &Plan, ids: &[Id]) -> Result<Vec<usize>> {
    let mut sorted: Vec<_> = ids.iter().map(|&id| u128::from_be_bytes(id)).zip(0..).collect();
    sorted.par_sort_unstable();
    let (naming, mut rest, mut common) = (plan.naming(), &sorted[..], Vec::new());
    for bucket in 0..plan.buckets {
        let size = rest.partition_point(|(id, _)| bucket_of(&id.to_be_bytes(), plan.buckets) == bucket);
        let members = rest.split_off(..size).expect("a partition point is within its slice");
        let ids: Vec<_> = members.iter().map(|(id, _)| id.to_be_bytes()).collect();
        let found =
            members.iter().zip(align_bucket(context, plan, bucket, &ids)?).filter(|(_, found)| *found);
        common.extend(found.map(|(&(id, index), _)| (naming.rank(&id.to_be_bytes()), index)));
    }
    common.par_sort_unstable();
    Ok(common.into_iter().map(|(_, index)| index).collect())
}

/// Estimates the bytes of aligning two sets of this size, both ways together.
pub fn traffic(settings: &AlignSettings, ids: usize) -> u64 {
    let function = match settings.protocol {
        AlignProtocol::Ot => ot::traffic(ids),
        AlignProtocol::Ecdh => ecdh::traffic(ids),
        AlignProtocol::Rsa => rsa::traffic(ids),
    };
    let tags = ids * tags::width(1, ids, ids);
    (function + tags + ids / 8 + settings.min_overlap.map_or(0, |_| ecdh::traffic(ids) + tags)) as u64
}
