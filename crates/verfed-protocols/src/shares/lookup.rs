//! Looking up a table that the first party fills for each row, at an index that neither party knows.
//!
//! ```text
//! second → first   masked operands   its share of each index, under the bits of six fresh transfers
//! first → second   masked tables     every entry less the first party's share, under those transfers' pads
//! ```
//!
//! It is the one-of-64 transfer of Naor and Pinkas (STOC 1999). An entry is padded by one pad of each
//! transfer, as the bits of its place say, and each entry has its own part of every pad.

use verfed_core::Result;
use verfed_crypto::bits::{Bits, pack, packed_words, unpack};
use verfed_crypto::tables::{ENTRIES, PAD_WORDS, add_pads, pad_of};
use verfed_net::Array;

use super::numbers::Shares;
use super::pair::{MASKED_OPERANDS, Pair};
use super::planes::Binary;

const MASKED_TABLES: Array<u64> = Array::new("masked tables");

/// The bits of an index.
pub const INDEX_BITS: usize = ENTRIES.ilog2() as usize;

/// The rows in one message, whose pads stay in cache.
const ROWS_AT_ONCE: usize = 512;

impl Pair<'_> {
    /// Runs the first party's side. `table` gives a row's entries, each with two fields of these `widths`,
    /// which add up to at most 32 bits. Returns its shares of both fields.
    pub fn offer_tables(
        &mut self,
        indices: &Binary,
        widths: [u32; 2],
        table: impl Fn(usize) -> [[u32; 2]; ENTRIES],
    ) -> Result<[Shares; 2]> {
        let rows = indices.count();
        self.context.reserve_transfers(self.peer, [INDEX_BITS * rows, 0])?;
        let theirs = self.exchange(MASKED_OPERANDS, &[], packed_words(rows, INDEX_BITS as u32))?;
        let (theirs, own) = (unpack(&theirs, INDEX_BITS as u32, rows), Bits::values(&indices.0));
        let shares = widths.map(|bits| {
            Shares::new(
                (0..rows).map(|_| u32::from_le_bytes(self.context.rng.bytes()).into()).collect(),
                bits,
            )
        });
        for first in (0..rows).step_by(ROWS_AT_ONCE) {
            let count = ROWS_AT_ONCE.min(rows - first);
            let mut entries = vec![0; ENTRIES * count];
            for (place, row) in (first..first + count).enumerate() {
                let (table, offset) = (table(row), (own[row] ^ theirs[row]) as usize);
                let [low_share, high_share] = [shares[0].words[row], shares[1].words[row]];
                for index in 0..ENTRIES {
                    let [low, high] = table[index ^ offset].map(u64::from);
                    let low = low.wrapping_sub(low_share) & ((1 << widths[0]) - 1);
                    entries[index * count + place] = high.wrapping_sub(high_share) << widths[0] | low;
                }
            }
            let transfers = self.context.reserve_transfers(self.peer, [0; 2])?;
            for bit in 0..INDEX_BITS {
                add_pads(&mut entries, bit, &transfers.send(count, PAD_WORDS));
            }
            self.context.link.send_array(self.peer, MASKED_TABLES, &pack(&entries, widths[0] + widths[1]))?;
        }
        Ok(shares)
    }

    /// Runs the second party's side, and returns its shares of both fields.
    pub fn look_up(&mut self, indices: &Binary, widths: [u32; 2]) -> Result<[Shares; 2]> {
        let (rows, width) = (indices.count(), widths[0] + widths[1]);
        let transfers = self.context.reserve_transfers(self.peer, [0, INDEX_BITS * rows])?;
        let (mut places, mut entries) = (Vec::with_capacity(rows), Vec::with_capacity(rows));
        for first in (0..rows).step_by(ROWS_AT_ONCE) {
            let count = ROWS_AT_ONCE.min(rows - first);
            let (bits, pads): (Vec<_>, Vec<_>) =
                (0..INDEX_BITS).map(|_| transfers.receive(count, PAD_WORDS)).unzip();
            let chosen = Bits::values(&bits);
            entries.extend(chosen.iter().enumerate().map(|(row, &place)| pad_of(place as usize, row, &pads)));
            places.extend(chosen);
        }
        let masked: Vec<_> =
            Bits::values(&indices.0).iter().zip(&places).map(|(own, place)| own ^ place).collect();
        self.exchange(MASKED_OPERANDS, &pack(&masked, INDEX_BITS as u32), 0)?;

        for (entries, places) in entries.chunks_mut(ROWS_AT_ONCE).zip(places.chunks(ROWS_AT_ONCE)) {
            let count = entries.len();
            let packed = self.context.link.receive_array(
                self.peer,
                MASKED_TABLES,
                packed_words(ENTRIES * count, width),
            )?;
            let tables = unpack(&packed, width, ENTRIES * count);
            for (row, (entry, &place)) in entries.iter_mut().zip(places).enumerate() {
                *entry ^= tables[place as usize * count + row];
            }
        }
        let both = Shares::new(entries, width);
        Ok([both.narrowed(widths[0]), both.high_bits(widths[0], widths[1])])
    }
}
