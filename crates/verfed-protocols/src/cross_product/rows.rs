//! The row product: two parties have some factors for each row, and get shares of each row's inner product.
//!
//! ```text
//! first → second   ciphertexts      its factors, encrypted
//! second → first   encrypted sums   each row's sum plus a mask, which the first keeps as its share
//! ```
//!
//! On the lattice a row is a [slot](super::slots), and the shares are then lifted. Under Paillier it is a
//! cross product with a block-diagonal matrix. Every cipher gives shares of the same integers.

use verfed_core::{Result, refuse};
use verfed_crypto::integers::add_products;
use verfed_crypto::lattice::slots::Parameters;

use super::cipher::Cipher;
use super::columns::{Columns, Factor, blocks};
use super::messages::CIPHERTEXTS;
use super::protocol::CrossProduct;
use super::row_shape::{RowFactors, RowShape};
use super::shape::{Operand, Shape};
use super::slots;
use crate::shares::{Pair, Shares};

/// The rows in one cross product. A block-diagonal matrix is mostly zeros, so it is kept small.
const DIAGONAL_ROWS: usize = 256;
/// The rows in one message that is not encrypted.
const PLAIN_ROWS: usize = 8192;

impl CrossProduct {
    /// Runs this party's side of a row product, and returns its shares modulo 2^64.
    pub fn row_shares(&mut self, pair: &mut Pair, own: RowFactors) -> Result<Shares> {
        match self.cipher {
            Cipher::Lattice => self.in_slots(pair, own),
            Cipher::Paillier { .. } => self.by_diagonals(pair, own),
            Cipher::Plain => unencrypted(pair, own),
        }
    }

    /// Returns the bytes that a row product sends, both ways together.
    pub fn row_traffic(&self, shape: RowShape) -> Result<u64> {
        Ok(match self.cipher {
            // Lifting takes a transfer and a word for each row.
            Cipher::Lattice => (slots::traffic(parameters(shape)?, shape) + 24 * shape.rows) as u64,
            Cipher::Paillier { .. } => {
                self.traffic(&diagonal(shape, DIAGONAL_ROWS))? * shape.rows as u64 / DIAGONAL_ROWS as u64
            }
            Cipher::Plain => (8 * shape.rows * shape.terms) as u64,
        })
    }

    fn in_slots(&mut self, pair: &mut Pair, own: RowFactors) -> Result<Shares> {
        let parameters = parameters(own.shape)?;
        let mut residues = self.slot_keys.multiply(pair, parameters, own)?;
        // Lifting takes values in the lower half of the modulus, so each centre is moved to its middle.
        let modulus = parameters.plain_modulus() as i64;
        let middle = if pair.is_first() { modulus / 4 } else { 0 };
        let offset = |row: usize| middle - (own.centre)(row);
        for (row, residue) in residues.iter_mut().enumerate() {
            *residue = (*residue as i64 + offset(row)).rem_euclid(modulus) as u64;
        }
        let lifted = pair.lift(&residues, modulus as u64, 64)?;
        Ok(lifted.plus((0..own.shape.rows).map(|row| -offset(row) as u64)))
    }

    fn by_diagonals(&mut self, pair: &mut Pair, own: RowFactors) -> Result<Shares> {
        let mut shares = Vec::with_capacity(own.shape.rows);
        for rows in blocks(0..own.shape.rows, DIAGONAL_ROWS) {
            let (shape, count, factors) = (diagonal(own.shape, rows.len()), rows.len(), (own.factors)(rows));
            let part = if pair.is_first() {
                let columns = Columns::by_entry(|term, _| factors[term]);
                self.ask(pair.context, pair.peer, Factor { shape, columns })?
            } else {
                let columns =
                    Columns::by_entry(|term, row| if term % count == row { factors[term] } else { 0 });
                self.answer_in_shares(pair.context, pair.peer, Factor { shape, columns })?
            };
            shares.extend(part.into_iter().map(|share| share as u64));
        }
        Ok(Shares::new(shares, 64))
    }
}

fn parameters(RowShape { terms, sum_bits, all_rows, .. }: RowShape) -> Result<Parameters> {
    match Parameters::new(sum_bits + 2, terms, all_rows) {
        Some(parameters) => Ok(parameters),
        None => refuse!("there are too many rows for the cipher"),
    }
}

fn diagonal(RowShape { terms, sum_bits, .. }: RowShape, rows: usize) -> Shape {
    let largest = 2f64.powi(sum_bits as i32 / 2 + 1);
    Shape {
        rows: rows * terms,
        encrypted: Operand { columns: 1, norm: largest * ((rows * terms) as f64).sqrt() },
        plain: Operand { columns: rows, norm: largest * (terms as f64).sqrt() },
    }
}

fn unencrypted(pair: &mut Pair, own: RowFactors) -> Result<Shares> {
    let mut sums = vec![0u64; own.shape.rows];
    for rows in blocks(0..own.shape.rows, PLAIN_ROWS) {
        let factors = (own.factors)(rows.clone());
        if pair.is_first() {
            pair.context.link.send_array(pair.peer, CIPHERTEXTS, bytemuck::cast_slice(&factors))?;
            continue;
        }
        let theirs = pair.context.link.receive_array(pair.peer, CIPHERTEXTS, 8 * factors.len())?;
        let theirs: Vec<i64> = bytemuck::pod_collect_to_vec(&theirs);
        for (own, theirs) in factors.chunks(rows.len()).zip(theirs.chunks(rows.len())) {
            add_products(&mut sums[rows.clone()], own, theirs);
        }
    }
    Ok(Shares::new(sums, 64))
}
