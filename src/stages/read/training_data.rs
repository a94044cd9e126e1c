//! A party's data for training: its candidate columns, with their schemas and rules.

use std::collections::BTreeMap;

use verfed_core::format::quoted;
use verfed_core::{PartyId, Result, Role, refuse};
use verfed_crypto::Secret;
use verfed_data::bins::ColumnRules;
use verfed_data::embedding::EmbeddingPrivacy;
use verfed_data::encoding::Feature;
use verfed_data::model::{Part, Predictor};
use verfed_data::response::{Family, Response};
use verfed_data::table::{Column, ColumnKind, Content, Excluded, Inferred, Schema, Table, Values};
use verfed_data::target::pick;
use verfed_protocols::context::Context;
use verfed_protocols::holdout;
use verfed_protocols::labels::TrueLabels;
use verfed_protocols::units::Units;

use super::column_rules;
use super::input::Input;
use super::rows::TableSpec;
use super::validation::Validation;
use crate::checkpoint;
use crate::job::{Agreement, Private};
use crate::store::checkpoint::v1;

/// A party's data for training. Its columns and marks have a value for each row that takes part.
pub struct TrainingData {
    pub input: Input,
    /// The columns that may become features.
    pub candidates: Vec<Column>,
    /// The rules for each candidate.
    pub rules: Vec<ColumnRules>,
    schemas: Vec<Schema>,
    /// This party's columns in the job's `crosses`.
    pub factors: Vec<Factor>,
    pub validation: Validation,
    /// The label party's exposures, which are an input of its models too.
    exposure: Option<Inferred>,
    /// The clipping and noise that each embedding was given.
    pub embeddings: BTreeMap<String, EmbeddingPrivacy>,
}

/// A column that may become a feature, with how it was read and the rules for it.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub column: &'a Column,
    pub rules: &'a ColumnRules,
    pub schema: &'a Schema,
}

/// This party's column in one crossed feature.
pub struct Factor {
    /// The crossed feature's name.
    pub name: String,
    pub partner: PartyId,
    /// The column's place among the candidates.
    pub candidate: usize,
}

impl TrainingData {
    /// Runs the `read` stage, and refuses a table with no row to train on.
    pub fn read(context: &mut Context, spec: &TableSpec) -> Result<Self> {
        context.stage("read", |context| {
            let data = Self::read_any(context, spec)?;
            if data.input.rows.is_empty() {
                refuse!("{} has no row to train on", data.input.table.file());
            }
            Ok(data)
        })
    }

    /// Reads a table that may have no rows.
    pub fn read_any(context: &mut Context, spec: &TableSpec) -> Result<Self> {
        let (mut input, private) = (Input::read(spec, &mut context.progress)?, spec.private);
        let validation = Validation::read(&input.table, &input.rows, private)?;
        let (table, options) = (&mut input.table, private.table.parse_options());
        let exposure = exposure(table, &input.rows, private)?;
        // A checkpoint of format 1 has a digest of the cells, so under `spelt_ids` they are not erased.
        let wanted = candidate_columns(table, private)?;
        let inferred = match spec.spelt_ids {
            true => table.infer(&wanted, &input.rows, options)?,
            false => table.infer_and_erase(&wanted, &input.rows, options)?,
        };
        let mut rules = column_rules::resolve(table, &inferred, &private.columns)?;
        column_rules::drop_listed(spec, &context.name(), &inferred, &mut rules)?;
        for (Inferred { schema, column, .. }, rules) in inferred.iter().zip(&rules) {
            if rules.excluded == Some(Excluded::Dropped) {
                continue;
            }
            if !rules.keep && input.labels.as_ref().is_some_and(|labels| labels.are_copied_by(&column.values))
            {
                return Err(column_rules::copy_of_label(&column.name));
            }
            if let Content::Levels(levels) = &schema.content
                && let Some([one, other]) = levels.lookalikes().filter(|_| rules.groups.is_none())
            {
                let [name, one, other] = [&column.name, one, other].map(quoted);
                context.progress.warn(format!(
                    "{name} has many rows of both {one} and {other}, which count as two levels; \
                     if they are one, write it one way"
                ));
            }
        }
        let (schemas, candidates): (_, Vec<_>) =
            inferred.into_iter().map(|inferred| (inferred.schema, inferred.column)).unzip();
        let factors = factors(context, spec.agreement, table, &candidates)?;
        Ok(Self {
            input,
            candidates,
            rules,
            schemas,
            factors,
            validation,
            exposure,
            embeddings: private.table.embeddings.clone(),
        })
    }

    /// Pairs each candidate with its rules.
    pub fn with_rules(&self) -> impl Iterator<Item = (&Column, &ColumnRules)> {
        self.candidates.iter().zip(&self.rules)
    }

    /// Finds a feature's place among the candidates.
    pub fn position(&self, name: &str) -> usize {
        self.candidates.iter().position(|column| column.name == name).expect("a feature is a candidate")
    }

    /// Returns the candidate at a place.
    pub fn candidate(&self, place: usize) -> Candidate<'_> {
        Candidate { column: &self.candidates[place], rules: &self.rules[place], schema: &self.schemas[place] }
    }

    /// Returns the values of these features.
    pub fn columns<'a>(&self, features: impl IntoIterator<Item = &'a Feature>) -> Vec<&Column> {
        features.into_iter().map(|feature| &self.candidates[self.position(&feature.name)]).collect()
    }

    /// Returns the values of a model's inputs.
    pub fn inputs<'a>(&self, schemas: impl IntoIterator<Item = &'a Schema>) -> Vec<&Column> {
        let exposure = |name: &str| {
            self.exposure.as_ref().map(|exposure| &exposure.column).filter(|column| column.name == name)
        };
        schemas
            .into_iter()
            .map(|Schema { name, .. }| {
                exposure(name).unwrap_or_else(|| &self.candidates[self.position(name)])
            })
            .collect()
    }

    /// Makes a predictor of a fitted part, with the schemas of its inputs as the `train` rows had them.
    /// `extra` is an input that is not in the table.
    pub fn predictor(
        &self,
        features: Vec<Feature>,
        (part, family, units): (Part, Family, Units),
        train: &[usize],
        extra: Option<Candidate>,
    ) -> Predictor {
        let classes = self.input.labels.iter().flat_map(TrueLabels::class_names).cloned().collect();
        let response =
            Response { family, unit: units.score(), classes, has_exposure: self.exposure.is_some() };
        let mut predictor = Predictor { schema: Vec::new(), features, calibration: None, response, part };
        let schema = |input: &Feature| {
            let extra = extra.filter(|extra| extra.column.name == input.name);
            let Candidate { column, schema, .. } =
                extra.unwrap_or_else(|| self.candidate(self.position(&input.name)));
            schema.trained_on(&column.values, train)
        };
        predictor.schema = predictor
            .inputs()
            .map(schema)
            .chain(self.exposure.iter().map(|exposure| exposure.schema.clone()))
            .collect();
        predictor
    }

    /// Estimates how many of these rows a split that holds out `share` leaves to train on.
    pub fn expected_training_rows(&self, rows: &[usize], share: f64) -> usize {
        match &self.validation.marks {
            Some(marks) => rows.iter().filter(|&&row| !marks[row]).count(),
            None => (rows.len() as f64 * (1.0 - share)).ceil() as usize,
        }
    }

    /// Derives the secret for draws among these common rows from this party's `own`.
    pub fn secret_for(&self, common: &[usize], own: &Secret) -> Secret {
        holdout::secret_for(&pick(&self.input.id_list(), common), own)
    }

    /// Hashes everything at this party that fixes the common rows and their split.
    pub fn rows_digest(&self, secret: &Secret) -> [u8; 32] {
        let ids = self.input.id_list();
        let labels = self.input.labels.as_ref().map(|labels| labels.release(&ids, secret));
        let target = labels.as_ref().map_or(vec![&[][..]], |labels| labels.target().bytes());
        checkpoint::digest(
            target
                .into_iter()
                .chain([bytemuck::cast_slice(self.validation.marks.as_deref().unwrap_or_default())])
                .chain(ids.iter().map(|id| id.as_bytes()))
                .chain(self.validation.groups.iter().flatten().map(String::as_bytes)),
        )
    }

    /// Hashes the candidates' names and values.
    pub fn columns_digest(&self) -> [u8; 32] {
        let parts = self.candidates.iter().flat_map(|column| {
            let (values, levels) = match &column.values {
                Values::Numbers(numbers) => (bytemuck::cast_slice(numbers), &[][..]),
                Values::Categories { levels, codes } => (bytemuck::cast_slice(codes), &levels[..]),
            };
            [column.name.as_bytes(), values].into_iter().chain(levels.iter().map(String::as_bytes))
        });
        checkpoint::digest(parts)
    }

    /// Computes the digest by which a checkpoint of format 1 recognises both the rows and the columns.
    pub fn format_1_digest(&self, private: &Private, secret: &Secret) -> Result<[u8; 32]> {
        let Input { table, rows, .. } = &self.input;
        let columns = table.read_as_format_1(
            &candidate_columns(table, private)?,
            rows,
            private.table.parse_options(),
        )?;
        let ids = self.input.id_list();
        let labels = self.input.labels.as_ref().map(|labels| labels.release(&ids, secret));
        Ok(v1::data_digest(
            &ids,
            labels
                .as_ref()
                .map(|labels| labels.target().strata().iter().map(|&class| class > 0).collect::<Vec<_>>())
                .as_deref(),
            self.validation.marks.as_deref(),
            &columns,
            &self.rules,
        ))
    }
}

/// Reads the column that `exposure` names. A later file's may have any size, so its schema keeps no range.
fn exposure(table: &Table, rows: &[usize], private: &Private) -> Result<Option<Inferred>> {
    let Some(name) = private.label().and_then(|settings| settings.exposure.as_ref()) else { return Ok(None) };
    let wanted = [(table.find(name, "`exposure`")?, Some(ColumnKind::Number))];
    let mut exposure = table.infer(&wanted, rows, private.table.parse_options())?.remove(0);
    if let Content::Numbers(numbers) = &mut exposure.schema.content {
        (numbers.range, numbers.typical) = (None, 0.0);
    }
    Ok(Some(exposure))
}

/// Lists every column that has no other purpose and is not dropped, with its kind if the party gives one.
fn candidate_columns(table: &Table, private: &Private) -> Result<Vec<(usize, Option<ColumnKind>)>> {
    let dropped = table.find_all(&private.table.drop, "`drop`")?;
    let mut categorical = table.find_all(&private.columns.categorical, "`categorical`")?;
    categorical
        .extend(table.find_all(&private.columns.groups.keys().cloned().collect::<Vec<_>>(), "`groups`")?);
    let mut reserved = Vec::new();
    for name in private.table.id.iter().chain(private.marker_columns()) {
        let Some(column) = table.position(name) else { continue };
        if reserved.contains(&column) {
            refuse!("the column {} is given two of `id`, `label`, `test_column` and `consent`", quoted(name));
        }
        reserved.push(column);
    }
    reserved.extend(private.auxiliary_columns().filter_map(|name| table.position(name)));
    if table.is_aggregated() {
        // `categorical` speaks of the columns that were aggregated.
        categorical.clear();
    }
    let is_free =
        |column: &usize| !reserved.contains(column) && !dropped.contains(column) && !table.is_unread(*column);
    let columns = (0..table.names().len()).filter(is_free);
    Ok(columns
        .map(|column| (column, categorical.contains(&column).then_some(ColumnKind::Category)))
        .collect())
}

/// Finds this party's factors among the candidates, in the job's order.
fn factors(
    context: &Context,
    agreement: &Agreement,
    table: &Table,
    candidates: &[Column],
) -> Result<Vec<Factor>> {
    let (roster, mut factors) = (context.link.roster(), Vec::new());
    for pair in agreement.prepare.crossed_pairs(roster)? {
        let own = match context.role() {
            Role::Label => &pair.label_column,
            _ if pair.partner == context.link.me() => &pair.partner_column,
            _ => continue,
        };
        let name = &table.names()[table.find(own, "`crosses`")?];
        let is_factor = |column: &Column| column.name == *name && matches!(column.values, Values::Numbers(_));
        let Some(candidate) = candidates.iter().position(is_factor) else {
            refuse!("{} is in `crosses`, so it must be a numeric column that is not dropped", quoted(own));
        };
        let (label, partner) = (roster.name(roster.label_party()), roster.name(pair.partner));
        let name = format!("{label}.{} × {partner}.{}", pair.label_column, pair.partner_column);
        factors.push(Factor { name, partner: pair.partner, candidate });
    }
    Ok(factors)
}
