//! The last step of every protocol: short tags of the keyholder's outputs, which the finder looks up.

use foldhash::HashMap;
use verfed_core::{PartyId, Result};
use verfed_net::{Array, Link};

use super::pairing::Pairing;

const TAGS: Array<u8> = Array::new("tags");

pub(super) const CHUNK: usize = 1 << 16;

/// Returns the bytes of a tag. In all of `runs` runs, two of the finder's tags, or one of them and one of the
/// keyholder's, are then equal by chance with probability under 2^−40.
pub(super) fn width(runs: usize, finder_ids: usize, keyholder_ids: usize) -> usize {
    let pairs = runs as u128 * finder_ids as u128 * (finder_ids + keyholder_ids) as u128;
    (40 + pairs.next_power_of_two().ilog2() as usize).div_ceil(8)
}

pub(super) fn send(link: &mut Link, finder: PartyId, width: usize, outputs: &[u128]) -> Result<()> {
    for outputs in outputs.chunks(CHUNK) {
        let mut tags = Vec::with_capacity(outputs.len() * width);
        for output in outputs {
            tags.extend_from_slice(&output.to_be_bytes()[..width]);
        }
        link.send_array(finder, TAGS, &tags)?;
    }
    Ok(())
}

/// Receives the tags, and finds each of the finder's outputs' place in the keyholder's list, if it has one.
pub(super) fn look_up(
    link: &mut Link,
    pairing: Pairing,
    width: usize,
    outputs: &[u128],
) -> Result<Vec<Option<u32>>> {
    let padded = |tag: &[u8]| {
        let mut bytes = [0; 16];
        bytes[..width].copy_from_slice(&tag[..width]);
        bytes
    };
    let own: HashMap<_, u32> = outputs.iter().map(|output| padded(&output.to_be_bytes())).zip(0..).collect();
    let mut places = vec![None; outputs.len()];
    for first in (0..pairing.theirs).step_by(CHUNK) {
        let tags = link.receive_array(pairing.peer, TAGS, CHUNK.min(pairing.theirs - first) * width)?;
        for (tag, place) in tags.chunks(width).zip(first as u32..) {
            if let Some(&index) = own.get(&padded(tag)) {
                places[index as usize] = Some(place);
            }
        }
    }
    Ok(places)
}
