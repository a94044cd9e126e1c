//! Finding that a party's ids have lost the leading zeros that its partner's have.
//!
//! ```text
//! coordinator ⇄ features   id lengths   for each id column: the length that it is padded to, if any
//! ```
//!
//! A party cannot see this alone, since numbers without their zeros look like any others.

use verfed_core::format::{count, quoted};
use verfed_core::{Result, refuse};
use verfed_data::table::IdStatistics;
use verfed_net::{Link, Message};

use super::plan::counterparts;

const ID_LENGTHS: Message<Vec<Option<u8>>> = Message::new("id lengths");

/// Compares the ids' padding with each partner's, and stops the party whose zeros are gone. `names` are its
/// id columns.
pub fn compare_padding(link: &mut Link, id_statistics: &IdStatistics, names: &[String]) -> Result<()> {
    let (peers, mut own) = (counterparts(link.roster(), link.me()), id_statistics.padded_lengths());
    own.resize(names.len(), None);
    for &peer in &peers {
        link.send(peer, ID_LENGTHS, &own)?;
    }
    for peer in peers {
        let theirs = link.receive(peer, ID_LENGTHS)?;
        let partner = link.roster().name(peer);
        if theirs.len() != names.len() {
            refuse!(
                "`id` has {} here and {} at {partner}, so no id can match; list the same parts, in the same \
                 order",
                count(names.len(), "column"),
                theirs.len()
            );
        }
        for (column, length) in theirs.into_iter().enumerate() {
            if let Some((length, shorter)) =
                length.and_then(|at| Some((at, id_statistics.unpadded(column, at)?)))
            {
                refuse!(
                    "the ids in {} have lost their leading zeros: {partner} fills its own up to {length} \
                     digits, while {} here are shorter and none starts with 0; export the column as text, or \
                     pad it",
                    quoted(&names[column]),
                    count(shorter, "id")
                );
            }
        }
    }
    Ok(())
}
