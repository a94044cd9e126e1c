//! A categorical column: its levels, and which spellings mean each.

use std::borrow::Cow;

use foldhash::{HashMap, HashMapExt};

use super::cells::CellIter;
use crate::table::Values;
use crate::table::spelling::{
    Markers, as_number, canonical, folded, is_null, is_usual_marker, truth, visible,
};

/// The rows that a level needs to stand by itself.
pub const MIN_LEVEL_ROWS: usize = 20;

/// The levels of a categorical column, indexed by their spellings.
#[derive(Clone)]
pub struct Levels {
    /// The levels, commonest first. The missing value has no text.
    pub names: Vec<String>,
    /// Whether every level of training is listed. A model of format 1 lists only those that it did not pool.
    pub are_complete: bool,
    /// The share of a later file's rows that may be expected to have another level.
    pub new_share: f64,
    /// Whether every level is a word for yes or no.
    is_flag: bool,
    /// The level of each spelling, or `None` where that fits several.
    index: HashMap<Key, Option<usize>>,
}

impl Levels {
    pub fn new(names: Vec<String>, are_complete: bool, new_share: f64) -> Self {
        let is_flag = is_flag(names.iter());
        let mut index = HashMap::new();
        for (level, name) in names.iter().enumerate() {
            for key in keys(name, is_flag) {
                index.entry(key).and_modify(|only| *only = None).or_insert(Some(level));
            }
        }
        Self { names, are_complete, new_share, is_flag, index }
    }

    /// Finds the levels of a column in training. Spellings of one word are one level, unless several are
    /// common.
    pub(super) fn infer(spellings: &Spellings) -> Self {
        let is_flag = is_flag(spellings.texts.iter().map(|text| &text.0));
        let mut words = HashMap::<String, HashMap<String, (usize, (usize, &str))>>::new();
        for (text, rows) in &spellings.texts {
            let word = match truth(text).filter(|_| is_flag) {
                _ if is_usual_marker(text) => String::new(),
                Some(truth) => truth.to_string(),
                None => folded(text),
            };
            let form = if is_flag && !word.is_empty() { word.clone() } else { visible(text) };
            let (all, commonest) = words.entry(word).or_default().entry(form).or_default();
            (*all, *commonest) = (*all + rows, (*rows, text.as_str()).max(*commonest));
        }
        let mut levels = HashMap::<&str, usize>::new();
        for (word, forms) in &words {
            let common = forms.values().filter(|form| form.0 >= MIN_LEVEL_ROWS).count();
            let commonest = forms.values().max().map_or("", |form| form.1.1);
            for &(rows, (_, name)) in forms.values() {
                let level = if word.is_empty() {
                    // In a column that also has blanks, `NA` is a level, such as North America. Otherwise it
                    // means missing.
                    let is_missing =
                        forms.len() > 1 && rows < MIN_LEVEL_ROWS || forms.len() == 1 && is_null(name);
                    if is_missing { "" } else { name }
                } else if common < 2 {
                    commonest
                } else {
                    name
                };
                *levels.entry(level).or_default() += rows;
            }
        }
        let mut levels: Vec<_> = levels.into_iter().collect();
        levels.sort_unstable_by(|a, b| b.1.cmp(&a.1).then(a.0.cmp(b.0)));
        Self::new(levels.into_iter().map(|level| level.0.into()).collect(), true, 0.0)
    }

    /// Keeps only the levels of the `train` rows of the column that these were inferred from.
    pub(super) fn of_rows(&self, levels: &[String], codes: &[u32], train: &[usize]) -> Self {
        let mut sizes = vec![0usize; levels.len()];
        for &row in train {
            sizes[codes[row] as usize] += 1;
        }
        // Good and Turing's estimate, or what the party's other rows show if that is more.
        let once = sizes.iter().filter(|&&size| size == 1).count() as f64 / train.len().max(1) as f64;
        let unseen = codes.iter().filter(|&&code| sizes[code as usize] == 0).count() as f64
            / codes.len().max(1) as f64;
        let seen: HashMap<_, _> = levels.iter().zip(sizes).collect();
        let names = self.names.iter().filter(|name| seen.get(name).is_some_and(|&size| size > 0));
        Self::new(names.cloned().collect(), self.are_complete, once.max(unseen))
    }

    /// Finds the level that a text means, if there is exactly one.
    pub fn find(&self, text: &str) -> Option<&str> {
        let text = canonical(text);
        let named =
            |key: Key| self.index.get(&key).copied().flatten().map(|level| self.names[level].as_str());
        match named(Key::Exact(text.into())) {
            None if is_usual_marker(text) && self.are_complete => {
                let markers = || self.names.iter().filter(|name| is_usual_marker(name));
                let level =
                    || named(Key::Exact(String::new())).or_else(|| markers().next().map(String::as_str));
                named(Key::Folded(folded(text))).or_else(level).or(Some(""))
            }
            None if is_null(text) => Some(""),
            exact => exact.or_else(|| keys(text, self.is_flag).find_map(named)),
        }
    }

    /// Finds two levels that look like one word, though both are common.
    pub fn lookalikes(&self) -> Option<[&str; 2]> {
        let is_shared = |name: &&String| self.index[&Key::Folded(folded(name))].is_none();
        let first = self.names.iter().find(is_shared)?;
        let second = self.names.iter().find(|name| *name != first && folded(name) == folded(first))?;
        Some([first, second])
    }

    pub(super) fn read(&self, spellings: &Spellings) -> Values {
        spellings.values(|text| self.find(text).unwrap_or(text))
    }

    /// Tells whether a level that was read through these is none of them.
    pub(super) fn lacks(&self, level: &str) -> bool {
        !level.is_empty() && !self.index.contains_key(&Key::Exact(level.into()))
    }
}

/// The distinct texts of some cells, in the order in which they appear.
pub(super) struct Spellings {
    /// Each text, with its number of rows.
    pub texts: Vec<(String, usize)>,
    codes: Vec<u32>,
}

impl Spellings {
    pub fn of<'a>(cells: impl CellIter<'a>, markers: &Markers) -> Self {
        let (mut texts, mut known) = (Vec::new(), HashMap::<Cow<str>, u32>::new());
        let mut codes = Vec::with_capacity(cells.size_hint().0);
        for cell in cells {
            let code = *known.entry(cell.text()).or_insert_with_key(|text| {
                texts.push((if markers.lists(text) { "" } else { canonical(text) }.to_owned(), 0));
                texts.len() as u32 - 1
            });
            texts[code as usize].1 += 1;
            codes.push(code);
        }
        Self { texts, codes }
    }

    /// Builds the column in which each text is the level that `level` gives it.
    pub fn values<'a>(&'a self, level: impl Fn(&'a str) -> &'a str) -> Values {
        let (mut levels, mut known) = (Vec::new(), HashMap::new());
        let code = |(text, _): &'a (String, usize)| {
            *known.entry(level(text)).or_insert_with_key(|level| {
                levels.push(level.to_string());
                levels.len() as u32 - 1
            })
        };
        let by_text: Vec<_> = self.texts.iter().map(code).collect();
        Values::Categories { levels, codes: self.codes.iter().map(|&code| by_text[code as usize]).collect() }
    }
}

/// A form by which a spelling is looked up, from the strictest to the loosest.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Exact(String),
    Visible(String),
    Folded(String),
    /// The bits of the number or the truth that it says.
    Value(u64),
}

fn is_flag<'a>(texts: impl Iterator<Item = &'a String>) -> bool {
    texts.filter(|text| !is_usual_marker(text)).all(|text| truth(text).is_some())
}

fn keys(text: &str, is_flag: bool) -> impl Iterator<Item = Key> {
    let value = truth(text).filter(|_| is_flag).map(f64::from).or_else(|| as_number(text));
    let spelled = [Key::Exact(text.into()), Key::Visible(visible(text)), Key::Folded(folded(text))];
    spelled.into_iter().chain(value.map(|value| Key::Value(value.to_bits())))
}
