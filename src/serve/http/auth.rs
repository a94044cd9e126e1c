//! Bearer tokens, as RFC 6750 describes them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, ORIGIN};
use encoding_rs_io::DecodeReaderBytes;
use verfed_core::{Error, Result, refuse};
use zeroize::Zeroizing;

use super::response::Refusal;

const TOKEN_NEEDED: &str = r#"Bearer realm="verfed""#;
const TOKEN_WRONG: &str = r#"Bearer realm="verfed", error="invalid_token""#;

/// The secret that clients must present.
pub(super) struct Token(Zeroizing<String>);

impl Token {
    pub fn read(path: &Path) -> Result<Self> {
        let mut text = Zeroizing::new(String::new());
        let read = File::open(path).and_then(|file| DecodeReaderBytes::new(file).read_to_string(&mut text));
        read.map_err(|cause| Error::unreadable(path, cause))?;
        if text.trim().is_empty() || !text.trim().bytes().all(|byte| byte.is_ascii_graphic()) {
            refuse!("{} must hold one token of ASCII letters, digits and signs", path.display());
        }
        Ok(Self(Zeroizing::new(text.trim().into())))
    }
}

/// Checks a request's token. A service that has none admits any program, but no web page, which could
/// otherwise reach loopback through a browser on this machine.
pub(super) fn authorise(token: Option<&Token>, headers: &HeaderMap) -> Result<(), Refusal> {
    let refused = |challenge, why| Err(Refusal { challenge: Some(challenge), ..Refusal::new(401, why) });
    let given = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let given = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|given| given.1.trim());
    match (token, given) {
        (None, _) if headers.contains_key(ORIGIN) => {
            refused(TOKEN_NEEDED, "a web page needs a token; set `token_file`")
        }
        (None, _) => Ok(()),
        (Some(_), None) => refused(TOKEN_NEEDED, "this needs the bearer token"),
        (Some(token), Some(given)) => verify_slices_are_equal(given.as_bytes(), token.0.as_bytes())
            .or_else(|_| refused(TOKEN_WRONG, "the bearer token is wrong")),
    }
}
