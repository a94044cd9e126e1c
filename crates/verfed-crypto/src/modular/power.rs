//! Powers of bases that are used once.

use zeroize::Zeroizing;

use super::ring::{Batch, Ring};
use super::words::Words;
use crate::lanes::Octet;

/// The bits of a secret exponent that one product takes in. Every look-up reads the whole table, so a wider
/// window would cost more than it saves.
const SECRET_WINDOW: usize = 4;

/// The most bits of a public exponent that one product takes in.
const PUBLIC_WINDOW: usize = 6;

/// Raises each lane to its own exponent, in constant time. The exponents repeat across the lanes.
pub(crate) fn power(ring: &mut Ring, base: &Batch, exponents: &[&Words]) -> Batch {
    let mut table = Zeroizing::new(Vec::with_capacity(base.len() << SECRET_WINDOW));
    let mut factor = ring.one();
    table.extend_from_slice(&factor);
    for _ in 1..1 << SECRET_WINDOW {
        ring.multiply(&mut factor, base);
        table.extend_from_slice(&factor);
    }

    let (mut result, mut indices) = (ring.one(), Zeroizing::new(Octet::default()));
    for start in (0..64 * exponents[0].len()).step_by(SECRET_WINDOW).rev() {
        for (lane, exponent) in exponents.iter().cycle().take(ring.lanes()).enumerate() {
            indices.0[lane] = exponent.field(start, SECRET_WINDOW) * ring.lanes() as u64 + lane as u64;
        }
        ring.look_up(&table, &indices, &mut factor);
        ring.square(&mut result, SECRET_WINDOW);
        ring.multiply(&mut result, &factor);
    }
    result
}

/// Raises all lanes to one exponent, by sliding windows. The time depends on the exponent alone.
pub(crate) fn power_vartime(ring: &mut Ring, base: &Batch, exponent: &Words) -> Batch {
    let mut square = base.clone();
    ring.square(&mut square, 1);
    let mut odd_powers = vec![base.clone(); 1 << (PUBLIC_WINDOW - 1)];
    for index in 1..odd_powers.len() {
        odd_powers[index] = odd_powers[index - 1].clone();
        ring.multiply(&mut odd_powers[index], &square);
    }

    let (mut result, mut remaining) = (ring.one(), 64 * exponent.len());
    while remaining > 0 {
        if exponent.field(remaining - 1, 1) == 0 {
            ring.square(&mut result, 1);
            remaining -= 1;
            continue;
        }
        let widest = remaining.min(PUBLIC_WINDOW);
        let window = exponent.field(remaining - widest, widest);
        let zeros = window.trailing_zeros() as usize;
        ring.square(&mut result, widest - zeros);
        ring.multiply(&mut result, &odd_powers[window as usize >> (zeros + 1)]);
        remaining -= widest - zeros;
    }
    result
}
