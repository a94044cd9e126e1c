//! The settings by which a checkpoint recognises its job, and how two sets of them differ.

use verfed_net::Terms;

/// One term, as a checkpoint keeps it.
#[derive(Clone)]
pub struct Setting {
    pub key: String,
    pub value: String,
    /// Whether a job that set nothing had this value too.
    pub is_default: bool,
}

/// The cause of a difference between a job's settings and a checkpoint's.
#[derive(Debug, PartialEq, Eq)]
pub enum Change<'a> {
    /// A key that somebody edited.
    Edited(&'a str),
    /// A key that nobody set, and whose default a release changed.
    Default(&'a str),
}

impl Setting {
    /// Lists the terms that a checkpoint depends on. `defaults` are those of a job that sets nothing.
    pub(super) fn all(terms: &Terms, defaults: &Terms) -> Vec<Self> {
        let setting = |(key, value): (&str, &str)| Self {
            key: key.into(),
            value: value.into(),
            is_default: defaults.get(key) == Some(value),
        };
        terms.iter().filter(|(key, _)| Self::affects_steps(key)).map(setting).collect()
    }

    /// Returns whether a key affects the steps of a fit, and not only how the parties connect or when they
    /// give up.
    pub fn affects_steps(key: &str) -> bool {
        !key.starts_with("link.") && !key.ends_with(".fingerprint") && key != "model.max_passes"
    }

    /// Finds a difference, and prefers an edit to a changed default. A key that only one release has, and
    /// that nobody set, is no difference.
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
        let then = Setting::all(&Terms::of(&old), &Terms::of(&old));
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
            assert_eq!(
                Setting::change(&then, &Setting::all(&Terms::of(job), &Terms::of(defaults))),
                expected
            );
        }
    }
}
