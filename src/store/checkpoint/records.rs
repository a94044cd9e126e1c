//! The framing that every format of checkpoint shares.
//!
//! The file is `VERFEDCP`, a little-endian 32-bit format, and records: a 64-bit length, a keyed hash,
//! and that many bytes of postcard. A torn record ends the file.

use serde::Serialize;
use verfed_crypto::Secret;

const MAGIC: &[u8; 8] = b"VERFEDCP";

/// Returns the bytes that a file of this format starts with.
pub(super) fn preamble(format: u32) -> Vec<u8> {
    [&MAGIC[..], &format.to_le_bytes()].concat()
}

/// Splits a file into its format and what follows it.
pub(super) fn format(file: &[u8]) -> Option<(u32, &[u8])> {
    let (format, body) = file.strip_prefix(MAGIC)?.split_first_chunk()?;
    Some((u32::from_le_bytes(*format), body))
}

/// Encodes a record, after its length and its keyed hash.
pub(super) fn frame(record: &impl Serialize, secret: &Secret) -> Vec<u8> {
    let bytes = postcard::to_stdvec(record).expect("records are plain data");
    [&(bytes.len() as u64).to_le_bytes()[..], &signature(secret, &bytes), &bytes].concat()
}

/// Reads the records that were written whole under this secret.
pub(super) fn read<'a>(mut body: &'a [u8], secret: &'a Secret) -> impl Iterator<Item = &'a [u8]> {
    std::iter::from_fn(move || {
        let (length, rest) = body.split_first_chunk()?;
        let (hash, rest) = rest.split_first_chunk()?;
        let record;
        (record, body) = rest.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
        (signature(secret, record) == *hash).then_some(record)
    })
    .fuse()
}

pub(super) fn signature(secret: &Secret, bytes: &[u8]) -> [u8; 32] {
    secret.derive("checkpoint").hash(bytes)
}
