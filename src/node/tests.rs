//! Proposals, as partners make them and as nobody should.

use std::sync::LazyLock;

use proptest::prelude::*;
use serde_json::{Value, json};
use verfed_core::Result;
use verfed_net::{Fingerprint, Key};
use verfed_testing::seeded;

use super::judge::{Allowed, Rules};
use crate::job::{Command, NodeFile, Proposal, parse_job};
use crate::store::node::Store;

const BUSY_JOB: &str = "
align = { normalise = ['phone', 'none'], country = 'CN', hash = 'sm3', min_overlap = 5, count_epsilon = 1 }
prepare = { encode = 'woe', clip_sigma = 3 }
select = { min_iv = 0.1, top = 3, drop = ['shop.f1'] }
model = { kind = 'boost', trees = 9, l2 = 0.1, early_stopping = 3 }
score = { bands = [0.1, 0.5], fallback = 'alone' }
privacy = { label_epsilon = 2, max_epsilon = 4 }
";

fn fingerprint(name: &str) -> Fingerprint {
    static PINS: LazyLock<[Fingerprint; 3]> =
        LazyLock::new(|| [(); 3].map(|()| Key::simulated("", 0).fingerprint()));
    PINS[["bank", "shop", "post"].iter().position(|party| *party == name).unwrap()]
}

fn proposal(settings: &str, command: Command) -> (Value, String) {
    let [bank, shop] = ["bank", "shop"].map(fingerprint);
    let text = format!(
        "parties.bank = {{ role = 'label', fingerprint = '{bank}', address = 'h:1', private.data = 'secret.csv' }}
         parties.shop = {{ role = 'features', fingerprint = '{shop}', dataset = 'orders' }}\n{settings}"
    );
    let agreement = parse_job("job.toml".as_ref(), text).unwrap().agreement;
    let bytes = Proposal::new(&agreement, command, [0; 16]).to_bytes(None);
    (serde_json::from_slice(&bytes).unwrap(), agreement.terms().digest())
}

fn judge(bytes: &[u8], accept: &str) -> Result<Allowed> {
    let file = &NodeFile::parse(&format!(
        "name = 'shop'\nkey = 'k'\nlisten = 'h:1'\ndatasets.orders = {{ data = 'orders.csv', id = 'id' }}
         datasets.staff = {{ data = 'staff.csv', id = 'id' }}
         partners.bank = {{ fingerprint = '{}', datasets = ['orders'], other_parties = ['{}'], accept = [{accept}] }}",
        fingerprint("bank"), fingerprint("post")
    ))?;
    let folder = tempfile::tempdir().unwrap();
    let (store, partner) = (&Store::open(folder.path())?.partner("bank"), &file.settings.partners["bank"]);
    Rules { file, fingerprint: fingerprint("shop"), name: "bank", partner, store }
        .judge(&Proposal::parse(bytes)?)
}

fn rule(proposal: &Value, accept: &str) -> Option<String> {
    judge(proposal.to_string().as_bytes(), accept)
        .err()
        .map(|error| error.rule().expect("a refusal has a rule").into())
}

/// Lists the JSON pointers of a value's parts.
fn pointers(value: &Value, at: &str) -> Vec<String> {
    let parts: Vec<(String, _)> = match value {
        Value::Object(table) => table.iter().map(|(key, inner)| (key.clone(), inner)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, inner)| (index.to_string(), inner)).take(2).collect()
        }
        _ => Vec::new(),
    };
    parts
        .into_iter()
        .flat_map(|(key, inner)| pointers(inner, &format!("{at}/{key}")))
        .chain([at.into()])
        .collect()
}

#[test]
fn a_proposal_carries_the_whole_agreement_and_nothing_private() {
    for settings in ["", BUSY_JOB, "privacy = { mechanism = 'sums', label_epsilon = 1, label_delta = 1e-9 }"]
    {
        let (proposal, digest) = proposal(settings, Command::Train);
        assert_eq!(
            judge(proposal.to_string().as_bytes(), "").unwrap().job.agreement.terms().digest(),
            digest
        );
        assert!(["secret.csv", "h:1"].iter().all(|private| !proposal.to_string().contains(private)));
    }
}

#[test]
fn each_disclosure_beyond_a_sealed_jobs_needs_its_name() {
    for (settings, names) in [
        ("model = { kind = 'boost', protocol = 'secureboost' }", &["secureboost"][..]),
        ("model.protocol = 'encrypted-residuals'", &["encrypted-residuals"]),
        ("model = { protocol = 'noisy-residuals', optimizer = 'sgd' }", &["noisy-residuals", "sgd"]),
        ("prepare.crosses = [['bank.a', 'shop.b']]", &["crosses"]),
        ("prepare.min_level = 0.001", &["min-level"]),
        ("split.score_train = true", &["score-train"]),
        ("model.standard_errors = true", &["standard-errors"]),
        (
            &format!(
                "score.partner_worth = true\nparties.post = {{ role = 'features', fingerprint = '{}' }}",
                fingerprint("post")
            ),
            &["partner-worth"],
        ),
    ] {
        let (proposal, accept) = (proposal(settings, Command::Train).0, |names: &[&str]| {
            format!("{names:?}").replace(['[', ']'], "")
        });
        assert_eq!(rule(&proposal, &accept(names)), None, "{settings}");
        let refusal = judge(proposal.to_string().as_bytes(), &accept(&names[1..])).err().unwrap();
        assert!(refusal.rule() == Some("accept") && refusal.to_string().contains(names[0]), "{refusal}");
    }
}

#[test]
fn a_proposal_that_breaks_a_rule_is_refused_by_its_name() {
    for (pointer, value, expected) in [
        ("/wire_format", json!(9), "release"),
        ("/command", json!("audit"), "proposal"),
        ("/models", json!(["ab"]), "proposal"),
        ("/agreement/model/cipher", json!("plain"), "proposal"),
        ("/agreement/model/trees", json!(1001), "limits"),
        ("/agreement/prepare/clip_sigma", json!(0.1), "limits"),
        ("/agreement/link/timeout", json!(601), "limits"),
        ("/agreement/parties/shop/dataset", json!("staff"), "datasets"),
        ("/agreement/parties/shop/fingerprint", json!(fingerprint("post")), "name"),
        ("/agreement/parties/bank/fingerprint", json!(fingerprint("post")), "partners"),
    ] {
        let mut proposal = proposal(BUSY_JOB, Command::Train).0;
        *proposal.pointer_mut(pointer).unwrap() = value;
        assert_eq!(rule(&proposal, "").as_deref(), Some(expected), "{pointer}");
    }
    let stranger = format!(
        "parties.twin = {{ role = 'features', fingerprint = '{}' }}",
        Key::simulated("", 0).fingerprint()
    );
    assert_eq!(rule(&proposal(&stranger, Command::Features).0, "").as_deref(), Some("other_parties"));
    assert_eq!(
        rule(&proposal("prepare.crosses = [['bank.a', 'shop.b']]", Command::Check).0, "").as_deref(),
        Some("accept")
    );
    for id in ["../..", "", "/etc", "00"] {
        let mut proposal = proposal("", Command::Predict).0;
        proposal["models"] = json!([id]);
        assert_eq!(rule(&proposal, "").as_deref(), Some("models"));
    }
}

fn any_value() -> impl Strategy<Value = Value> {
    let words = prop::sample::select(vec![
        "../x",
        "/etc/passwd",
        "staff",
        "label",
        "arbiter",
        "plain",
        "open",
        "secureboost",
        "serve",
        "logistic",
    ]);
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (0..70u32).prop_map(|power| Value::from(1u64.checked_shl(power).unwrap_or(0))),
        any::<f64>().prop_map(Value::from),
        words.prop_map(Value::from),
        ".{0,9}".prop_map(Value::from),
    ];
    prop_oneof![6 => leaf.clone(), 1 => prop::collection::vec(leaf.clone(), 0..3).prop_map(Value::from), 1 => leaf.prop_map(|data| json!({ "data": data }))]
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn a_changed_proposal_is_refused_by_a_rule_or_stays_within_them(is_busy: bool, changes in prop::collection::vec((any::<prop::sample::Index>(), any_value()), 1..3)) {
        let mut proposal = proposal(if is_busy { BUSY_JOB } else { "" }, Command::Train).0;
        for (place, value) in changes {
            let pointer = place.get(&pointers(&proposal, "")).clone();
            *proposal.pointer_mut(&pointer).unwrap() = value;
        }
        match judge(proposal.to_string().as_bytes(), "") {
            Ok(Allowed { job, dataset, private, command, .. }) => {
                let model = job.agreement.model_table();
                prop_assert!(dataset == "orders" && private.input_files() == [std::path::Path::new("orders.csv")]);
                prop_assert!(model.trees <= 1000 && model.depth <= 12 && (job.agreement.model.is_sealed() || command != Command::Train));
            }
            Err(error) => prop_assert!(error.rule().is_some() && !error.to_string().contains(".csv"), "{error}"),
        }
    }

    #[test]
    fn stray_bytes_are_refused(bytes in prop::collection::vec(any::<u8>(), 0..60)) {
        prop_assert!(Proposal::parse(&bytes).is_err_and(|error| error.rule() == Some("proposal")));
    }
}
