use std::ops::Range;
use std::sync::Arc;

use verfed_core::Role;
use verfed_crypto::ecdh::Point;
use verfed_crypto::{Hash, Id};
use verfed_data::bands::Lookup;
use verfed_net::Recorder;
use verfed_testing::roster;

use super::messages::Request;
use super::*;
use crate::context::Context;
use crate::lists::{BlindList, KeyedList};
use crate::testing::world;

/// The numbers that each partner has, and those that are asked for, twice.
const LISTS: [Range<i64>; 2] = [0..5000, 40..90];
const ASKED: [i64; 5] = [7, 50, 60, 6000, 60];

fn id(number: i64) -> Id {
    Hash::Sha256.short("test", &[&number.to_le_bytes()])
}

/// Makes a partner's list, in which a number's entry is that number times the partner's place.
fn list(context: &mut Context, kind: Lookup) -> List {
    let place = context.link.me().index();
    let (numbers, ids) = (LISTS[place - 1].clone(), Vec::from_iter(LISTS[place - 1].clone().map(id)));
    let entries = numbers.flat_map(|number| (number * place as i64).to_le_bytes()).collect();
    match kind {
        Lookup::Known => List::Known(
            KeyedList::new(context.rng.bytes(), 0, Vec::new()).updated(context, &ids).unwrap().unwrap(),
        ),
        Lookup::Blind => List::Blind(BlindList::new(context, &ids, entries, 0).unwrap()),
    }
}

/// Answers until two rounds have been tested and, unless they are blind, named.
fn answer(context: &mut Context, kind: Lookup) {
    let (list, mut server) = (Arc::new(list(context, kind)), Server::default());
    for _ in 0..if kind == Lookup::Blind { 2 } else { 4 } {
        let newest = || (TableStatus { state: TableState::Current, age: 0 }, Some(list.clone()));
        if let Event::Named(ids) =
            server.next(context, newest, |_, tests| Ok(Admitted { tests, limit: None })).unwrap()
        {
            Server::reply(&mut context.link, vec![IdStatus::Known; ids.len()]).unwrap();
        }
    }
}

/// Returns what the label party finds, and the requests that each partner gets.
fn run(kind: Lookup) -> (Found, Vec<Vec<Request>>) {
    let mut results = world(&roster(2), |context| {
        let recorder = Recorder::attach(&mut context.link);
        if context.role() != Role::Label {
            answer(context, kind);
            return (
                None,
                recorder.take().named("lookup").map(|bytes| postcard::from_bytes(bytes).unwrap()).collect(),
            );
        }
        let mut client = Client::new(&context.link, kind, |_| 8);
        while client.is_fetching() {
            client.look_up(context, &[]).unwrap();
        }
        let [_, found] = [(); 2].map(|()| client.look_up(context, &ASKED.map(id)).unwrap());
        (Some(found), Vec::new())
    });
    (results.remove(0).0.unwrap(), results.into_iter().map(|result| result.1).collect())
}

#[test]
fn a_partner_gets_only_fresh_points_and_the_ids_that_all_have() {
    use IdStatus::{Known, Unknown};
    for (kind, names) in
        [(Lookup::Known, vec![[50, 60, 60].map(id).to_vec(); 2]), (Lookup::Blind, Vec::new())]
    {
        let (found, transcripts) = run(kind);
        assert_eq!(found.statuses, [Unknown, Known, Known, Unknown, Known]);
        for requests in transcripts {
            let (mut points, mut named) = (Vec::<Point>::new(), Vec::new());
            for request in requests {
                match request {
                    Request::Tests(_, blinded) => points.extend(blinded),
                    Request::Names(ids) => named.push(ids),
                    Request::Connect => unreachable!(),
                }
            }
            // An id that is asked for again gives another point, so no guess at it can be tested.
            points.sort_unstable();
            points.dedup();
            assert_eq!((points.len(), &named), (2 * ASKED.len(), &names));
        }
    }
}

#[test]
fn blind_entries_show_only_their_sum() {
    let entries = run(Lookup::Blind).0.entries;
    for (row, number) in [50, 60, 60].into_iter().enumerate() {
        let [first, second] =
            [0, 1].map(|partner| i64::from_le_bytes(entries[partner][row][..].try_into().unwrap()));
        assert!(first.wrapping_add(second) == 3 * number && first.unsigned_abs() > 1 << 40);
    }
}
