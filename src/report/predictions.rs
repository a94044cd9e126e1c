//! The section of `predict`: how the predictions are spread.

use maud::html;
use verfed_core::format::{figure, grouped};
use verfed_data::bands::Bands;
use verfed_data::metrics::quantile_groups;
use verfed_data::response::{Family, Response};
use verfed_data::scored::Scored;
use verfed_data::target::Target;

use super::widgets::{Section, bar, figures, name, table, text};

const GROUPS: usize = 10;

/// Renders the rows in each class, in each of the job's bands, or else in each tenth. `alone` has the
/// fallback's scores, if there is one, and `rows` counts the file's.
pub fn predictions(
    response: &Response,
    (joint, alone): (&Scored, Option<&Scored>),
    bands: Option<&Bands>,
    rows: usize,
) -> Section {
    let all = joint.and(alone.unwrap_or(&joint.pick(&[])));
    let (predictions, scored) = (&all.predictions, all.predictions.len());
    let totals = [
        ("Scored", Some(scored)),
        ("By the fallback", alone.map(|alone| alone.predictions.len())),
        ("Not scored", Some(rows - scored)),
    ];
    let (title, counts): (_, Vec<_>) = match response.family {
        Family::Logistic => {
            let tenths = Bands::try_from(Vec::from_iter((1..GROUPS).map(|cut| cut as f64 / GROUPS as f64)));
            let bands = bands
                .or(tenths.as_ref().ok())
                .into_iter()
                .flat_map(|bands| bands.figures(predictions, &Target::binary(vec![false; scored])));
            (
                "Probability",
                bands.map(|band| (format!("{:?} to {:?}", band.from, band.to), band.rows)).collect(),
            )
        }
        Family::OneVsRest => {
            let rows = |class| (0..scored).filter(|&place| all.class_of(place) == Some(class)).count();
            ("Class", response.classes.iter().cloned().zip((0..).map(rows)).collect())
        }
        family => {
            let range = |rows: Vec<usize>| {
                (
                    format!(
                        "{} to {}",
                        figure(predictions[rows[rows.len() - 1]]),
                        figure(predictions[rows[0]])
                    ),
                    rows.len(),
                )
            };
            (
                if family == Family::Survival { "Relative hazard" } else { "Prediction" },
                quantile_groups(predictions, GROUPS).into_iter().rev().map(range).collect(),
            )
        }
    };
    let most = counts.iter().map(|count| count.1).max().unwrap_or(0) as f64;
    html! {
        h2 { "Scores" }
        (figures(totals.into_iter().filter_map(|(name, rows)| Some((name, grouped(rows?))))))
        (table(
            [title, "", "Rows"],
            counts.iter().map(|(group, rows)| {
                [name(group), bar(*rows as f64, [0.0, most]), text(grouped(*rows))]
            }),
        ))
    }
}
