//! The check that no party's aggregates hold what happened after an application, which would leak its
//! outcome.
//!
//! ```text
//! label → features   has dates    whether it sets `test_from`
//! features → label   window end   if so, where its windows end, if it aggregates
//! ```

use chrono::{Datelike, NaiveDate};
use serde::{Deserialize, Serialize};
use verfed_core::{Result, refuse};
use verfed_data::table::aggregate::WindowEnd;
use verfed_net::{Link, Message};

use super::read::TrainingData;
use crate::job::TableSettings;

const HAS_DATES: Message<bool> = Message::new("has dates");
const WINDOW_END: Message<Option<End>> = Message::new("window end");

/// Where a party's windows end, as far as the label party needs to know.
#[derive(Deserialize, Serialize)]
enum End {
    Open,
    /// On this day of the common era.
    On(i32),
    BeforeId,
}

/// Refuses, under `test_from`, a window that reaches the label party's dates. No id has been disclosed yet.
pub fn check(link: &mut Link, data: &TrainingData, table: &TableSettings) -> Result<()> {
    let own = data.input.aggregation.as_ref().map(|aggregation| match aggregation.end {
        WindowEnd::Open => End::Open,
        WindowEnd::On(day) => End::On(day.num_days_from_ce()),
        WindowEnd::BeforeId | WindowEnd::Monthly => End::BeforeId,
    });
    if !link.roster().label_parties().contains(&link.me()) {
        for label in link.roster().label_parties() {
            if link.receive(label, HAS_DATES)? {
                link.send(label, WINDOW_END, &own)?;
            }
        }
        return Ok(());
    }
    let dates = data.validation.dates.as_ref().map(|(_, dates)| dates);
    for partner in link.roster().feature_parties() {
        link.send(partner, HAS_DATES, &dates.is_some())?;
    }
    let Some(dates) = dates else { return Ok(()) };
    // Its own rows of an id all have that id's date, so without a window there is nothing to compare.
    let mut ends = vec![(link.me(), own.filter(|end| !matches!(end, End::Open)))];
    for partner in link.roster().feature_parties() {
        ends.push((partner, link.receive(partner, WINDOW_END)?));
    }
    let Some(earliest) = dates.iter().min() else { return Ok(()) };
    for (party, end) in ends {
        let (name, file) = (link.roster().name(party), data.input.table.file());
        let reach = match end {
            Some(End::Open) => "with no `window`".to_owned(),
            Some(End::On(day)) if day >= earliest.num_days_from_ce() => {
                format!("up to {}", NaiveDate::from_num_days_from_ce_opt(day).unwrap_or(NaiveDate::MAX))
            }
            Some(End::BeforeId) => {
                check_id_dates(data, dates, table)?;
                continue;
            }
            _ => continue,
        };
        refuse!(
            "{name} aggregates its rows {reach}, and the dates of {file} start on {earliest}, so what \
             happened after an application would leak its outcome; {name} needs a `window` whose `until` is \
             before that day, or every party a date in its ids, such as id = [\"customer\", \"month\"]"
        );
    }
    Ok(())
}

/// Refuses an id whose date, at which a window ends, is later than its row's own.
fn check_id_dates(data: &TrainingData, dates: &[NaiveDate], settings: &TableSettings) -> Result<()> {
    let (table, rows) = (&data.input.table, &data.input.rows);
    let column = table.find(settings.id.last().expect("a party has an id"), "`id`")?;
    let ends = table.days(column, rows, settings.parse_options());
    let ends = ends.map_err(|error| error.within("a partner's windows end at the last part of each id"))?;
    match (0..rows.len()).find(|&place| ends[place] > Some(dates[place])) {
        Some(place) => {
            let why = "a window ends here, after the row's own date, and so would leak its outcome";
            Err(table.error_at(rows[place], column, why.into()))
        }
        None => Ok(()),
    }
}
