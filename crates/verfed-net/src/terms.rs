//! An agreement as dotted keys and their values: what the handshake compares, and what a checkpoint keeps.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

/// Each setting's dotted key and its value, defaults filled in.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Terms(Vec<(String, String)>);

impl Terms {
    /// Flattens an agreement, leaving out the settings that are not set.
    pub fn of(agreement: &impl Serialize) -> Self {
        let mut terms = Self::default();
        terms.collect("", &serde_json::to_value(agreement).expect("settings are plain data"));
        terms
    }

    /// Adds a term before all the others.
    pub fn with(mut self, key: &str, value: &str) -> Self {
        self.0.insert(0, (key.into(), value.into()));
        self
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|term| term.0 == key).map(|term| term.1.as_str())
    }

    /// Returns a digest that is short enough to compare over the phone.
    pub fn digest(&self) -> String {
        hex::encode(&Sha256::digest(postcard::to_stdvec(self).expect("text always encodes"))[..8])
    }

    /// Finds the first key whose values differ, with the value here and the value there.
    pub fn first_difference<'a>(&'a self, other: &'a Self) -> Option<[&'a str; 3]> {
        let value = |terms: &'a Self, key: &str| terms.get(key).unwrap_or("not set");
        let keys = self.0.iter().chain(&other.0).map(|term| term.0.as_str());
        keys.map(|key| [key, value(self, key), value(other, key)]).find(|[_, here, there]| here != there)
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
