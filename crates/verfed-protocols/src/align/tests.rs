use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use proptest::prelude::*;
use verfed_core::Epsilon;
use verfed_crypto::{Hash, Secret};
use verfed_net::Recorder;
use verfed_testing::{generator, roster, seeded};

use super::AlignProtocol::{Ecdh, Ot, Rsa};
use super::pairing::Pairing;
use super::*;
use crate::testing::world;

/// One range of numbers a party, the coordinator's first.
type Sets<'a> = &'a [Range<usize>];

fn ids(numbers: Range<usize>) -> Vec<Id> {
    numbers.map(|number| Hash::Sha256.short("test", &[&number.to_le_bytes()])).collect()
}

fn own(context: &Context, sets: Sets) -> Range<usize> {
    sets[context.link.me().index()].clone()
}

fn using(protocol: AlignProtocol) -> AlignSettings {
    AlignSettings { protocol, ..Default::default() }
}

fn agree(context: &mut Context, settings: &AlignSettings, ids: usize, buckets: usize) -> Result<Plan> {
    let mut plan = Plan::agree(context, settings, SetSize::new(ids, 0), &Secret::new(b"secret"), [0; 16])?;
    plan.buckets = buckets;
    Ok(plan)
}

fn align_own(
    context: &mut Context,
    settings: &AlignSettings,
    sets: Sets,
    buckets: usize,
) -> Result<Vec<usize>> {
    let own = own(context, sets);
    let plan = agree(context, settings, own.len(), buckets)?;
    Ok(align(context, &plan, &ids(own.clone()))?.into_iter().map(|index| own.start + index).collect())
}

/// Checks that all parties get the true intersection in one order, and returns that.
fn aligned(settings: &AlignSettings, sets: Sets, buckets: usize) -> Vec<usize> {
    let results =
        world(&roster(sets.len() - 1), |context| align_own(context, settings, sets, buckets).unwrap());
    assert!(results.iter().all(|order| *order == results[0]));
    let expected: BTreeSet<_> =
        sets[0].clone().filter(|id| sets.iter().all(|set| set.contains(id))).collect();
    assert_eq!((results[0].len(), results[0].iter().copied().collect()), (expected.len(), expected));
    results[0].clone()
}

/// Records what each party receives while it does `work`.
fn received(parties: usize, work: impl Fn(&mut Context) + Sync) -> Vec<Vec<(&'static str, Vec<u8>)>> {
    world(&roster(parties - 1), |context| {
        let recorder = Recorder::attach(&mut context.link);
        work(context);
        recorder.take().0
    })
}

fn counted(context: &mut Context, sets: Sets, epsilon: Option<f64>) -> usize {
    let settings =
        AlignSettings { count_epsilon: epsilon.map(|value| value.try_into().unwrap()), ..Default::default() };
    let secret = Secret::new(&[context.link.me().index() as u8]);
    count(context, &settings, ids(own(context, sets)), &secret).unwrap()
}

fn sets(largest: usize, parties: Range<usize>) -> impl Strategy<Value = Vec<Range<usize>>> {
    let set = (0..largest / 3, prop_oneof![1 => 0..2usize, 8 => 0..largest]);
    prop::collection::vec(set.prop_map(|(first, size)| first..first + size), parties)
}

fn with_either_hash(protocol: AlignProtocol) -> impl Strategy<Value = (AlignProtocol, AlignHash)> {
    (Just(protocol), prop::sample::select(&[AlignHash::Sha256, AlignHash::Sm3][..]))
}

macro_rules! exact {
    ($($name:ident: $protocol:expr, $cases:literal cases of $largest:literal ids in $buckets:expr;)*) => {$(
        proptest! {
            #![proptest_config(seeded($cases))]

            #[test]
            fn $name(
                (protocol, hash) in with_either_hash($protocol),
                sets in sets($largest, 2..5),
                buckets in $buckets,
            ) {
                aligned(&AlignSettings { protocol, hash, ..Default::default() }, &sets, buckets);
            }
        }
    )*};
}

exact! {
    ot_finds_exactly_the_common_ids: Ot, 12 cases of 3000 ids in 1..4usize;
    ecdh_finds_exactly_the_common_ids: Ecdh, 16 cases of 300 ids in 1..5usize;
    rsa_finds_exactly_the_common_ids: Rsa, 4 cases of 30 ids in 1..3usize;
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn a_count_is_the_size_of_the_intersection(sets in sets(200, 2..3)) {
        let expected = sets[0].clone().filter(|id| sets[1].contains(id)).count();
        prop_assert_eq!(world(&roster(1), |context| counted(context, &sets, None)), [expected; 2]);
    }
}

#[test]
fn sizes_around_a_block_are_exact() {
    for (protocol, block) in [(Ecdh, ecdh::CHUNK), (Rsa, rsa::CHUNK)] {
        aligned(&using(protocol), &[0..block - 1, 5..5 + block], 1);
        aligned(&using(protocol), &[0..block + 1, 5..6 + block], 1);
    }
    for size in [tags::CHUNK - 1, tags::CHUNK, tags::CHUNK + 1] {
        assert_eq!(aligned(&using(Ot), &[size - 50..size + 50, 0..size], 1).len(), 50);
    }
    // The last size whose store fits one message of corrections, and the first that takes two.
    let messages = |size| verfed_crypto::ot::Parameters::chunks(size).len();
    let edge = (0..).find(|&size| messages(size + 1) == 2).unwrap();
    for size in [edge, edge + 1] {
        aligned(&using(Ot), &[0..size, 5..5 + size], 1);
    }
}

#[test]
fn the_smallest_memory_sets_the_buckets_and_their_edges_are_exact() {
    for (size, buckets) in [(2047, 2), (2048, 2), (2049, 3)] {
        let results = world(&roster(1), |context| {
            let (own, memory) = [(0..size, usize::MAX), (1000..1100, 0)][context.link.me().index()].clone();
            let plan =
                Plan::agree(context, &using(Ot), SetSize::new(own.len(), memory), &Secret::new(b""), [0; 16])
                    .unwrap();
            let common = align(context, &plan, &ids(own.clone())).unwrap();
            (plan.buckets, common.into_iter().map(|index| own.start + index).collect::<BTreeSet<_>>())
        });
        assert!(results.iter().all(|result| *result == (buckets, (1000..1100).collect())));
    }
    assert_eq!([[0; 16], [0x54; 16], [0x56; 16], [0xff; 16]].map(|id| bucket_of(&id, 3)), [0, 0, 1, 2]);
}

#[test]
fn padding_leaves_a_bucket_no_real_chance_to_overflow() {
    let mut plan = world(&roster(1), |context| agree(context, &using(Ot), 0, 1).unwrap()).remove(0);
    for (ids, buckets) in [(1000, 500), (2049, 3), (1_000_000, 4), (1_000_000_000, 900_000)] {
        plan.buckets = buckets;
        let capacity = plan.capacity(ids) as f64;
        // Chernoff's bound on a binomial tail, by relative entropy.
        let (share, chance) = (capacity / ids as f64, 1.0 / buckets as f64);
        let entropy =
            share * (share / chance).log2() + (1.0 - share) * ((1.0 - share) / (1.0 - chance)).log2();
        assert!(ids as f64 * entropy - (32.0 * buckets as f64).log2() > 40.0, "{ids} in {buckets}");
    }
}

#[test]
fn message_sizes_say_nothing_of_the_buckets_or_the_overlap() {
    let sizes = |sets: Sets| {
        let transcripts = received(2, |context| drop(align_own(context, &using(Ot), sets, 3).unwrap()));
        transcripts.concat().into_iter().map(|(name, bytes)| (name, bytes.len())).collect::<Vec<_>>()
    };
    assert_eq!(sizes(&[0..900, 0..1000]), sizes(&[5000..5900, 7000..8000]));
}

#[test]
fn the_smaller_set_takes_the_costly_side() {
    for sets in [[19_995..20_005, 0..20_000], [0..20_000, 19_995..20_005]] {
        let transcripts =
            received(2, |context| assert_eq!(align_own(context, &using(Ot), &sets, 1).unwrap().len(), 5));
        assert!(transcripts.concat().iter().map(|(_, bytes)| bytes.len()).sum::<usize>() < 12 * 20_000);
    }
}

#[test]
fn among_several_a_feature_party_is_sent_no_tag_and_only_the_marks_that_all_share() {
    for protocol in [Ot, Ecdh, Rsa] {
        let transcripts = received(3, |context| {
            drop(align_own(context, &using(protocol), &[0..20, 0..12, 9..20], 1).unwrap())
        });
        for transcript in &transcripts[1..] {
            let marks = transcript.iter().filter(|(name, _)| ["matches", "tags"].contains(name));
            assert_eq!(marks.flat_map(|(_, bits)| bits).map(|bits| bits.count_ones()).sum::<u32>(), 3);
        }
        let page = include_str!("../../../../docs/security.md");
        for (name, _) in transcripts.concat() {
            assert!(page.contains(&format!("`{name}`")), "{name}");
        }
    }
}

#[test]
fn the_order_is_that_of_no_file_and_repeats_under_any_protocol_and_buckets() {
    let order = aligned(&using(Ot), &[0..100, 50..200], 1);
    assert!(!order.is_sorted() && !order.is_sorted_by_key(|&number| ids(number..number + 1)));
    assert_eq!(order, aligned(&using(Ecdh), &[20..100, 50..150], 3));
}

#[test]
fn buckets_can_be_aligned_in_any_order_and_again_from_a_stored_plan() {
    let results = world(&roster(1), |context| {
        let ids = ids(own(context, &[0..60, 40..90]));
        let stored = postcard::to_stdvec(&agree(context, &using(Ecdh), ids.len(), 2).unwrap()).unwrap();
        [1, 0, 1].map(|bucket| {
            let members: Vec<_> = ids.iter().copied().filter(|id| bucket_of(id, 2) == bucket).collect();
            let marks =
                align_bucket(context, &postcard::from_bytes(&stored).unwrap(), bucket, &members).unwrap();
            members.into_iter().zip(marks).filter_map(|(id, mark)| mark.then_some(id)).collect::<Vec<_>>()
        })
    });
    let expected = [1, 0, 1]
        .map(|bucket| ids(40..60).into_iter().filter(|id| bucket_of(id, 2) == bucket).collect::<Vec<_>>());
    assert_eq!(results, [expected.clone(), expected]);
}

#[test]
fn altered_messages_end_the_job_with_the_peers_fault() {
    for (protocol, altered, cause) in [
        (Ot, "matches", "other common rows"),
        (Ot, "transfer offer", "not in the group"),
        (Ot, "transfer choices", "not in the group"),
        (Ecdh, "blinded ids", "not in the group"),
        (Ecdh, "keyed ids", "not in the group"),
        (Rsa, "modulus", "not an RSA key's"),
        (Ot, "set size", "past the limit"),
        (Ot, "bucket plan", "number of buckets"),
    ] {
        let results = world(&roster(1), |context| {
            context.link.tap = Some(Box::new(move |_, name, bytes| match name {
                _ if name != altered => {}
                "set size" => bytes[2] = 1,
                "bucket plan" => bytes[0] = 0,
                _ => bytes.fill(0xff),
            }));
            let result = align_own(context, &using(protocol), &[0..20, 10..40], 1);
            if let Err(error) = &result {
                context.link.abort(error);
            }
            result.err()
        });
        let blames = |error: &verfed_core::Error| {
            error.fault() == verfed_core::Fault::Peer && error.to_string().contains(cause)
        };
        assert!(results.iter().flatten().any(blames), "{altered}: {results:?}");
    }
}

#[test]
fn shuffled_replies_give_the_outputs_and_hide_whose_they_are() {
    let results = world(&roster(1), |context| {
        let pairing = Pairing { peer: context.link.peers()[0], hash: Hash::Sm3, theirs: 200 };
        match context.link.me().index() {
            0 => ecdh::finder(context, pairing, &ids(0..200)).unwrap(),
            _ => ecdh::keyholder(context, pairing, &ids(0..200), ecdh::Replies::Shuffled).unwrap(),
        }
    });
    assert_eq!(results[0].iter().collect::<HashSet<_>>(), results[1].iter().collect());
    assert!(results[0].iter().zip(&results[1]).filter(|(a, b)| a == b).count() < 8);
}

#[test]
fn a_private_count_repeats_until_either_list_changes() {
    let private = |sets: Sets| {
        let counts = world(&roster(1), |context| counted(context, sets, Some(0.5)));
        assert_eq!(counts[0], counts[1]);
        counts[0] as f64
    };
    assert_eq!(private(&[0..100, 50..150]), private(&[0..100, 50..150]));
    let errors: Vec<_> = (150..170).map(|end| private(&[0..100, 50..end]) - 50.0).collect();
    let (mean, square) =
        (errors.iter().sum::<f64>() / 20.0, errors.iter().map(|error| error * error).sum::<f64>() / 20.0);
    assert!(mean.abs() < 3.0 && (2.0..7.0).contains(&square.sqrt()), "{errors:?}");
}

#[test]
fn each_partys_noise_follows_the_others_list_too() {
    // The shop's list stays the same, and so does its generator. Only its noise can change its dummies.
    let from_shop = |bank: Range<usize>| {
        let transcripts = received(2, |context| _ = counted(context, &[bank.clone(), 0..10], Some(0.2)));
        let page = include_str!("../../../../docs/security.md");
        for (name, _) in transcripts.concat() {
            assert!(page.contains(&format!("`{name}`")), "{name}");
        }
        transcripts[0].iter().find(|(name, _)| *name == "blinded ids").unwrap().1.clone()
    };
    assert!(from_shop(0..20) == from_shop(0..20));
    assert!((1..4).any(|first| from_shop(first..first + 20) != from_shop(0..20)));
}

#[test]
fn the_noise_is_discrete_laplace() {
    let (mut rng, draws) = (generator(1), 40_000);
    let mut frequencies = [0.0; 43];
    for _ in 0..draws {
        frequencies[count::noise(Epsilon::ONE, &mut rng)] += 1.0 / draws as f64;
    }
    // `tanh(1/2)·e^−k` at 0 to 3, and the square root of twice the variance `2e/(e − 1)²`.
    for (distance, chance) in [0.46212, 0.17000, 0.06254, 0.02301].into_iter().enumerate() {
        assert!(
            [21 - distance, 21 + distance].iter().all(|&draw| (frequencies[draw] - chance).abs() < 0.008)
        );
    }
    assert!((count_noise(Epsilon::ONE) - 1.9190).abs() < 1e-4);
}
