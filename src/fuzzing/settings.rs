//! The targets for job files, nodes' files and proposals.

use verfed_core::Result;

use crate::job::{Command, Job, NodeFile, Proposal, parse_job};

pub const JOBS: &[&str] = &[
"align = { normalise = ['phone', 'none'], country = 'CN', hash = 'sm3', min_overlap = 5, count_epsilon = 1 }
prepare = { encode = 'woe', clip_sigma = 3 }
bins = { method = 'chimerge', count = 5, min_share = 0.1 }
select = { min_iv = 0.1, top = 3, drop = ['b.f1'] }
score = { bands = [0.1, 0.5], fallback = 'alone' }
privacy = { label_epsilon = 2, max_epsilon = 4 }
[parties.a]
role = 'label'
private = { data = 'a.csv', id = ['i', 'j'], label = 'y', positive = 1, test_from = { column = 'd', date = 2025-10-01 }, memory = '1 GB' }
[parties.b]
role = 'features'
private = { data = 'b.csv', id = ['i', 'j'], cuts.x = [1, 2], groups.k = [['a', 'b']], special.'*' = [-7], require.z = { min = 1 }, encoding = 'gbk' }",
"model = { kind = 'boost', objective = 'tweedie', power = 1.2, trees = 9, depth = 3, l2 = 0.1, early_stopping = 3 }
link = { timeout = 5, wait = 60 }
parties.a = { role = 'label', address = 'h:1', private = { data = 'a.csv', id = 'i', label = 'y', exposure = 'e', accept = ['plain-http'] } }
parties.b = { role = 'features', private = { data = 'postgres://u@localhost/d', query = 'q', id = 'i', duplicates = 'aggregate', window = { column = 'd', days = 9 } } }",
"model = { protocol = 'encrypted-residuals', cipher = 'paillier', optimizer = 'sgd', epochs = 2, batch_size = 9 }
parties = { a = { role = 'label', private = { id = 'i' } }, b = { role = 'features', private = { id = 'i' } }, c.role = 'arbiter' }",
];

pub const NODE: &str = "name = 'b'
key = 'b.key'
listen = '0.0.0.0:7400'
monitor = '127.0.0.1:9100'
max_hours = 2
datasets.d = { data = 'b.csv', id = 'i', max_scored_rows = 9 }
[partners.a]
fingerprint = 'sha256:1111111111111111111111111111111111111111111111111111111111111111'
datasets = ['d']
allow = ['train']
accept = ['sgd']
approve = 'manual'";

pub fn job(input: &[u8]) -> Result<()> {
    let job = parse_job("job.toml".as_ref(), String::from_utf8_lossy(input).into())?;
    job.roster.ids().try_for_each(|party| job.private(party).map(drop))
}

pub fn node(input: &[u8]) -> Result<()> {
    NodeFile::parse(&String::from_utf8_lossy(input)).map(drop)
}

/// Checks that a proposal which a node accepts gives the same agreement when it is proposed again.
pub fn proposal(input: &[u8]) -> Result<()> {
    let proposal = Proposal::parse(input)?;
    let (command, job) = (proposal.command()?, proposal.job()?);
    let again = Proposal::parse(&propose(&job, command))
        .and_then(|again| again.job())
        .expect("an accepted agreement");
    assert_eq!(again.agreement.terms().digest(), job.agreement.terms().digest());
    Ok(())
}

pub fn proposals() -> Vec<Vec<u8>> {
    let of_job = |text: &&str| {
        let mut table: toml::Table = text.parse().expect("a seed is TOML");
        for (digit, (_, party)) in table["parties"].as_table_mut().expect("a table").iter_mut().enumerate() {
            let fingerprint = format!("sha256:{}", digit.to_string().repeat(64));
            party.as_table_mut().expect("a table").insert("fingerprint".into(), fingerprint.into());
        }
        propose(&parse_job("job.toml".as_ref(), table.to_string()).expect("a seed is a job"), Command::Train)
    };
    JOBS.iter().map(of_job).collect()
}

fn propose(job: &Job, command: Command) -> Vec<u8> {
    Proposal::new(&job.agreement, command, [0; 16]).to_bytes(None)
}
