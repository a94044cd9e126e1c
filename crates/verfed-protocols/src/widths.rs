//! How many columns each party has, the intercept aside.
//!
//! ```text
//! features → coordinator   width
//! coordinator → features   widths   everyone's
//! ```

use verfed_core::format::grouped;
use verfed_core::{PartyId, Result, refuse};
use verfed_net::{Link, Message};

/// The most columns of one party, after encoding. Whitening takes memory for their square.
pub const MAX_WIDTH: usize = 4096;

const WIDTH: Message<usize> = Message::new("width");
const WIDTHS: Message<Vec<usize>> = Message::new("widths");

/// Each party's number of encoded columns.
pub struct Widths(Vec<usize>);

impl Widths {
    /// Sends this party's width, and learns everyone's.
    pub fn exchange(link: &mut Link, own: usize) -> Result<Self> {
        check(own)?;
        let (me, coordinator, parties) = (link.me(), link.coordinator(), link.roster().ids().len());
        let partners = link.roster().feature_parties();
        if !link.is_coordinator() {
            link.send(coordinator, WIDTH, &own)?;
            let widths = link.receive(coordinator, WIDTHS)?;
            let is_valid = widths.len() == parties
                && widths[me.index()] == own
                && widths.iter().all(|&w| w <= MAX_WIDTH);
            return if is_valid {
                Ok(Self(widths))
            } else {
                Err(link.violation(coordinator, "impossible widths"))
            };
        }
        let mut widths = vec![0; parties];
        widths[me.index()] = own;
        for &partner in &partners {
            widths[partner.index()] = link.receive(partner, WIDTH)?;
            if widths[partner.index()] > MAX_WIDTH {
                return Err(link.violation(partner, "a width past the limit"));
            }
        }
        link.broadcast(WIDTHS, &widths)?;
        Ok(Self(widths))
    }

    /// Returns the number of columns of all parties together.
    pub fn total(&self) -> usize {
        self.0.iter().sum()
    }

    pub fn of(&self, party: PartyId) -> usize {
        self.0[party.index()]
    }
}

/// Refuses a party's own number of columns if it is past the limit.
pub fn check(own: usize) -> Result<()> {
    if own > MAX_WIDTH {
        refuse!(
            "encoding gives {} columns, and the limit is {}; drop some, or raise `min_level`",
            grouped(own),
            grouped(MAX_WIDTH)
        );
    }
    Ok(())
}
