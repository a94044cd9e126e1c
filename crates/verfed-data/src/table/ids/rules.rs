//! The agreed rules that turn the parts of an id into the hash that is compared.

use verfed_core::format::count;
use verfed_core::{Result, refuse};
use verfed_crypto::{Hash, Id};

use super::{Country, Normalise, canonical};
use crate::table::Cell;

/// The rules by which the parties agreed to compare ids.
#[derive(Clone, Copy)]
pub struct IdRules<'a> {
    pub hash: Hash,
    /// The normalisations: none, one for all the parts of an id, or one for each.
    pub normalise: &'a [Normalise],
    pub country: Option<Country>,
}

impl IdRules<'_> {
    /// Computes the hash that stands for one id in alignment, or `None` if a part is empty.
    pub fn hash(&self, parts: &[String]) -> Result<Option<Id>, String> {
        let (mut compared, mut complete) = (String::new(), true);
        for (index, part) in parts.iter().enumerate() {
            let added = self.append(&Cell::from_text(part).text(), index, parts.len(), &mut compared);
            complete &= added.map_err(|why| format!("the id {why}"))?;
        }
        Ok(complete.then(|| self.digest(&compared)))
    }

    pub(super) fn check(&self, parts: usize) -> Result<()> {
        if self.normalise.len() > 1 && self.normalise.len() != parts {
            refuse!(
                "`normalise` lists {}, and `id` has {}; give one rule, or one for each column",
                count(self.normalise.len(), "rule"),
                count(parts, "column")
            );
        }
        Ok(())
    }

    pub(super) fn rule(&self, index: usize) -> Normalise {
        self.normalise.get(index).or(self.normalise.first()).copied().unwrap_or(Normalise::None)
    }

    /// Adds the part at `index` of `parts` to an id, as it is compared. Returns whether it held anything.
    pub(super) fn append(
        &self,
        part: &str,
        index: usize,
        parts: usize,
        id: &mut String,
    ) -> Result<bool, &'static str> {
        if part.contains(SEPARATOR) {
            return Err("holds the control character 0x1F, which no id can");
        } else if parts == 1 && part.contains('*') && canonical::is_masked(part) {
            return Err("is masked, so it could be any of many people's; export the whole ids");
        }
        if index > 0 {
            id.push(SEPARATOR);
        }
        let start = id.len();
        self.rule(index).apply(&canonical::form(part)?, self.country, id)?;
        Ok(id.len() > start)
    }

    pub(super) fn digest(&self, id: &str) -> Id {
        self.hash.short("id", &[id.as_bytes()])
    }
}

/// The character that joins the parts of an id, so that `(ab, c)` and `(a, bc)` differ.
pub(super) const SEPARATOR: char = '\u{1f}';
