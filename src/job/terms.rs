//! An agreement as dotted keys and their values: what the handshake compares, and what a checkpoint keeps.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

/// Each setting's dotted key and its value, defaults filled in.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Terms(Vec<(String, String)>);

/// One term, as a checkpoint keeps it.
#[derive(Clone)]
pub struct Setting {
    pub key: String,
    pub value: String,
    /// Whether a job that set nothing had this value too.
    pub is_default: bool,
}

/// Why a job's settings differ from a checkpoint's.
#[derive(Debug, PartialEq, Eq)]
pub enum Change<'a> {
    /// Somebody edited this key.
    Edited(&'a str),
    /// Nobody set this key, and a release changed its default.
    Default(&'a str),
}

impl Terms {
    pub(super) fn of(agreement: &impl Serialize) -> Self {
        let mut terms = Self::default();
        terms.collect("", &serde_json::to_value(agreement).expect("settings are plain data"));
        terms
    }

    pub fn with(mut self, key: &str, value: &str) -> Self {
        self.0.insert(0, (key.into(), value.into()));
        self
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|term| term.0 == key).map(|term| term.1.as_str())
    }

    /// A digest that is short enough to compare over the phone.
    pub fn digest(&self) -> String {
        hex::encode(&Sha256::digest(postcard::to_stdvec(self).expect("text always encodes"))[..8])
    }

    /// The first key whose values differ, with the value here and the value there.
    pub fn first_difference<'a>(&'a self, other: &'a Self) -> Option<[&'a str; 3]> {
        let value = |terms: &'a Self, key: &str| terms.get(key).unwrap_or("not set");
        let keys = self.0.iter().chain(&other.0).map(|term| term.0.as_str());
        keys.map(|key| [key, value(self, key), value(other, key)]).find(|[_, here, there]| here != there)
    }

    /// Those that a checkpoint depends on.
    pub(super) fn settings(self, defaults: &Self) -> Vec<Setting> {
        let setting = |term: (String, String)| {
            let is_default = defaults.0.contains(&term);
            Setting { key: term.0, value: term.1, is_default }
        };
        self.0.into_iter().filter(|(key, _)| Setting::bears_on_steps(key)).map(setting).collect()
    }

    fn collect(&mut self, key: &str, value: &Value) {
        match value {
            Value::Null => {}
            Value::Object(table) => {
                let dot = if key.is_empty() { "" } else { "." };
                for (name, inner) in table {
                    self.collect(&format!("{key}{dot}{name}"), inner);
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.collect(&format!("{key}[{index}]"), item);
                }
            }
            _ => self.0.push((key.into(), value.to_string())),
        }
    }
}

impl Setting {
    /// False for a key that only says how the parties connect, or when they give up.
    pub fn bears_on_steps(key: &str) -> bool {
        !key.starts_with("link.") && !key.ends_with(".fingerprint") && key != "model.max_passes"
    }

    /// The gravest difference. A key that only one release has, and that nobody set, is none.
    pub fn change<'a>(then: &'a [Self], now: &'a [Self]) -> Option<Change<'a>> {
        let change = |Self { key, .. }: &'a Self| match [then, now]
            .map(|settings| settings.iter().find(|setting| setting.key == *key))
        {
            [Some(then), Some(now)] if then.value == now.value => None,
            both if both.iter().flatten().any(|setting| !setting.is_default) => Some(Change::Edited(key)),
            [Some(_), Some(_)] => Some(Change::Default(key)),
            _ => None,
        };
        then.iter().chain(now).filter_map(change).min_by_key(|change| matches!(change, Change::Default(_)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_an_edit_or_a_changed_default_is_a_change() {
        let old = json!({ "model": { "depth": 4 } });
        let then = Terms::of(&old).settings(&Terms::of(&old));
        let with_key = json!({ "model": { "power": 1.5, "depth": 4 } });
        let deeper = json!({ "model": { "depth": 6 } });
        for (job, defaults, expected) in [
            (&with_key, &with_key, None),
            (&json!({}), &json!({}), None),
            (&old, &deeper, None),
            (&json!({ "model": { "depth": 4, "max_passes": 7 }, "link": { "wait": 1 } }), &old, None),
            (&deeper, &deeper, Some(Change::Default("model.depth"))),
            (&deeper, &old, Some(Change::Edited("model.depth"))),
            (&json!({ "model": { "depth": 6, "power": 2 } }), &deeper, Some(Change::Edited("model.power"))),
        ] {
            assert_eq!(Setting::change(&then, &Terms::of(job).settings(&Terms::of(defaults))), expected);
        }
    }
}
