//! A deployed party's key, its port and its peers' addresses, as its jobs give them.

use std::sync::Arc;

use verfed_core::{PartyId, Result, refuse};
use verfed_net::{Connector, Inbound, Key, Link, Peer};

use crate::job::{Job, Private};
use crate::store;

/// One port for several jobs of one party, so that a process can run them side by side.
///
/// Give it to each [`Run::listener`](crate::Run::listener). A connection goes to the job that waits for that
/// partner's key, so jobs with the same partner must take turns.
pub struct Listener(Arc<verfed_net::Listener>);

impl Listener {
    /// Binds the address that the first job gives `party`, and lets in its partners in all the jobs. They
    /// must all give it the same key.
    pub fn bind(jobs: &[&Job], party: &str) -> Result<Self> {
        let Some(first) = jobs.first() else { refuse!("a listener needs a job") };
        let me = first.roster.find(party)?;
        let private = first.private(me)?;
        let addresses = addresses(first, me, &private)
            .ok_or_else(|| first.error(format!("{party} needs an `address` to listen on")))?;
        let mut allowed = Vec::new();
        for job in jobs {
            let pins = job.pins()?;
            allowed.extend(
                job.roster.peers_of(job.roster.find(party)?).into_iter().map(|peer| pins[peer.index()]),
            );
        }
        let key = load_key(first, me, &private)?;
        Ok(Self(
            verfed_net::Listener::bind(&addresses, &key, allowed, first.agreement.link.timeout())?.into(),
        ))
    }
}

pub(super) fn load_key(job: &Job, me: PartyId, private: &Private) -> Result<Key> {
    let name = job.roster.name(me);
    let no_key =
        || job.error(format!("{name} needs `key` in its private table; `verfed keygen {name}` makes one"));
    store::key::load(private.key.as_ref().ok_or_else(no_key)?)
}

/// Creates the connector, and checks that the job tells this party how to reach and recognise each peer.
pub(super) fn connector(
    job: &Job,
    link: &Link,
    key: &Key,
    private: &Private,
    shared: Option<&Listener>,
) -> Result<Connector> {
    let (me, pins, name) = (link.me(), job.pins()?, |party| job.roster.name(party));
    if pins[me.index()] != key.fingerprint() {
        let actual = key.fingerprint();
        return Err(job.error(format!("the `fingerprint` of {} is not that of its key, {actual}", name(me))));
    }
    let peer = |id: PartyId| Peer {
        id,
        fingerprint: pins[id.index()],
        address: job.agreement.parties[name(id)].address.clone(),
    };
    let peers: Vec<_> = link.peers().into_iter().map(peer).collect();
    let inbound = match (shared, addresses(job, me, private)) {
        (Some(Listener(listener)), _) => {
            if !listener.serves(key.fingerprint(), &Vec::from_iter(peers.iter().map(|peer| peer.fingerprint)))
            {
                return Err(job.error("the listener was bound with another key, or without this job"));
            }
            Inbound::Shared(listener.clone())
        }
        (None, Some(addresses)) => Inbound::Bind(addresses),
        (None, None) => Inbound::None,
    };
    if let (Inbound::None, Some(peer)) = (&inbound, peers.iter().find(|peer| peer.address.is_none())) {
        return Err(job.error(format!(
            "{} or {} needs an `address` for the other to dial",
            name(me),
            name(peer.id)
        )));
    }
    Ok(Connector::new(key, peers, inbound))
}

/// Returns the addresses that a party tries to listen on, if it listens.
fn addresses(job: &Job, me: PartyId, private: &Private) -> Option<Vec<String>> {
    let public = job.agreement.parties[job.roster.name(me)].address.clone();
    private.listen.clone().map(|address| vec![address]).or(public.map(verfed_net::bind_addresses))
}
