//! Embeddings: a list column is a block of columns called `name[0]`, `name[1]`, …

use verfed_core::format::quoted;
use verfed_core::{Result, refuse};

use super::{Cell, Cells, ColumnKind, Inferred, ParseOptions, Table, Values};

impl Table {
    /// Rewrites the vector of each of these rows that has one, and blanks the other rows'. `rows` must be in
    /// rising order.
    pub fn alter_vectors(
        &mut self,
        name: &str,
        rows: &[usize],
        options: ParseOptions,
        alter: impl Fn(usize, &mut [f64]),
    ) -> Result<()> {
        let wanted: Vec<_> = self
            .embedding_columns(name)
            .into_iter()
            .map(|column| (column, Some(ColumnKind::Number)))
            .collect();
        if wanted.is_empty() {
            refuse!("{} has no list column {}, which `embeddings` names", self.file, quoted(name));
        }
        let numbers = |Inferred { column, .. }| {
            if let Values::Numbers(numbers) = column.values { numbers } else { Vec::new() }
        };
        let block: Vec<_> = self.infer(&wanted, rows, options)?.into_iter().map(numbers).collect();
        let (mut altered, mut places) =
            (vec![Cells::default(); block.len()], rows.iter().enumerate().peekable());
        for row in 0..self.rows() {
            let place = places.next_if(|&(_, &next)| next == row).map(|(place, _)| place);
            let mut vector: Vec<_> =
                block.iter().map(|numbers| place.map_or(f64::NAN, |place| numbers[place])).collect();
            match vector.iter().position(|value| value.is_nan()) {
                None => alter(row, &mut vector),
                Some(_) if vector.iter().all(|value| value.is_nan()) => {}
                Some(gap) => {
                    return Err(self.error_at(
                        row,
                        wanted[gap].0,
                        "a vector cannot be clipped with a value missing".into(),
                    ));
                }
            }
            if !altered.iter_mut().zip(vector).all(|(cells, value)| cells.push(Cell::Number(value))) {
                refuse!("{} is past the limit of 4 GiB of text a column", quoted(name));
            }
        }
        for (&(column, _), cells) in wanted.iter().zip(altered) {
            self.columns[column] = cells;
        }
        Ok(())
    }

    /// Finds the columns of the embedding of that name.
    pub(super) fn embedding_columns(&self, name: &str) -> Vec<usize> {
        (0..)
            .map(|index| format!("{name}[{index}]"))
            .map_while(|wanted| self.names.iter().position(|known| *known == wanted))
            .collect()
    }
}
