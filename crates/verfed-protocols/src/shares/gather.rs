//! Moving shares that several parties hold to the label party and one partner.
//!
//! ```text
//! others → label   score shares   their shares, less masks that the partner adds to its own
//! ```

use verfed_core::{PartyId, Result};
use verfed_crypto::bits::{pack, packed_words, unpack};
use verfed_net::Array;

use super::numbers::Shares;
use crate::context::Context;

const SCORE_SHARES: Array<u64> = Array::new("score shares");

/// Moves the shares of the `others` to the label party and `partner`, and returns the new shares at those
/// two. Any other feature party must have none.
pub fn gather(
    context: &mut Context,
    mut own: Shares,
    partner: PartyId,
    others: &[PartyId],
) -> Result<Option<Shares>> {
    let Context { link, masks, .. } = context;
    let (me, label, len, bits) = (link.me(), link.roster().label_party(), own.len(), own.bits);
    if others.contains(&me) {
        let masked = own.plus(masks.masks(partner).map(u64::wrapping_neg));
        return link.send_array(label, SCORE_SHARES, &pack(&masked.words, bits)).map(|()| None);
    }
    for &other in others {
        if me == partner {
            own = own.plus(masks.masks(other));
        } else if me == label {
            own = own.plus(unpack(
                &link.receive_array(other, SCORE_SHARES, packed_words(len, bits))?,
                bits,
                len,
            ));
        }
    }
    Ok((me == partner || me == label).then_some(own))
}
