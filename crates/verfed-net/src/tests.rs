use std::sync::Arc;
use std::thread;
use std::time::Duration;

use proptest::prelude::*;
use verfed_core::{Error, Fault, PartyId, Progress, Result, Role, Roster};
use verfed_testing::{TIMEOUT, generator, roster, seeded};

use super::*;
use crate::frame::Frame;
use crate::io_threads::Connection;
use crate::queues::WINDOW;

const NUMBER: Message<u32> = Message::new("number");
const BYTES: Array<u8> = Array::new("bytes");
const REALS: Array<f64> = Array::new("reals");

/// Makes the bank's link, and the raw other end of it.
fn half_open(timeout: Duration) -> (Link, PartyId, Connection) {
    let roster = roster(1);
    let (shop, mut link) =
        (roster.feature_parties()[0], Link::new(roster.clone(), roster.label_party(), timeout));
    let [near, far] = memory::pair(timeout);
    link.attach(shop, near);
    (link, shop, far)
}

/// Runs `party` on a thread for each party, and returns the results in the roster's order.
fn run_all<T: Send>(roster: &Roster, party: impl Fn(&mut Link) -> T + Sync) -> Vec<T> {
    // The link outlives the party, or its closing would read as a failure to a slower one.
    let run = &|mut link: Link| (party(&mut link), link);
    thread::scope(|scope| {
        let threads: Vec<_> =
            memory::connect(roster, TIMEOUT).into_iter().map(|link| scope.spawn(move || run(link))).collect();
        let finished: Vec<_> = threads.into_iter().map(|thread| thread.join().unwrap()).collect();
        finished.into_iter().map(|(result, _)| result).collect()
    })
}

fn error_at_bank<T: Send>(
    send: impl Fn(&mut Link, PartyId) -> Result<()> + Sync,
    receive: impl Fn(&mut Link, PartyId) -> Result<T> + Sync,
) -> Error {
    let results = run_all(&roster(1), |link| {
        let peer = link.peers()[0];
        if peer == link.roster().label_party() { send(link, peer).err() } else { receive(link, peer).err() }
    });
    results[0].clone().expect("the bank refuses it")
}

#[test]
fn both_may_send_more_than_a_window_before_either_receives() {
    let keys = ["bank", "shop1"].map(|name| Key::simulated(name, 0));
    let exchange = |mut link: Link| {
        let (peer, message) = (link.peers()[0], |from: PartyId| vec![from.index() as u8 + 1; WINDOW + 3]);
        for _ in 0..LOOKAHEAD {
            link.send_array(peer, BYTES, &message(link.me())).unwrap();
        }
        for _ in 0..LOOKAHEAD {
            assert!(link.receive_array(peer, BYTES, WINDOW + 3).unwrap() == message(peer));
        }
        close(&mut link, || Ok(())).unwrap();
        link.traffic()
    };
    let links = loopback(&roster(1), &keys, TIMEOUT).unwrap();
    let threads: Vec<_> = links.into_iter().map(|link| thread::spawn(move || exchange(link))).collect();
    let traffic: Vec<_> = threads.into_iter().map(|thread| thread.join().unwrap()).collect();
    assert_eq!((traffic[0].sent, traffic[0].received), (traffic[1].received, traffic[1].sent));
    assert!(traffic[0].sent > (LOOKAHEAD * WINDOW) as u64);
}

#[test]
fn a_wrong_message_is_named_beside_the_one_that_was_due() {
    let error =
        error_at_bank(|link, to| link.send(to, NUMBER, &1), |link, from| link.receive_array(from, BYTES, 1));
    assert_eq!(
        (error.fault(), error.to_string().as_str()),
        (Fault::Peer, "shop1 sent `number` where `bytes` was due")
    );
}

#[test]
fn a_wrong_size_and_a_number_that_is_not_finite_are_refused() {
    let receive = |link: &mut Link, from| link.receive_array(from, REALS, 1);
    assert!(
        error_at_bank(|link, to| link.send_array(to, REALS, &[1.0, 2.0]), receive)
            .to_string()
            .contains("wrong size")
    );
    assert!(
        error_at_bank(|link, to| link.send_array(to, REALS, &[f64::NAN]), receive)
            .to_string()
            .contains("malformed")
    );
}

#[test]
fn a_frozen_peer_is_given_up_and_a_busy_one_is_not() {
    let timeout = Duration::from_millis(600);
    let (mut link, shop, _silent) = half_open(timeout);
    let error = link.receive(shop, NUMBER).unwrap_err();
    assert!(
        error.fault() == Fault::Network && error.to_string().contains("shop1 has been silent"),
        "{error}"
    );

    let mut links = memory::connect(&roster(1), timeout);
    let (bank, shop) = (links[0].me(), links[1].me());
    thread::sleep(2 * timeout);
    links[1].send(bank, NUMBER, &7).unwrap();
    assert_eq!(links[0].receive(shop, NUMBER).unwrap(), 7);
}

#[test]
fn a_sender_that_ignores_the_window_is_cut_off() {
    let (mut link, shop, mut far) = half_open(TIMEOUT);
    let flood = Frame::split("bytes", &vec![0; 2 * WINDOW]);
    for frame in flood {
        if frame.write(&mut far.writer).is_err() {
            break;
        }
    }
    let error = (0..).find_map(|_| link.send_array(shop, BYTES, &vec![0; WINDOW]).err()).unwrap();
    assert!(error.to_string().contains("more than it had room for"), "{error}");
}

#[test]
fn an_abort_names_the_party_and_nothing_else() {
    let mut links = memory::connect(&roster(1), TIMEOUT);
    let shop = links.pop().unwrap().me();
    let error = links[0].receive(shop, NUMBER).unwrap_err();
    assert_eq!(
        (error.fault(), error.to_string().as_str()),
        (Fault::Peer, "shop1 stopped on an error; its own log says why")
    );
}

#[test]
fn both_sides_name_the_first_term_that_differs() {
    let errors = run_all(&roster(1), |link| {
        let terms = Terms::default().with("split.test", ["0.3", "0.2"][link.me().index()]).with("same", "1");
        handshake(link, &terms, &mut generator(0)).unwrap_err().to_string()
    });
    assert_eq!(errors[0], "the parties disagree on `split.test`: 0.3 here, 0.2 at shop1");
    assert_eq!(errors[1], "the parties disagree on `split.test`: 0.2 here, 0.3 at bank");
}

#[test]
fn jobs_that_share_a_listener_each_get_their_own_partner() {
    let shop = Key::simulated("shop", 0);
    let banks = ["bank1", "bank2"].map(|name| (name, Key::simulated(name, 0)));
    let allowed = banks.iter().map(|(_, key)| key.fingerprint()).collect();
    let listener = Arc::new(Listener::bind(&["127.0.0.1:0".into()], &shop, allowed, TIMEOUT).unwrap());
    let address = listener.address().unwrap().to_string();
    let connect = |name: &str, me: usize, key: &Key, peer: &Key, inbound| {
        let roster = Roster::new([(name.into(), Role::Label), ("shop".into(), Role::Features)]).unwrap();
        let peer = Peer {
            id: PartyId::at(1 - me),
            fingerprint: peer.fingerprint(),
            address: (me == 0).then(|| address.clone()),
        };
        let mut link = Link::new(roster, PartyId::at(me), TIMEOUT);
        Connector::new(key, vec![peer], inbound)
            .connect(&mut link, TIMEOUT, None, &Progress::silent())
            .unwrap();
        link
    };
    thread::scope(|scope| {
        // Both banks dial at once, and the shop starts its jobs in turn. So one bank comes too early.
        for (number, (name, key)) in (1..).zip(&banks) {
            let (connect, shop) = (&connect, &shop);
            scope.spawn(move || {
                let mut link = connect(name, 0, key, shop, Inbound::None);
                link.send(PartyId::at(1), NUMBER, &number).unwrap();
                close(&mut link, || Ok(())).unwrap();
            });
        }
        let mut links = [1, 0]
            .map(|job| connect(banks[job].0, 1, &shop, &banks[job].1, Inbound::Shared(listener.clone())));
        assert_eq!(links.each_mut().map(|link| link.receive(PartyId::at(0), NUMBER).unwrap()), [2, 1]);
        for link in &mut links {
            close(link, || Ok(())).unwrap();
        }
    });
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn any_frames_end_in_an_error_that_blames_the_other_side(
        frames in prop::collection::vec((0..8u8, prop::collection::vec(any::<u8>(), 0..20)), 0..6),
    ) {
        let (mut link, shop, mut far) = half_open(TIMEOUT);
        for (kind, payload) in frames {
            let length = (payload.len() as u32).to_le_bytes();
            far.writer.write_all(&[&[kind], &length[..], &payload].concat()).ok();
        }
        drop(far);
        prop_assert_ne!(link.receive(shop, NUMBER).unwrap_err().fault(), Fault::Own);
    }
}
