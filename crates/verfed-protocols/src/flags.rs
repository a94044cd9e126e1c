//! Whether something holds at any party, so that all can act on it together.
//!
//! ```text
//! others → coordinator     flag       whether it holds there
//! coordinator → others     any flag   whether it holds anywhere
//! ```

use verfed_core::Result;
use verfed_net::{Link, Message};

const FLAG: Message<bool> = Message::new("flag");
const ANY_FLAG: Message<bool> = Message::new("any flag");

/// Returns whether `own` is true at any party.
pub fn any(link: &mut Link, own: bool) -> Result<bool> {
    let coordinator = link.coordinator();
    link.begin_round();
    if !link.is_coordinator() {
        link.send(coordinator, FLAG, &own)?;
        return Ok(link.receive(coordinator, ANY_FLAG)? || own);
    }
    let mut any = own;
    for partner in link.roster().coordinated_parties() {
        any |= link.receive(partner, FLAG)?;
    }
    link.broadcast(ANY_FLAG, &any).map(|()| any)
}
