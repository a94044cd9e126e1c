use std::collections::BTreeSet;

use super::*;

const PARTIES: &str = r#"
[parties.bank]
role = "label"
private = { data = "loans.csv", id = "customer" }
[parties.shop]
role = "features"
"#;

fn parse(rest: &str) -> Result<Job> {
    Job::from_file(JobFile::new(Path::new("jobs/job.toml"), format!("{PARTIES}{rest}")))
}

fn refusal(rest: &str) -> String {
    parse(rest).err().expect("the job is refused").to_string()
}

#[test]
fn an_unknown_key_is_placed_and_the_nearest_one_is_suggested() {
    let message = refusal("[model]\n  intersept = true");
    assert!(
        message.starts_with(
            "jobs/job.toml, line 8, column 3: unknown key `intersept`; did you mean `intercept`?"
        ),
        "{message}"
    );
    assert!(refusal("[model]\ncipher = \"latice\"").contains("did you mean `lattice`?"));
}

#[test]
fn a_value_out_of_range_is_placed() {
    for setting in
        ["[split]\ntest = 30", "[link]\ntimeout = 0", "[model]\nl2 = nan", "[prepare]\nclip_sigma = -1"]
    {
        assert!(refusal(setting).contains("line 8, column"), "{}", refusal(setting));
    }
}

#[test]
fn a_party_reads_only_its_own_private_table() {
    let job = parse("[parties.shop.private]\ndaat = 1").unwrap();
    let bank = job.private(job.roster.find("bank").unwrap()).unwrap();
    assert_eq!(bank.table.data.unwrap(), Path::new("jobs/loans.csv").to_owned().into());
    let message = job.private(job.roster.find("shop").unwrap()).err().unwrap().to_string();
    assert!(message.contains("line 8, column 1: unknown key `daat`; did you mean `data`?"), "{message}");
}

#[test]
fn defaults_addresses_and_private_tables_leave_the_agreement_alone() {
    let terms = |rest| parse(rest).unwrap().agreement.terms();
    let spelled_out =
        terms("address = \"shop.example:7400\"\nprivate = { id = \"x\" }\n[link]\ntimeout = 30");
    assert_eq!(terms("").digest(), spelled_out.digest());
    assert_eq!(terms("").first_difference(&terms("[model]\nl2 = 0.5")), Some(["model.l2", "not set", "0.5"]));
}

#[test]
fn a_roster_needs_one_party_in_one_role_and_plain_names() {
    let two_of_each = "[parties.other]\nrole = 'label'\n[parties.more]\nrole = 'features'";
    assert!(refusal(two_of_each).contains("several"), "{}", refusal(two_of_each));
    assert!(refusal("[parties.\"../x\"]\nrole = \"features\"").contains("cannot name a party"));
    assert!(refusal("[parties.Bank]\nrole = \"features\"").contains("two parties"));
}

#[test]
fn settings_that_cannot_work_together_are_refused_with_the_reason() {
    for (settings, reason) in [
        ("[model]\noptimizer = 'sgd'", "mini-batch gradients disclose labels"),
        ("[model]\nprotocol = 'noisy-residuals'", "needs optimizer = \"sgd\""),
        ("[model]\nprotocol = 'open'\nstaleness = 1", "depends on the one before"),
        ("[model]\nprecision_bits = 8", "no scores or residuals to quantise"),
        ("[model]\nkey_bits = 512", "2048 or 3072"),
        (
            "[parties.notary]\nrole = 'arbiter'\n[model]\ncipher = 'paillier'",
            "needs protocol = \"encrypted-residuals\"",
        ),
    ] {
        assert!(refusal(settings).contains(reason), "{}", refusal(settings));
    }
}

#[test]
fn weak_settings_are_for_simulation_only() {
    let deployable = |settings: &str| {
        parse(&format!("[model]\n{settings}")).unwrap().agreement.model.check_deployment().is_ok()
    };
    assert!(deployable("cipher = 'paillier'\nkey_bits = 3072"));
    for weak in [
        "cipher = 'plain'",
        "protocol = 'open'",
        "protocol = 'noisy-residuals'\noptimizer = 'sgd'\nlaplace_scale = 0",
        "cipher = 'paillier'\nkey_bits = 1024",
        "protocol = 'noisy-residuals'\noptimizer = 'sgd'\nkey_bits = 1024",
    ] {
        assert!(!deployable(weak), "{weak}");
    }
}

/// Lists the keys that the parser takes beside an unknown one, which its error names.
fn known_keys<T: serde::de::DeserializeOwned>(table: &str) -> Vec<String> {
    let Err(error) = toml::from_str::<T>(&format!("{table}unknown = 1")) else {
        panic!("`{table}` takes any key")
    };
    error.message().split('`').skip(3).step_by(2).map(String::from).collect()
}

/// Lists the keys in the first column of the tables under a heading of the manual.
fn documented_keys(page: &str, heading: &str) -> BTreeSet<String> {
    let section = page.split_once(heading).unwrap().1.split("\n## ").next().unwrap();
    let cells = section.lines().filter_map(|line| line.strip_prefix("| `")?.split(" |").next());
    cells
        .flat_map(|cell| cell.split('`').step_by(2))
        .filter(|key| !key.is_empty())
        .map(String::from)
        .collect()
}

#[test]
fn the_manual_lists_exactly_the_keys_that_the_parser_takes() {
    let (job, node) = (include_str!("../../docs/job.md"), include_str!("../../docs/node.md"));
    let tables = known_keys::<Agreement>("").into_iter().filter(|table| table != "parties");
    let of_table = |table| {
        known_keys::<Agreement>(&format!("{table}.")).into_iter().map(move |key| format!("{table}.{key}"))
    };
    let of_node = [known_keys::<node_file::NodeSettings>(""), known_keys::<Partner>("")].concat();
    for (page, heading, keys) in [
        (job, "## `[parties.NAME]`", known_keys::<Agreement>("parties.bank.")),
        (job, "## `[parties.NAME.private]`", known_keys::<PrivateTable>("")),
        (job, "## The agreement's settings", tables.flat_map(of_table).collect()),
        (node, "## The node's file", of_node.into_iter().filter(|key| key != "partners").collect()),
    ] {
        let (keys, mut documented) = (BTreeSet::from_iter(keys), documented_keys(page, heading));
        // A key's own inner keys may have rows too.
        documented.retain(|key| key.split_once('.').is_none_or(|(outer, _)| !keys.contains(outer)));
        assert_eq!(
            Vec::from_iter(keys.symmetric_difference(&documented)),
            Vec::<&String>::new(),
            "{heading}"
        );
    }
}
