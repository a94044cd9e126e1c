//! The names by which the ledger recognises a person whose id has been written in several ways.
//!
//! A coin is flipped for a name, which is the normalised id. That changes with `normalise`, and format 1
//! used the id as it was spelt. So each spelling that a run sees is linked to the names that were charged.

use std::borrow::Cow;
use std::collections::HashMap;

use verfed_crypto::Secret;

/// The ways in which one row's id is written, of which some may be equal. A new coin is flipped for the
/// first.
pub type Spellings<'a> = [&'a str; 4];

/// A link from a spelling to another name of the same person.
pub struct Alias {
    /// A salted hash of the spelling, and of how many links it had before.
    pub tag: u64,
    /// The name in hex, under a pad that only whoever knows the spelling can make.
    pub name: String,
}

/// A ledger's salts, and its links between names.
pub(super) struct Names {
    salt: Secret,
    alias_salt: Secret,
    aliases: HashMap<u64, String>,
}

/// One name of a person, with the tag that the ledger stores for it.
pub(super) struct Name<'a> {
    pub text: Cow<'a, str>,
    /// A salted hash, with its lowest bit clear.
    pub tag: u64,
}

impl Names {
    pub fn new(salt: &str) -> Self {
        let salt = Secret::new(salt.as_bytes());
        // No id is invalid UTF-8, so this is no name's hash.
        Self { alias_salt: salt.derive(b"\xffaliases"), salt, aliases: HashMap::new() }
    }

    pub fn add(&mut self, aliases: Vec<Alias>) {
        self.aliases.extend(aliases.into_iter().map(|alias| (alias.tag, alias.name)));
    }

    pub fn name<'a>(&self, text: impl Into<Cow<'a, str>>) -> Name<'a> {
        let text = text.into();
        Name { tag: self.salt.number(text.as_bytes()) as u64 & !1, text }
    }

    /// Lists every name of a person, once: the spellings in order, and then what they are linked to.
    pub fn of<'a>(&self, spellings: &Spellings<'a>) -> Vec<Name<'a>> {
        let linked = distinct(spellings).flat_map(|spelling| self.linked(spelling)).map(Cow::Owned);
        let mut names = Vec::<Name>::new();
        for text in distinct(spellings).map(Cow::Borrowed).chain(linked) {
            if names.iter().all(|name| name.text != text) {
                names.push(self.name(text));
            }
        }
        names
    }

    /// Returns the aliases that are still needed for each spelling to lead to each of `names`.
    pub fn link<'a>(&self, spellings: &Spellings, names: impl Iterator<Item = &'a Name<'a>>) -> Vec<Alias> {
        let mut aliases = Vec::new();
        let names: Vec<_> = names.map(|name| &*name.text).collect();
        for spelling in distinct(spellings).filter(|&spelling| names != [spelling]) {
            let known = self.linked(spelling);
            let lacking =
                names.iter().filter(|&&name| name != spelling && known.iter().all(|known| known != name));
            for (index, name) in (known.len()..).zip(lacking) {
                let (tag, pad) = self.slot(spelling, index);
                aliases.push(Alias { tag, name: hex::encode(padded(name.as_bytes(), &pad)) });
            }
        }
        aliases
    }

    fn linked(&self, spelling: &str) -> Vec<String> {
        if self.aliases.is_empty() {
            return Vec::new();
        }
        let open = |index| {
            let (tag, pad) = self.slot(spelling, index);
            String::from_utf8(padded(&hex::decode(self.aliases.get(&tag)?).ok()?, &pad)).ok()
        };
        (0..).map_while(open).collect()
    }

    /// Derives the tag and the pad's secret of a spelling's link.
    fn slot(&self, spelling: &str, index: usize) -> (u64, Secret) {
        let secret = self.alias_salt.derive([&(index as u64).to_le_bytes(), spelling.as_bytes()].concat());
        (secret.number(b"tag") as u64, secret)
    }
}

impl Name<'_> {
    /// Finds this name's entry in a sorted list of tags, whose lowest bits may be set.
    pub fn find_in(&self, tags: &[u64]) -> Option<u64> {
        tags.binary_search_by_key(&self.tag, |tag| tag & !1).ok().map(|place| tags[place])
    }
}

fn distinct<'a>(spellings: &Spellings<'a>) -> impl Iterator<Item = &'a str> {
    (0..spellings.len())
        .filter(|&index| !spellings[..index].contains(&spellings[index]))
        .map(|index| spellings[index])
}

fn padded(bytes: &[u8], pad: &Secret) -> Vec<u8> {
    let stream = (0u64..).flat_map(|block| pad.hash(&block.to_le_bytes()));
    bytes.iter().zip(stream).map(|(byte, pad)| byte ^ pad).collect()
}
