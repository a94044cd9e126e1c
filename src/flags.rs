//! Whether something holds at any party, so that all can act on it together.
//!
//! ```text
//! features → label   flag       whether it holds there
//! label → features   any flag   whether it holds anywhere
//! ```

use crate::error::Result;
use crate::link::{Link, Message};

const FLAG: Message<bool> = Message::new("flag");
const ANY_FLAG: Message<bool> = Message::new("any flag");

pub fn any(link: &mut Link, own: bool) -> Result<bool> {
    let label = link.roster().label_party();
    link.begin_round();
    if link.me() != label {
        link.send(label, FLAG, &own)?;
        return Ok(link.receive(label, ANY_FLAG)? || own);
    }
    let mut any = own;
    for partner in link.roster().feature_parties() {
        any |= link.receive(partner, FLAG)?;
    }
    link.announce(ANY_FLAG, &any).map(|()| any)
}
