//! The oblivious key-value store on a random band matrix (Bienstock, Patel, Seo and Yeo, USENIX
//! Security 2023). An id decodes to the XOR of a random half of 256 neighbouring slots.
//!
//! With a tenth more slots than ids, their fit for 2^20 ids has a band of `w` bits fail with
//! probability 2^−(0.2691w − 15.21), which here is 2^−53. Fewer ids fail less often.
//!
//! The slots that are read depend on the ids, as in a hash table.

use aes::cipher::{BlockCipherEncrypt, KeyInit};
use aes::{Aes256Enc, Block};
use bytemuck::{Zeroable, cast};
use rayon::prelude::*;
use zeroize::Zeroizing;

use super::code::VALUE_BITS;
use super::parameters::{BAND, Parameters, REACH, slots};
use crate::lanes::{Kernel, Lanes, Octet};
use crate::{Id, Prg};

/// The slots whose sums are tabled at a time, which then fit in a core's cache.
const STRETCH: usize = 1024;
const BATCH: usize = 512;

/// Each id's row of the matrix, in the order in which the bands start.
pub(super) struct Probes {
    pub parameters: Parameters,
    sorted: Vec<Probe>,
}

#[derive(Clone, Copy, Zeroable)]
struct Probe {
    band: [u64; 4],
    /// `H₁` of the id.
    value: [u8; 16],
    id: Id,
    start: u32,
    index: u32,
}

impl Probes {
    pub fn new(parameters: Parameters, ids: &[Id]) -> Self {
        let mut keys = Prg::from_seed(&parameters.seed);
        let [for_start, for_value, for_low, for_high] =
            [(); 4].map(|()| Aes256Enc::new(&keys.bytes().into()));
        let starts = (slots(parameters.receiver_ids) - REACH) as u128;

        let mut order = vec![0u64; ids.len()];
        order.par_chunks_mut(BATCH).zip(ids.par_chunks(BATCH)).enumerate().for_each(
            |(batch, (order, ids))| {
                for ((entry, random), index) in
                    order.iter_mut().zip(encrypt(&for_start, ids)).zip(batch * BATCH..)
                {
                    let start = ((u128::from_le_bytes(random) >> 64) * starts) >> 64;
                    *entry = (start as u64) << 32 | index as u64;
                }
            },
        );
        order.par_sort_unstable();

        let mut sorted: Vec<Probe> = bytemuck::zeroed_vec(ids.len());
        sorted.par_chunks_mut(BATCH).zip(order.par_chunks(BATCH)).for_each(|(probes, order)| {
            let ids: Vec<_> = order.iter().map(|&entry| ids[entry as u32 as usize]).collect();
            let [values, low, high] = [&for_value, &for_low, &for_high].map(|cipher| encrypt(cipher, &ids));
            for (place, probe) in probes.iter_mut().enumerate() {
                *probe = Probe {
                    band: cast([low[place], high[place]]),
                    value: (u128::from_le_bytes(values[place]) >> (128 - VALUE_BITS)).to_le_bytes(),
                    id: ids[place],
                    start: (order[place] >> 32) as u32,
                    index: order[place] as u32,
                };
            }
        });
        Self { parameters, sorted }
    }

    /// Finds slots that decode to each id's value, by Gaussian elimination within the band. The free slots
    /// stay zero: the store is only ever sent under the transfers' one-time pad.
    pub fn solve(&self) -> Option<Zeroizing<Vec<u128>>> {
        let slots = slots(self.parameters.receiver_ids);
        let (mut bands, mut store) = (vec![[0u128; 2]; slots], Zeroizing::new(vec![0u128; slots]));
        for probe in &self.sorted {
            let (mut slot, mut value) = (probe.start as usize, u128::from_le_bytes(probe.value));
            let [mut low, mut high]: [u128; 2] = cast(probe.band);
            loop {
                if low == 0 {
                    if high == 0 {
                        break (value == 0).then_some(())?;
                    }
                    (low, high, slot) = (high, 0, slot + 128);
                }
                let zeros = low.trailing_zeros();
                (low, high, slot) =
                    (low >> zeros | (high << 1) << (127 - zeros), high >> zeros, slot + zeros as usize);
                if bands[slot][0] == 0 {
                    break (bands[slot], store[slot]) = ([low, high], value);
                }
                (low, high, value) = (low ^ bands[slot][0], high ^ bands[slot][1], value ^ store[slot]);
            }
        }
        substitute(&bands, &mut store);
        Some(store)
    }

    /// Applies `finish` to each id, its value and what it decodes to, in the order in which the ids came.
    pub fn decode(&self, rows: &[Octet], finish: impl Fn(&Id, u128, Octet) -> u128 + Sync) -> Vec<u128> {
        assert_eq!(rows.len(), slots(self.parameters.receiver_ids));
        let stretch = |probe: &Probe| probe.start as usize / STRETCH;
        let stretches: Vec<_> = self.sorted.chunk_by(|a, b| stretch(a) == stretch(b)).collect();
        let tables = || Zeroizing::new(vec![Octet::default(); 4 * (STRETCH + REACH)]);
        let results = stretches.par_iter().map_init(tables, |tables, probes| {
            let first = stretch(&probes[0]) * STRETCH;
            let rows = &rows[first..rows.len().min(first + STRETCH + REACH)];
            let finished = |probes: &[Probe], tables: &[Octet]| {
                let sums = self.parameters.engine.run(Decode { tables, probes });
                let finish =
                    |(probe, sum): (&Probe, _)| finish(&probe.id, u128::from_le_bytes(probe.value), sum);
                probes.iter().zip(sums).map(finish).collect::<Vec<_>>()
            };
            self.parameters.engine.run(Tabulate { rows, tables });
            probes.par_chunks(4 * BATCH).flat_map_iter(|probes| finished(probes, tables)).collect::<Vec<_>>()
        });
        let mut outputs = vec![0; self.sorted.len()];
        for (probe, output) in self.sorted.iter().zip(results.collect::<Vec<_>>().into_iter().flatten()) {
            outputs[probe.index as usize] = output;
        }
        outputs
    }
}

/// Substitutes back, from the last slot. The sums of every four finished slots are tabled.
fn substitute(bands: &[[u128; 2]], store: &mut [u128]) {
    const GROUPS: usize = BAND / 4;
    // Each table is kept twice, so that those of a band's groups lie in one run.
    let mut tables = Zeroizing::new(vec![[0u128; 16]; 2 * GROUPS]);
    let groups = bands.as_chunks::<4>().0.iter().zip(store.as_chunks_mut::<4>().0);
    for (group, (bands, slots)) in groups.enumerate().rev() {
        let later: &[_; GROUPS] =
            tables[(group + 1) % GROUPS..].first_chunk().expect("there are twice as many");
        let mut own = [0u128; 16];
        for offset in (0..4).rev() {
            let ([low, high], rest) = (bands[offset], 4 - offset);
            let beyond: [u8; 32] = cast([low >> rest | high << (128 - rest), high >> rest]);
            let mut sum = slots[offset] ^ own[(low as usize & !1) << offset & 15];
            for (byte, [first, second]) in beyond.into_iter().zip(later.as_chunks().0) {
                sum ^= first[usize::from(byte & 15)] ^ second[usize::from(byte >> 4)];
            }
            slots[offset] = sum;
            (0..16).step_by(2 << offset).for_each(|higher| own[higher | 1 << offset] = own[higher] ^ sum);
        }
        (tables[group % GROUPS], tables[group % GROUPS + GROUPS]) = (own, own);
    }
}

fn encrypt(cipher: &Aes256Enc, ids: &[Id]) -> Vec<Id> {
    let mut blocks = ids.to_vec();
    cipher.encrypt_blocks(Block::cast_slice_from_core_mut(&mut blocks));
    blocks
}

/// The kernel that tables the 16 sums of each four rows.
struct Tabulate<'a> {
    rows: &'a [Octet],
    tables: &'a mut [Octet],
}

impl Kernel for Tabulate<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        for (rows, table) in self.rows.as_chunks::<4>().0.iter().zip(self.tables.as_chunks_mut::<16>().0) {
            for (bit, row) in rows.iter().enumerate() {
                for lower in 0..1 << bit {
                    table[1 << bit | lower] = L::load(&table[lower]).xor(L::load(row)).store();
                }
            }
        }
    }
}

/// The kernel that sums each probe's band, from the tables of [`Tabulate`].
struct Decode<'a> {
    tables: &'a [Octet],
    probes: &'a [Probe],
}

impl Kernel for Decode<'_> {
    type Output = Vec<Octet>;

    #[inline(always)]
    fn run<L: Lanes>(self) -> Vec<Octet> {
        let mut sums = Vec::with_capacity(self.probes.len());
        for probe in self.probes {
            let (start, shift) = (probe.start as usize % STRETCH, probe.start % 4);
            let tables = &self.tables.as_chunks::<16>().0[start / 4..][..REACH / 4];
            let (mut sum, mut carried) = (L::splat(0), 0);
            for (word, tables) in probe.band.iter().zip(tables.as_chunks::<16>().0) {
                let shifted = u128::from(*word) << shift | carried;
                for (nibble, table) in tables.iter().enumerate() {
                    sum = sum.xor(L::load(&table[(shifted as u64 >> (4 * nibble)) as usize & 15]));
                }
                carried = shifted >> 64;
            }
            sums.push(sum.xor(L::load(&tables[BAND / 4][carried as usize & 15])).store());
        }
        sums
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::Engine;
    use crate::ot::tests::{ids, parameters, seeded};

    fn bit_by_bit<T: Default>(probe: &Probe, add: impl Fn(T, usize) -> T) -> T {
        let ones = (0..BAND).filter(|bit| probe.band[bit / 64] >> (bit % 64) & 1 == 1);
        ones.map(|bit| probe.start as usize + bit).fold(T::default(), add)
    }

    proptest! {
        #![proptest_config(seeded(24))]

        #[test]
        fn a_solved_store_gives_each_id_its_value(size in 0..5000usize, seed: u8) {
            let probes = Probes::new(parameters(Engine::current(), size, seed), &ids(0..size));
            let store = probes.solve().unwrap();
            for probe in &probes.sorted {
                let sum = bit_by_bit(probe, |sum: u128, slot| sum ^ store[slot]);
                prop_assert_eq!(sum.to_le_bytes(), probe.value);
            }
        }

        #[test]
        fn decoding_by_tables_is_the_sum_of_the_band(
            size in 0..3000usize, seed: u8, engine in prop::sample::select(Engine::available()),
        ) {
            let probes = Probes::new(parameters(engine, size, seed), &ids(0..3000));
            let mut rng = Prg::from_seed(&[seed; 32]);
            let rows: Vec<_> = (0..slots(size)).map(|_| Octet(cast(rng.bytes::<64>()))).collect();
            let fold =
                |row: Octet| row.0.iter().fold(0u128, |sum, &word| sum.rotate_left(17) ^ u128::from(word));
            let decoded = probes.decode(&rows, |_, _, row| fold(row));
            for probe in &probes.sorted {
                let sum = bit_by_bit(probe, |sum: u128, slot| sum ^ fold(rows[slot]));
                prop_assert_eq!(decoded[probe.index as usize], sum);
            }
        }
    }

    #[test]
    fn more_ids_than_slots_have_no_store() {
        assert!(Probes::new(parameters(Engine::current(), 10, 0), &ids(0..600)).solve().is_none());
    }
}
