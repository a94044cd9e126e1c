//! The oblivious pseudorandom function from oblivious transfer, which `verfed_crypto::ot` explains.
//!
//! ```text
//! finder → keyholder   transfer offer     a group element, and the seed of the store's hash functions
//! keyholder → finder   transfer choices   512 group elements, which hide its secret bits
//! finder → keyholder   corrections        a codeword for each slot of its store, under a one-time pad
//! ```

use verfed_core::{Error, Result};
use verfed_crypto::Offer;
use verfed_crypto::ecdh::Point;
use verfed_crypto::ot::{self, Parameters, Receiver, Row, Sender, TRANSFERS};
use verfed_crypto::{Engine, Id};
use verfed_net::{Array, Message};

use super::pairing::Pairing;
use crate::context::Context;

const OFFER: Message<(Point, [u8; 32])> = Message::new("transfer offer");
const CHOICES: Array<Point> = Array::new("transfer choices");
const CORRECTIONS: Array<Row> = Array::new("corrections");

pub(super) fn finder(
    context: &mut Context,
    Pairing { peer, hash, .. }: Pairing,
    ids: &[Id],
) -> Result<Vec<u128>> {
    let (offer, seed) = (Offer::new(&mut context.rng), context.rng.bytes());
    context.link.send(peer, OFFER, &(offer.point(), seed))?;
    let parameters = Parameters { engine: Engine::current(), hash, seed, receiver_ids: ids.len() };
    let receiver = context.crypto(|_| Receiver::new(parameters, ids));
    let mut receiver =
        receiver.ok_or_else(|| Error::own("by a rare chance, the ids fit no store; run the job again"))?;

    let choices = context.link.receive_array(peer, CHOICES, TRANSFERS)?;
    let keys = context.crypto(|_| ot::keys(offer, hash, &choices));
    let keys =
        keys.ok_or_else(|| context.link.violation(peer, "a transfer choice that is not in the group"))?;
    for chunk in Parameters::chunks(ids.len()) {
        let corrections = context.crypto(|_| receiver.corrections(&keys, chunk));
        context.link.send_array(peer, CORRECTIONS, &corrections)?;
    }
    Ok(context.crypto(|_| receiver.outputs()))
}

pub(super) fn keyholder(
    context: &mut Context,
    Pairing { peer, hash, theirs }: Pairing,
    ids: &[Id],
) -> Result<Vec<u128>> {
    let (offer, seed) = context.link.receive(peer, OFFER)?;
    let parameters = Parameters { engine: Engine::current(), hash, seed, receiver_ids: theirs };
    let sender = context.crypto(|rng| Sender::new(parameters, &offer, ids, rng));
    let (mut sender, choices) =
        sender.ok_or_else(|| context.link.violation(peer, "a transfer offer that is not in the group"))?;
    context.link.send_array(peer, CHOICES, &choices)?;
    for chunk in Parameters::chunks(theirs) {
        let corrections = context.link.receive_array(peer, CORRECTIONS, chunk.len())?;
        context.crypto(|_| sender.correct(&corrections));
    }
    Ok(context.crypto(|_| sender.outputs()))
}

pub(super) fn traffic(finder_ids: usize) -> usize {
    TRANSFERS * size_of::<Point>()
        + Parameters::chunks(finder_ids).map(|chunk| chunk.len() * size_of::<Row>()).sum::<usize>()
}
