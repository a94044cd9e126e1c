//! Cached lists: a keyholder's key, ids and tags, and the tags that its partner keeps.
//!
//! A file is a line that names its format, its body, and the SHA-256 of both. It is only a cache, so one that
//! is damaged or of another format counts as absent.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use sha2::{Digest, Sha256};
use verfed_protocols::lists::{KeyedList, TagList};
use zeroize::Zeroizing;

use super::replace::Lock;

const KEYED: &[u8] = b"verfed keyed list 1\n";
const TAGS: &[u8] = b"verfed tags 1\n";

/// Reads a keyholder's list, unless it is absent, damaged or made for another `scope`.
pub fn load_keyed(path: &Path, scope: &[u8]) -> Option<KeyedList> {
    let body = read(path, &[KEYED, scope].concat())?;
    let (seed, rest) = body.split_first_chunk()?;
    let (made, rows) = rest.split_first_chunk()?;
    Some(KeyedList::new(*seed, i64::from_le_bytes(*made), numbers(rows).as_chunks().0.into()))
}

pub fn save_keyed(path: &Path, scope: &[u8], list: &KeyedList) -> io::Result<()> {
    write(path, &[KEYED, scope, &*list.seed, &list.made.to_le_bytes(), &bytes(list.rows.as_flattened())])
}

/// Reads the tags that a keyholder's partner keeps, unless they are absent or damaged.
pub fn load_tags(path: &Path) -> Option<TagList> {
    Some(TagList::new(numbers(&read(path, TAGS)?)))
}

pub fn save_tags(path: &Path, list: &TagList) -> io::Result<()> {
    write(path, &[TAGS, &bytes(&list.tags)])
}

fn read(path: &Path, header: &[u8]) -> Option<Zeroizing<Vec<u8>>> {
    let file = Zeroizing::new(std::fs::read(path).ok()?);
    let (contents, checksum) = file.split_last_chunk::<32>()?;
    let body = contents.strip_prefix(header).filter(|_| Sha256::digest(contents)[..] == *checksum)?;
    Some(body.to_vec().into())
}

/// Replaces the file, unless it is one that Verfed has not written.
fn write(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(7).read_to_end(&mut start));
    if read.is_ok() && !b"verfed ".starts_with(&start) {
        return Err(io::Error::other("another file has that name"));
    }
    let checksum = parts.iter().fold(Sha256::new(), Digest::chain_update).finalize();
    Lock::take(path)?.replace(&[parts, &[&checksum[..]]].concat())
}

fn numbers(bytes: &[u8]) -> Vec<u128> {
    bytes.as_chunks().0.iter().map(|&number| u128::from_le_bytes(number)).collect()
}

fn bytes(numbers: &[u128]) -> Vec<u8> {
    Vec::from_iter(numbers.iter().map(|number| number.to_le_bytes())).into_flattened()
}
