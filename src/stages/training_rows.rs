//! The fingerprints by which a model recognises the rows that it was trained on, so that `evaluate` does not
//! count them.
//!
//! A row is known by its id and its values together. The same person at a later time is another row.

use rayon::prelude::*;
use verfed_data::table::{Column, Values};

use super::read::Input;
use crate::checkpoint::digest;

/// Computes the fingerprint of each of these rows. `columns` holds the values of the model's inputs.
pub(super) fn fingerprints(input: &Input, columns: &[&Column], rows: &[usize]) -> Vec<[u8; 6]> {
    let fingerprint = |&row: &usize| {
        let mut values = Vec::new();
        for column in columns {
            match &column.values {
                Values::Numbers(numbers) if numbers[row].is_nan() => {}
                // Saving a table again may cost its numbers their last digits.
                Values::Numbers(numbers) => values.extend((numbers[row] as f32).to_le_bytes()),
                Values::Categories { levels, codes } => values.extend(levels[codes[row] as usize].bytes()),
            }
            values.push(0xff);
        }
        let id = input.ids.hash(input.rows[row]).unwrap_or_default();
        digest([&id[..], &values]).as_chunks().0[0]
    };
    rows.par_iter().map(fingerprint).collect()
}
