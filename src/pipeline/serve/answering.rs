//! A feature party's side: its limits, its log of queries, and its part of each score.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use chrono::{SecondsFormat, Utc};
use verfed_crypto::Secret;

use super::line::Scorer;
use super::shelf::{self, Current};
use crate::context::Context;
use crate::cross::Cross;
use crate::error::{Error, Result};
use crate::model::Predictor;
use crate::output::inert;
use crate::pipeline::party::Party;
use crate::pipeline::scores;
use crate::scoring::lookup::{self, Standing};
use crate::scoring::{self, Batch, Blur, doubts};
use crate::words::keyword;

pub(super) struct Answering {
    predictor: Arc<Predictor>,
    shelf: Current,
    step: f64,
    secret: Secret,
    allowance: Option<Allowance>,
    max_scored: usize,
    scored: usize,
    log: (PathBuf, csv::Writer<File>),
}

/// A token bucket that holds one second's worth.
struct Allowance {
    rate: f64,
    left: f64,
    as_of: Instant,
}

impl Answering {
    pub fn new(party: &mut Party, predictor: &Arc<Predictor>, shelf: &Current) -> Result<Self> {
        let path = party.private.query_log.clone().unwrap_or_else(|| party.folder.path().join("queries.csv"));
        let log = open_log(&path).map_err(|cause| Error::unwritable(&path, cause))?;
        Ok(Self {
            predictor: predictor.clone(),
            shelf: shelf.clone(),
            step: scores::checked_step(party, predictor),
            secret: party.key.secret(),
            allowance: party.private.rate_limit.map(|rate| Allowance {
                rate,
                left: rate,
                as_of: Instant::now(),
            }),
            max_scored: party.private.max_scored_rows.unwrap_or(usize::MAX),
            scored: 0,
            log: (path, log),
        })
    }

    fn round(&mut self, context: &mut Context, cross: &mut Cross) -> Result<()> {
        let ids = lookup::hear(&mut context.link)?;
        let (shelf, now, mut promised) = (self.shelf.get(), Instant::now(), self.scored);
        let rows: Vec<_> =
            ids.iter().map(|id| shelf.rows.get(id).and_then(|&(row, place)| Some((row, place?)))).collect();
        // The limits come first, or past them the label party could still test who is a customer.
        let standing = |row: &Option<_>| {
            if promised >= self.max_scored
                || self.allowance.as_mut().is_some_and(|allowance| !allowance.take(now))
            {
                return Standing::Limited;
            }
            promised += usize::from(row.is_some());
            row.map_or(Standing::Unknown, |_| Standing::Known)
        };
        let standings: Vec<_> = rows.iter().map(standing).collect();
        let own_ids = rows.iter().map(|row| row.map(|(row, _)| shelf.ids.shown(row)).unwrap_or_default());
        self.record(own_ids.zip(&standings)).map_err(|cause| Error::unwritable(&self.log.0, cause))?;

        let chosen = lookup::reply(&mut context.link, &standings)?;
        let chosen = rows.into_iter().zip(chosen).filter_map(|(row, chosen)| row.filter(|_| chosen));
        let (ids, values): (Vec<_>, Vec<_>) =
            chosen.map(|(row, place)| (shelf.ids.get(row), shelf.values(place))).unzip();
        self.scored += ids.len();
        let columns = shelf::columns(&self.predictor, &values);
        let batch = Batch {
            predictor: &self.predictor,
            columns: &columns.iter().collect::<Vec<_>>(),
            rows: &(0..ids.len()).collect::<Vec<_>>(),
        };
        scoring::feature_party(
            context,
            cross,
            batch,
            Blur { step: self.step, ids: &ids, secret: &self.secret },
        )?;
        let is_doubtful = |row: &Vec<_>| !shelf::warning(&self.predictor, row).is_empty();
        doubts::send(&mut context.link, &values.iter().map(is_doubtful).collect::<Vec<_>>())
    }

    /// Nothing is answered before it is in the log.
    fn record<'a>(&mut self, queries: impl Iterator<Item = (String, &'a Standing)>) -> csv::Result<()> {
        let time = Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true);
        // Past the limits one line stands for the round, or the asker could fill the disk.
        let mut limited = 0;
        for (id, standing) in queries {
            limited += usize::from(*standing == Standing::Limited);
            if limited > 1 {
                break;
            }
            self.log.1.write_record([&time, &inert(id), &keyword(standing)])?;
        }
        Ok(self.log.1.flush()?)
    }
}

impl Scorer for Answering {
    fn session(&mut self, context: &mut Context, cross: &mut Cross) -> Result<()> {
        context.progress.note("ready to answer");
        loop {
            self.round(context, cross)?;
        }
    }

    fn rows_scored(&self) -> usize {
        self.scored
    }
}

impl Allowance {
    fn take(&mut self, now: Instant) -> bool {
        self.left = (self.left + self.rate * (now - self.as_of).as_secs_f64()).min(self.rate);
        self.as_of = now;
        let allowed = self.left >= 1.0;
        self.left -= f64::from(allowed);
        allowed
    }
}

fn open_log(path: &Path) -> csv::Result<csv::Writer<File>> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut log = csv::Writer::from_writer(options.append(true).create(true).open(path)?);
    if log.get_ref().metadata()?.len() == 0 {
        log.write_record(["time", "id", "standing"])?;
    }
    Ok(log)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn an_allowance_refills_at_its_rate_and_saves_up_one_second_at_most() {
        let start = Instant::now();
        let mut allowance = Allowance { rate: 4.0, left: 4.0, as_of: start };
        let mut taken =
            |millis| (0..100).filter(|_| allowance.take(start + Duration::from_millis(millis))).count();
        assert_eq!([taken(0), taken(100), taken(600), taken(60_000)], [4, 0, 2, 4]);
    }
}
