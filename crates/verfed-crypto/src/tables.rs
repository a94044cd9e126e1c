//! The pads of a one-of-64 transfer, from those of six one-of-two transfers.

/// The entries in a table.
pub const ENTRIES: usize = 64;
/// The words in each transfer's pad: 32 bits for each of the entries that it covers.
pub const PAD_WORDS: usize = ENTRIES / 4;

/// Adds both pads of the transfers for one `bit` of the place to the low 32 bits of some rows' entries.
/// Entries and pads both go place after place, each with all the rows.
pub fn add_pads(entries: &mut [u64], bit: usize, pads: &[Vec<u64>; 2]) {
    let rows = entries.len() / ENTRIES;
    for (place, entries) in entries.chunks_mut(rows).enumerate() {
        let (word, shift) = part(place, bit);
        for (entry, pad) in entries.iter_mut().zip(&pads[place >> bit & 1][word * rows..]) {
            *entry ^= pad >> shift;
        }
    }
}

/// Computes the pad of the one entry of a row whose pads the receiver has, in the low 32 bits.
pub fn pad_of(place: usize, row: usize, pads: &[Vec<u64>]) -> u64 {
    let of_bit = |(bit, pads): (usize, &Vec<u64>)| {
        let (word, shift) = part(place, bit);
        pads[word * (pads.len() / PAD_WORDS) + row] >> shift
    };
    pads.iter().enumerate().map(of_bit).fold(0, |all, pad| all ^ pad)
}

/// Finds the word and the shift of an entry's part of a pad: its place with that bit left out.
#[inline(always)]
fn part(place: usize, bit: usize) -> (usize, usize) {
    let rest = place >> (bit + 1) << bit | place & ((1 << bit) - 1);
    (rest / 2, rest % 2 * 32)
}
