use std::collections::HashSet;

use super::*;

struct Ends {
    sender: Sender,
    receiver: Receiver,
    rng: Prg,
    bytes: usize,
}

impl Ends {
    fn new(seed: u8) -> Self {
        let mut rng = Prg::from_seed(&[seed; 32]);
        let offer = Offer::new(&mut rng);
        let (sender, choices) = Sender::new(&offer.point(), &mut rng).unwrap();
        Self { sender, receiver: Receiver::new(offer, &choices, &mut rng).unwrap(), rng, bytes: 0 }
    }

    /// Makes transfers, checks that the receiver has the pad that its bit picks, and returns bits and pads.
    fn transfer(&mut self, count: usize, words: usize) -> (Bits, [Vec<u64>; 2]) {
        while let Some(refill) = self.sender.next_refill(count) {
            assert_eq!(self.receiver.next_refill(count), Some(refill));
            let message = match refill {
                Refill::Extension(count) => {
                    let message = self.receiver.extend(count);
                    self.sender.extend(&message);
                    message
                }
                Refill::Silent => {
                    let message = self.sender.expand(&mut self.rng);
                    self.receiver.expand(&message);
                    message
                }
            };
            assert_eq!(message.len(), refill.words());
            self.bytes += 8 * message.len();
        }
        let (pads, (bits, chosen)) = (self.sender.pads(count, words), self.receiver.pads(count, words));
        assert_eq!(chosen.len(), count * words);
        for (index, &pad) in chosen.iter().enumerate() {
            assert_eq!(pad, pads[usize::from(bits.get(index % count))][index], "{index} of {count}");
        }
        (bits, pads)
    }
}

#[test]
fn no_pad_repeats_and_the_bits_are_balanced_before_and_after_the_switch_to_silent_rounds() {
    let (mut ends, mut seen) = (Ends::new(1), HashSet::new());
    for (count, words) in [(0, 1), (1, 5), (4095, 2), (200_000, 1), (150_001, 1), (1_300_000, 1), (63, 3)] {
        let (bits, pads) = ends.transfer(count, words);
        assert!(pads.into_iter().flatten().all(|pad| seen.insert(pad)));
        let ones: u32 = bits.words().iter().map(|word| word.count_ones()).sum();
        assert!((f64::from(ones) - count as f64 / 2.0).abs() <= 2.0 * (count as f64).sqrt(), "{ones}");
    }
    let (_, other_run) = Ends::new(2).transfer(1000, 1);
    assert!(other_run.into_iter().flatten().all(|pad| seen.insert(pad)));
}

#[test]
fn a_small_job_pays_for_no_set_up_and_a_large_one_a_third_of_a_byte_a_transfer() {
    let mut ends = Ends::new(1);
    ends.transfer(1000, 1);
    assert_eq!(ends.bytes, 127 * 4096 / 8);
    ends.transfer(400_000, 1);
    let before = std::mem::take(&mut ends.bytes);
    ends.transfer(3_000_000, 1);
    assert!(before < 1_800_000 && ends.bytes < 1_000_000, "{before} {}", ends.bytes);
}

#[test]
fn points_outside_the_group_are_refused() {
    let mut rng = Prg::from_seed(&[0; 32]);
    assert!(Sender::new(&[0xff; 32], &mut rng).is_none());
    assert!(Receiver::new(Offer::new(&mut rng), &[[0xff; 32]; BASE_TRANSFERS], &mut rng).is_none());
}
