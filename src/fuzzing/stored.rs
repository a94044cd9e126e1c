//! The target for stored files. An input's first byte picks the kind, and the rest is the file.
//!
//! A model's and a list's checksums are made to fit, so that what lies behind them is reached.

use std::fs;
use std::path::Path;
use std::sync::OnceLock;

use sha2::{Digest, Sha256};
use verfed_core::{Result, Role};
use verfed_crypto::Secret;

use crate::store::{checkpoint, key, ledger, lists, model, noisy_sums, quota};

const MODEL: u8 = 0;
const KEY: u8 = 1;
const LEDGER: u8 = 2;
const CHECKPOINT: u8 = 3;
const QUOTA: u8 = 4;
const LIST: u8 = 5;
const SUMS: u8 = 6;

macro_rules! format_1 {
    ($name:literal) => {
        &include_bytes!(concat!("../../tests/fixtures/format-1/", $name))[..]
    };
}

pub fn open(input: &[u8]) -> Result<()> {
    let Some((kind, file)) = input.split_first() else { return Ok(()) };
    let (kind, folder) = (kind % (SUMS + 1), tempfile::tempdir().expect("a folder"));
    let path = folder.path().join(checkpoint::FILE);
    let file = match kind {
        MODEL => model::with_renewed_checksum(&String::from_utf8_lossy(file)).into(),
        LIST => [file, &Sha256::digest(file)].concat(),
        _ => file.into(),
    };
    fs::write(&path, file).expect("a file");
    match kind {
        MODEL => open_model(&path),
        KEY => key::load(&path).map(drop),
        LEDGER => ledger::Location { path, key: None, record: None }.read().map(drop),
        CHECKPOINT => checkpoint::load(folder.path(), &Secret::new(b""), Role::Label).map(drop),
        QUOTA => quota::QuotaFile::open(&path)?.update(|usage| usage.move_to(0)),
        LIST => {
            drop((lists::load_keyed(&path, b""), lists::load_tags(&path)));
            Ok(())
        }
        _ => noisy_sums::load(&path).map(drop),
    }
}

/// Checks that a model which opens is unchanged after being saved in the latest format and opened again.
fn open_model(path: &Path) -> Result<()> {
    let saved = model::text(&model::load(path)?);
    fs::write(path, &saved).expect("a file");
    assert_eq!(model::text(&model::load(path).expect("a model that was just saved")), saved);
    Ok(())
}

pub fn seeds() -> Vec<Vec<u8>> {
    static IN_TODAYS_FORMAT: OnceLock<[String; 4]> = OnceLock::new();
    let models = [
        format_1!("logistic/bank/model.json"),
        format_1!("scorecard/shop/model.json"),
        format_1!("crossed/shop/model.json"),
        format_1!("boost/shop/model.json"),
    ];
    let others: [(u8, &[u8]); 7] = [
(KEY, format_1!("unfinished/bank.test-key")),
(LEDGER, b"{\"format\":1,\"salt\":\"00\"}\n{\"epsilon\":1,\"label_version\":\"\",\"unix_time\":1,\"coin\":\"00\",\"people\":[1,2]}\n"),
(CHECKPOINT, format_1!("unfinished/shop.checkpoint")),
(QUOTA, br#"{"format":1,"day":1,"rows_that_day":2,"rows_in_all":3}"#),
(LIST, b"verfed tags 1\n0123456789abcdef"),
(LIST, b"verfed keyed list 1\n0123456789abcdef0123456789abcdef01234567"),
(SUMS, br#"{"format":1,"checksum":"4f53cda18c2baa0c0354bb5f9a3ecbe5ed12ab4d8e11ba873c2f11161202b945","draws":[]}"#),
];
    let converted = IN_TODAYS_FORMAT.get_or_init(|| {
        models.map(|bytes| {
            let file = tempfile::NamedTempFile::new().expect("a file");
            fs::write(&file, bytes).expect("a file");
            model::text(&model::load(file.path()).expect("a model of format 1"))
        })
    });
    let models = models.into_iter().chain(converted.iter().map(String::as_bytes)).map(|file| (MODEL, file));
    models.chain(others).map(|(kind, file)| [&[kind], file].concat()).collect()
}
