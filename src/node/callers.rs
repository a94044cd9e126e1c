//! Connecting to the partners: a node listens for them, or else keeps dialling each.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use verfed_core::Result;
use verfed_net::{Caller, Listener};

use super::hosting;
use super::state::Node;
use crate::store::node::Entry;

/// The longest silence on a connection, until its run starts and the job's own timeout applies.
const TIMEOUT: Duration = Duration::from_secs(10);
const REDIAL: Duration = Duration::from_millis(500);

/// Starts the threads that connect to the partners, and returns where the node listens, if it does.
pub fn start(node: &Arc<Node>) -> Result<Option<String>> {
    let settings = &node.file.settings;
    let Some(address) = settings.listen.clone() else {
        for name in settings.partners.keys() {
            let (node, name) = (node.clone(), name.clone());
            thread::spawn(move || dial(&node, &name));
        }
        return Ok(None);
    };
    let pins = settings.partners.values().map(|partner| partner.fingerprint).collect();
    let (listener, node) = (Listener::bind(&[address], &node.key, pins, TIMEOUT)?, node.clone());
    let bound = listener.address().ok().map(|address| address.to_string());
    let take = |node: &Arc<Node>, caller| match caller {
        Ok(caller) => {
            let node = node.clone();
            thread::spawn(move || answer(&node, caller, || ()));
        }
        Err((from, reason)) => {
            let (rule, message) =
                (Some("fingerprint".into()), Some(format!("a connection from {from}: {reason}")));
            node.log.record_limited("refused", Entry { rule, message, ..Entry::default() });
        }
    };
    thread::spawn(move || listener.take_callers(|| !node.is_stopping(), |caller| take(&node, caller)));
    Ok(bound)
}

/// Keeps dialling one partner. Its port is open only while it has a run to propose.
fn dial(node: &Arc<Node>, name: &str) {
    let partner = &node.file.settings.partners[name];
    let address = partner.address.as_deref().expect("checked when the file was read");
    while !node.is_stopping() {
        if let Ok(caller) = Caller::dial(&node.key, address, partner.fingerprint, TIMEOUT) {
            let (node, (proposed, has_proposed)) = (node.clone(), std::sync::mpsc::channel::<()>());
            thread::spawn(move || answer(&node, caller, || drop(proposed)));
            has_proposed.recv().ok();
        }
        thread::sleep(REDIAL);
    }
}

/// Reads a caller's proposal, calls `on_proposal`, and hosts the run.
fn answer(node: &Arc<Node>, mut caller: Caller, on_proposal: impl FnOnce()) {
    let (name, _) = node.file.partner(caller.fingerprint()).expect("only partners get through TLS");
    let Some(_connection) = node.slots.connect(name) else { return };
    if let Ok(proposal) = caller.proposal() {
        on_proposal();
        hosting::host(node, caller, &proposal);
    }
}
