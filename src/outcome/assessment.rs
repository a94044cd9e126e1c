//! The metrics of a model for numbers, times or several classes, as `run.json` has them.

use serde::Serialize;
use verfed_data::quality::{Improvement, Quality};

/// The joint model beside the label party's own, and beside any other score of the same rows.
#[derive(Clone, Debug, Serialize)]
pub struct Assessment {
    #[serde(flatten)]
    pub held_out: Contrast,
    /// The classes, in the order of the confusion table.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub classes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub train: Option<Contrast>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub whole_book: Option<Contrast>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Alternative>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other: Option<Alternative>,
    /// The model without each partner.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub partners: Vec<Alternative>,
}

/// The joint model beside the label party's own, on some rows.
#[derive(Clone, Debug, Serialize)]
pub struct Contrast {
    pub joint: Quality,
    pub alone: Quality,
    pub gain: Improvement,
    pub rows: usize,
}

/// Another score, with the joint model's gain over it on the rows that have one.
#[derive(Clone, Debug, Serialize)]
pub struct Alternative {
    /// The partner that it lacks, if it lacks one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub party: Option<String>,
    #[serde(flatten)]
    pub quality: Quality,
    pub gain: Improvement,
    pub rows: usize,
}

/// One line of the table of metrics.
pub struct AssessedModel<'a> {
    pub title: String,
    pub quality: &'a Quality,
    pub rows: usize,
    /// The joint model's gain over it.
    pub gain: Option<Improvement>,
}

impl Assessment {
    /// Lists every model that was measured.
    pub fn models(&self) -> Vec<AssessedModel<'_>> {
        let model =
            |title: &str, quality, rows, gain| AssessedModel { title: title.into(), quality, rows, gain };
        let Contrast { joint, alone, gain, rows } = &self.held_out;
        let mut models = vec![model("joint", joint, *rows, None), model("alone", alone, *rows, Some(*gain))];
        let named = [("baseline", &self.baseline), ("other", &self.other)]
            .into_iter()
            .filter_map(|(title, other)| Some((title, other.as_ref()?)));
        for (title, Alternative { party, quality, gain, rows }) in
            named.chain(self.partners.iter().map(|partner| ("without ", partner)))
        {
            models.push(model(
                &(title.to_owned() + party.as_deref().unwrap_or_default()),
                quality,
                *rows,
                Some(*gain),
            ));
        }
        if let Some(Contrast { joint, alone, gain, rows }) = &self.whole_book {
            models.extend([
                model("whole book", joint, *rows, None),
                model("whole book, alone", alone, *rows, Some(*gain)),
            ]);
        }
        models.extend(self.train.as_ref().map(|train| model("trained on", &train.joint, train.rows, None)));
        models
    }
}
