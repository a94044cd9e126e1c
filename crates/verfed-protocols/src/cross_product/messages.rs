//! The messages of a cross product, which the arbiter also sends and receives.

use verfed_net::Array;

pub(super) const PUBLIC_KEY: Array<u8> = Array::new("public key");
pub(super) const CIPHERTEXTS: Array<u8> = Array::new("ciphertexts");
pub(super) const ENCRYPTED_SUMS: Array<u8> = Array::new("encrypted sums");
pub(super) const MASKED_SUMS: Array<i64> = Array::new("masked sums");
