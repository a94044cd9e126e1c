//! Random streams that two feature parties share and the coordinator, who relays, cannot read.
//!
//! ```text
//! features → coordinator   key share    a fresh Diffie–Hellman share, signed with its pinned key
//! coordinator → features   key shares   everyone's
//! first → others           common seed  through the coordinator, under their streams: one stream for all
//! ```
//!
//! With one feature party there is no pair, and nothing is sent. Where several label parties have one
//! partner, they take the place of the feature parties here.

use std::collections::BTreeMap;

use rand::RngExt;
use serde::{Deserialize, Serialize};
use verfed_core::{PartyId, Result};
use verfed_crypto::ecdh::{Blinder, Point};
use verfed_crypto::{Id, Permutation, Prg, Secret};
use verfed_net::{Fingerprint, Key, Link, Message, RunId, Signature};
use zeroize::Zeroizing;

const KEY_SHARE: Message<KeyShare> = Message::new("key share");
const COMMON_SEED: Message<[u8; 32]> = Message::new("common seed");
const KEY_SHARES: Message<Vec<KeyShare>> = Message::new("key shares");

/// This party's stream with each other feature party. Both ends must draw the same amounts in the
/// same order, and then every mask is used once.
#[derive(Default)]
pub struct PairwiseMasks {
    /// The stream with each other party, and the sign with which this party adds it.
    streams: BTreeMap<PartyId, (i64, Prg)>,
    /// The stream that all feature parties have.
    common: Option<Prg>,
}

impl PairwiseMasks {
    /// Agrees on a stream with each other feature party. `pins` holds every party's fingerprint, in the
    /// roster's order.
    pub fn agree(
        link: &mut Link,
        key: &Key,
        pins: &[Fingerprint],
        run: RunId,
        rng: &mut Prg,
    ) -> Result<Self> {
        let (me, coordinator, partners) =
            (link.me(), link.coordinator(), link.roster().coordinated_parties());
        if partners.len() > 1 && link.is_coordinator() {
            let shares =
                partners.iter().map(|&partner| link.receive(partner, KEY_SHARE)).collect::<Result<_>>()?;
            link.broadcast(KEY_SHARES, &shares)?;
            for &other in &partners[1..] {
                let seed = link.receive(partners[0], COMMON_SEED)?;
                link.send(other, COMMON_SEED, &seed)?;
            }
        }
        if partners.len() == 1 || !partners.contains(&me) {
            return Ok(Self::default());
        }

        let blinder = Blinder::generate(rng);
        let point = blinder.blind_ids(verfed_crypto::Hash::Sha256, &[b"verfed pair generator"])[0];
        let signed = |point: Point| [&b"verfed key share\0"[..], &run, &point].concat();
        link.send(coordinator, KEY_SHARE, &KeyShare { point, signature: key.sign(&signed(point)) })?;
        let shares = link.receive(coordinator, KEY_SHARES)?;
        let stream = |(place, &other): (usize, &PartyId)| {
            let share = shares
                .get(place)
                .filter(|share| share.signature.verify(pins[other.index()], &signed(share.point)))?;
            let common = Zeroizing::new(blinder.blind_points(&[share.point])?);
            let points = if me < other { [point, share.point] } else { [share.point, point] };
            let seed = Secret::new(&common[0]).derive(points.concat()).derive(run);
            Some((other, (if me < other { 1 } else { -1 }, seed.generator())))
        };
        let streams =
            partners.iter().enumerate().filter(|&(_, &other)| other != me).map(stream).collect::<Option<_>>();
        let mut streams: BTreeMap<_, (_, Prg)> =
            streams.ok_or_else(|| link.violation(coordinator, "a key share that its owner did not sign"))?;

        let mut masked = |seed: [u8; 32], other| {
            let mask: [u8; 32] = streams.get_mut(&other).expect("every pair has a stream").1.bytes();
            std::array::from_fn(|index| seed[index] ^ mask[index])
        };
        let seed = Zeroizing::new(if me == partners[0] {
            rng.bytes()
        } else {
            masked(link.receive(coordinator, COMMON_SEED)?, partners[0])
        });
        for &other in partners[1..].iter().filter(|_| me == partners[0]) {
            link.send(coordinator, COMMON_SEED, &masked(*seed, other))?;
        }
        Ok(Self { streams, common: Some(Prg::from_seed(&seed)) })
    }

    /// Draws the streams for steps that leave one party out. Every party must call it, so that all keep in
    /// step.
    pub(crate) fn without(&mut self, me: PartyId, absent: PartyId) -> Self {
        let streams = self.streams.iter_mut().filter(|(other, _)| ![me, **other].contains(&absent));
        Self {
            streams: streams.map(|(&other, (sign, stream))| (other, (*sign, stream.fork()))).collect(),
            common: self.common.as_mut().map(Prg::fork),
        }
    }

    /// Adds masks that cancel in the sum over all feature parties, modulo a small number.
    pub fn mask_modulo(&mut self, values: &mut [u64], modulus: u64) {
        for (sign, stream) in self.streams.values_mut() {
            for value in values.iter_mut() {
                let mask = stream.random::<u64>() % modulus;
                *value = (*value + if *sign > 0 { mask } else { modulus - mask }) % modulus;
            }
        }
    }

    /// Draws the next numbers of the stream that all feature parties have.
    pub fn common(&mut self) -> impl Iterator<Item = u64> {
        self.common.as_mut().expect("feature parties pair up when they connect").random_iter()
    }

    /// Adds masks that cancel in the sum over all feature parties.
    pub fn mask_for_sum(&mut self, values: &mut [i64]) {
        for (sign, stream) in self.streams.values_mut() {
            for value in values.iter_mut() {
                *value = value.wrapping_add(sign.wrapping_mul(stream.random()));
            }
        }
    }

    /// Draws the keys of fresh masks for every id. Each feature party must call it at the same step.
    pub(crate) fn by_id(&mut self) -> IdMasks {
        IdMasks(
            self.streams
                .values_mut()
                .map(|(sign, stream)| (*sign, Permutation::new(&Zeroizing::new(stream.bytes()))))
                .collect(),
        )
    }

    /// Draws the next masks of the stream with `other`.
    pub fn masks(&mut self, other: PartyId) -> impl Iterator<Item = u64> {
        let (_, stream) = self.streams.get_mut(&other).expect("feature parties pair up when they connect");
        stream.random_iter()
    }
}

/// A mask for each id, which cancels in the sum over all feature parties.
#[derive(Default)]
pub(crate) struct IdMasks(Vec<(i64, Permutation)>);

impl IdMasks {
    pub fn of(&self, id: &Id) -> i64 {
        let masks =
            self.0.iter().map(|(sign, key)| sign.wrapping_mul(key.apply(u128::from_be_bytes(*id)) as i64));
        masks.fold(0, i64::wrapping_add)
    }
}

#[derive(Clone, Deserialize, Serialize)]
struct KeyShare {
    point: Point,
    signature: Signature,
}

#[cfg(test)]
mod tests {
    use verfed_core::Fault;
    use verfed_testing::roster;

    use super::*;
    use crate::testing::{keys, world};

    #[test]
    fn masks_hide_each_party_and_cancel_in_the_sum() {
        let masked = world(&roster(3), |context| {
            let mut values = [context.link.me().index() as i64; 2];
            context.masks.mask_for_sum(&mut values);
            values
        });
        assert!(
            masked[1..].iter().all(|values| values[0].unsigned_abs() > 1 << 40 && values[0] != values[1])
        );
        assert_eq!(masked.iter().fold(0i64, |sum, values| sum.wrapping_add(values[1])), 1 + 2 + 3);
    }

    #[test]
    fn the_coordinator_cannot_pass_off_a_share_of_its_own() {
        let (roster, keys) = (roster(2), keys(&roster(2)));
        let pins: Vec<_> = keys.iter().map(Key::fingerprint).collect();
        let results = world(&roster, |context| {
            // The second shop's share is signed with the bank's key.
            let key = &keys[context.link.me().index() % 2];
            let error = PairwiseMasks::agree(&mut context.link, key, &pins, [0; 16], &mut context.rng).err();
            error.inspect(|error| context.link.abort(error))
        });
        let error = results[1].as_ref().unwrap();
        assert_eq!(error.fault(), Fault::Peer);
        assert!(error.to_string().contains("its owner did not sign"), "{error}");
    }
}
