//! Finding the largest of many shared numbers in few exchanges.
//!
//! Every pair within a group is compared at once, and the groups' winners form the next groups. Groups grow
//! as they get fewer, since rounds then cost more than gates.

use verfed_core::Result;
use verfed_crypto::bits::Bits;

use super::pair::Pair;
use super::planes::Binary;

impl Pair<'_> {
    /// Finds the largest number in each of `contests` lists at once, and returns its entry of `labels`. Entry
    /// `i` of list `c` is at `i·contests + c`. Of equal numbers the first wins.
    pub fn label_of_largest(&mut self, numbers: &Binary, labels: &Binary, contests: usize) -> Result<Binary> {
        let mut entries = Binary([&numbers.0[..], &labels.0].concat());
        while entries.count() > contests {
            let count = entries.count() / contests;
            let size = match count {
                ..=24 => count,
                25..=192 => 8,
                _ => 4,
            };
            // A short last group repeats its last entry, which then loses the ties.
            let member = |member: usize| {
                let entry = |group: usize| (group * size + member).min(count - 1) * contests;
                entries.pick(&Vec::from_iter(
                    (0..count.div_ceil(size)).flat_map(|group| entry(group)..entry(group) + contests),
                ))
            };
            entries = self.winners(&Vec::from_iter((0..size).map(member)), numbers.width())?;
        }
        Ok(Binary(entries.0.split_off(numbers.width())))
    }

    /// Picks, at each place, the member whose low `width` planes hold the largest number.
    fn winners(&mut self, members: &[Binary], width: usize) -> Result<Binary> {
        let size = members.len();
        let pairs: Vec<_> =
            (0..size).flat_map(|later| (0..later).map(move |earlier| [earlier, later])).collect();
        let side = |side: usize| {
            Binary(
                (0..width)
                    .map(|bit| Bits::concat(pairs.iter().map(|pair| &members[pair[side]].0[bit])))
                    .collect(),
            )
        };
        let later_wins = self.is_less(&side(0), &side(1))?.split(pairs.len());
        let beats = |member: usize, other: usize| {
            let (earlier, later) = (member.min(other), member.max(other));
            let outcome = &later_wins[later * (later - 1) / 2 + earlier];
            if member == later { outcome.clone() } else { self.not(outcome) }
        };
        let against = |step: usize| {
            Bits::concat(&Vec::from_iter((0..size).map(|member| beats(member, (member + step) % size))))
        };
        let wins = self.all_of((1..size).map(against).collect())?;
        let kept = self.keep_where(&wins, &Binary::concat(&Vec::from_iter(members)))?;
        let only = |plane: &Bits| {
            plane.split(size).into_iter().reduce(|all, part| &all ^ &part).expect("a group has members")
        };
        Ok(Binary(kept.0.iter().map(only).collect()))
    }
}
