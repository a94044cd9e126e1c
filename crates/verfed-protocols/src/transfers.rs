//! The oblivious transfers that a party holds with one peer, in both directions.
//!
//! ```text
//! receiver → sender   transfer offer     before the first transfer in a direction
//! sender → receiver   transfer choices
//! receiver → sender   transfer columns   whenever a pool runs low, while few transfers have been used
//! sender → receiver   transfer trees     the same, after that
//! ```

use verfed_core::{PartyId, Result};
use verfed_crypto::bits::Bits;
use verfed_crypto::ecdh::Point;
use verfed_crypto::transfer::{BASE_TRANSFERS, Receiver, Refill, Sender};
use verfed_crypto::{Offer, Prg};
use verfed_net::{Array, Link, Message};

const OFFER: Message<Point> = Message::new("transfer offer");
const CHOICES: Array<Point> = Array::new("transfer choices");
const COLUMNS: Array<u64> = Array::new("transfer columns");
const TREES: Array<u64> = Array::new("transfer trees");

/// One party's ends of the transfers with a peer. They last as long as the connection.
#[derive(Default)]
pub struct Transfers {
    sender: Option<Sender>,
    receiver: Option<Receiver>,
}

impl Transfers {
    /// Makes sure that `counts` transfers are ready, as sender and as receiver. The peer must ask for the
    /// opposite.
    pub(crate) fn reserve(
        &mut self,
        link: &mut Link,
        rng: &mut Prg,
        peer: PartyId,
        [sends, receives]: [usize; 2],
    ) -> Result<()> {
        self.start(link, rng, peer, [sends, receives])?;
        loop {
            let sending = self.sender.as_mut().and_then(|end| Some((end.next_refill(sends)?, end)));
            let receiving = self.receiver.as_mut().and_then(|end| Some((end.next_refill(receives)?, end)));
            let (mut sending, mut receiving) = match (sending, receiving) {
                (None, None) => return Ok(()),
                ends => ends,
            };
            // Both parties send before they wait, so the two directions overlap.
            if let Some((Refill::Silent, sender)) = &mut sending {
                link.send_array(peer, TREES, &sender.expand(rng))?;
            }
            match &mut receiving {
                Some((Refill::Extension(count), receiver)) => {
                    link.send_array(peer, COLUMNS, &receiver.extend(*count))?;
                }
                Some((refill, receiver)) => {
                    receiver.expand(&link.receive_array(peer, TREES, refill.words())?)
                }
                None => {}
            }
            if let Some((refill @ Refill::Extension(_), sender)) = sending {
                sender.extend(&link.receive_array(peer, COLUMNS, refill.words())?);
            }
        }
    }

    /// Uses up reserved transfers as sender, and returns both pads of each.
    pub(crate) fn send(&mut self, count: usize, words: usize) -> [Vec<u64>; 2] {
        self.sender.as_mut().map(|sender| sender.pads(count, words)).unwrap_or_default()
    }

    /// Uses up reserved transfers as receiver, and returns the bit and the pad of each.
    pub(crate) fn receive(&mut self, count: usize, words: usize) -> (Bits, Vec<u64>) {
        self.receiver.as_mut().map(|receiver| receiver.pads(count, words)).unwrap_or_default()
    }

    /// Runs the base transfers of each direction that is needed for the first time.
    fn start(
        &mut self,
        link: &mut Link,
        rng: &mut Prg,
        peer: PartyId,
        [sends, receives]: [usize; 2],
    ) -> Result<()> {
        let invalid = |link: &Link| link.violation(peer, "a point that is not in the group");
        let offer = (receives > 0 && self.receiver.is_none()).then(|| Offer::new(rng));
        if let Some(offer) = &offer {
            link.send(peer, OFFER, &offer.point())?;
        }
        if sends > 0 && self.sender.is_none() {
            let (sender, choices) =
                Sender::new(&link.receive(peer, OFFER)?, rng).ok_or_else(|| invalid(link))?;
            link.send_array(peer, CHOICES, &choices)?;
            self.sender = Some(sender);
        }
        if let Some(offer) = offer {
            let choices = link.receive_array(peer, CHOICES, BASE_TRANSFERS)?;
            self.receiver = Some(Receiver::new(offer, &choices, rng).ok_or_else(|| invalid(link))?);
        }
        Ok(())
    }
}
