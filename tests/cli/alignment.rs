//! `verfed align`: which rows match, what stops it, and what it leaves behind.

use std::collections::BTreeSet;

use crate::workspace::Workspace;

pub const ALIGN: &str = "align job.toml --simulate --force";
pub const COUNT: &str = "align job.toml --simulate --count-only";

/// Two files, the lines that both private tables get, and those of `[align]`.
pub fn pair(bank: &str, shop: &str, private: &str, settings: &str) -> Workspace {
    let workspace = Workspace::empty();
    let party = |name, role| {
        format!(
            "[parties.{name}]\nrole = '{role}'\n[parties.{name}.private]\ndata = '{name}.csv'\n{private}\n"
        )
    };
    workspace.write("bank.csv", bank);
    workspace.write("shop.csv", shop);
    workspace.write(
        "job.toml",
        &format!("[align]\n{settings}\n{}{}", party("bank", "label"), party("shop", "features")),
    );
    workspace
}

fn numbered(ids: impl Iterator<Item = usize>) -> String {
    std::iter::once("id\n".into()).chain(ids.map(|id| format!("{id}\n"))).collect()
}

/// Each common row as `bank's cells = shop's cells`, once the pseudonyms are seen to pair up.
pub fn common(workspace: &Workspace) -> Vec<String> {
    let [bank, shop] = ["bank", "shop"].map(|name| workspace.read(&format!("out/align/{name}/aligned.csv")));
    assert_eq!(bank.lines().count(), shop.lines().count());
    let mut names = BTreeSet::new();
    let join = |(bank, shop): (&str, &str)| {
        let (bank, shop) = (bank.split_once(',').unwrap(), shop.split_once(',').unwrap());
        assert!(bank.0 == shop.0 && names.insert(bank.0.to_owned()));
        format!("{} = {}", bank.1, shop.1)
    };
    bank.lines().zip(shop.lines()).map(join).skip(1).collect()
}

fn sorted(mut rows: Vec<String>) -> Vec<String> {
    rows.sort();
    rows
}

fn outputs(workspace: &Workspace) -> Vec<String> {
    sorted(workspace.files("out/align/bank"))
}

#[test]
fn ids_are_trimmed_text_under_every_protocol_and_hash() {
    let bank = "id,x\n007,a\n110101199003070011,b\n 42 ,\"c, \"\"d\"\"\"\n,e\nAb,f\n";
    let shop = "id,y\n42,1.50\n,2\n7,3\n110101199003070012,4\nab,5\n110101199003070011,\n";
    for settings in ["", "hash = 'sm3'", "protocol = 'ecdh'\nhash = 'sm3'", "protocol = 'rsa'"] {
        let workspace = pair(bank, shop, "id = 'id'", settings);
        workspace.succeed(ALIGN).saying("1 row left out for an empty id");
        let expected = ["110101199003070011,b = 110101199003070011,", "42,\"c, \"\"d\"\"\" = 42,1.50"];
        assert_eq!(sorted(common(&workspace)), expected, "{settings}");
    }
}

#[test]
fn repeats_follow_the_policy_before_consent_is_read() {
    let (bank, shop) = ("id,ok\na,1\nb,no\nc,yes\na,0\nb,true\nd,\n", "id,ok\na,1\nb,1\nc,1\nd,1\n");
    let under = |policy| pair(bank, shop, &format!("id = 'id'\nconsent = 'ok'\nduplicates = '{policy}'"), "");
    for command in [ALIGN, "check job.toml --simulate"] {
        under("error").refuse(command, "bank.csv: line 2 and line 5 have the same id");
        under("last")
            .succeed(command)
            .saying("2 rows left out for a repeated id")
            .saying("2 rows left out for no consent");
    }
    for (policy, kept) in [("first", "a,1 = a,1"), ("last", "b,true = b,1")] {
        let workspace = under(policy);
        workspace.succeed(ALIGN);
        assert_eq!(sorted(common(&workspace)), [kept, "c,yes = c,1"]);
    }
}

#[test]
fn keys_of_two_columns_match_as_agreed_and_are_written_as_they_came() {
    let (bank, shop) = ("name,phone\nab,1\nLi,138-0013\nx1,23\n", "phone,name\n1,ab\n138 0013,LI\n123,x\n");
    let under = |settings| pair(bank, shop, "id = ['name', 'phone']", settings);
    for (settings, expected) in [
        ("", &["ab,1 = 1,ab"][..]),
        ("normalise = ['lowercase', 'digits']", &["Li,138-0013 = 138 0013,LI", "ab,1 = 1,ab"]),
    ] {
        let workspace = under(settings);
        workspace.succeed(ALIGN);
        assert_eq!(sorted(common(&workspace)), expected);
    }
    under("normalise = 'upper'").refuse(ALIGN, "line 2, column 13: this is \"lowercase\"");
    under("normalise = ['none', 'none', 'digits']").refuse(ALIGN, "lists 3 rules, and `id` has 2 columns");
    pair("id\nA\na\n", "id\na\n", "id = 'id'", "normalise = 'lowercase'").refuse(ALIGN, "line 2 and line 3");
}

#[test]
fn with_nothing_in_common_align_and_train_stop() {
    for shop in ["id,x\n01,5\n02,6\n", "id,x\n"] {
        let workspace = pair("id,y\n1,0\n2,1\n", shop, "id = 'id'", "");
        workspace.refuse(ALIGN, "no id in common");
        assert!(workspace.files("out/align/shop").is_empty());
    }
    let workspace = pair("id,y\n1,0\n2,1\n", "id,x\n01,5\n02,6\n", "id = 'id'", "");
    workspace.edit("job.toml", "id = 'id'", "id = 'id'\nlabel = 'y'");
    workspace.refuse("train job.toml --simulate", "compare how each writes its ids");
}

#[test]
fn ten_ids_against_a_million_cost_the_small_side_little() {
    let workspace = pair(&numbered(0..1_000_000), &numbered((999_995..1_000_005).rev()), "id = 'id'", "");
    workspace.succeed(ALIGN);
    assert_eq!(
        sorted(common(&workspace)),
        (999_995..1_000_000).map(|id| format!("{id} = {id}")).collect::<Vec<_>>()
    );
    let bytes = &workspace.json("out/align/shop/run.json")["bytes"];
    assert!(
        bytes["sent"].as_u64().unwrap() < 400_000 && bytes["received"].as_u64().unwrap() < 10_000_000,
        "{bytes}"
    );
}

#[test]
fn rows_that_go_through_the_disk_come_out_the_same_and_leave_nothing() {
    let file = |ids: &mut dyn Iterator<Item = usize>| {
        std::iter::once("id,note\n".into())
            .chain(ids.map(|id| format!("{id},{id:0100}\n")))
            .collect::<String>()
    };
    let (bank, shop) = (file(&mut (0..4000).chain([7])), file(&mut (1000..5000).rev()));
    let [small, large] = ["memory = '1 MB'", ""].map(|memory| {
        let workspace = pair(&bank, &shop, &format!("id = 'id'\nduplicates = 'last'\n{memory}"), "");
        workspace.succeed(ALIGN).saying("1 row left out for a repeated id");
        assert_eq!(outputs(&workspace), ["aligned.csv", "report.html", "run.json"]);
        (common(&workspace), workspace.json("out/align/bank/run.json")["rounds"].as_u64().unwrap())
    });
    assert!(small.0 == large.0 && small.1 > large.1);
    assert!(
        sorted(small.0)
            == (1000..4000).map(|id| format!("{id},{id:0100} = {id},{id:0100}")).collect::<Vec<_>>()
    );
    pair(&bank, &shop, "id = 'id'\nmemory = 512", "").refuse(ALIGN, "a size of at least 1 MB");
}

#[test]
fn a_count_gives_a_number_and_no_rows() {
    let under = |settings| pair(&numbered(0..300), &numbered(100..350), "id = 'id'", settings);
    let counts = |workspace: &Workspace| {
        ["bank", "shop"].map(|name| {
            workspace.json(&format!("out/align/{name}/run.json"))["rows"]["common"].as_u64().unwrap()
        })
    };
    let exact = under("");
    exact.succeed(COUNT).saying("300 own, 200 common");
    assert_eq!((counts(&exact), outputs(&exact)), ([200; 2], vec!["report.html".into(), "run.json".into()]));

    let private = under("count_epsilon = 0.2");
    let with_seed = |seed| {
        private
            .succeed(&format!("{COUNT} --seed {seed}"))
            .saying("ε = 0.2, δ = 1e-9")
            .saying("give or take 9.98");
        let [bank, shop] = counts(&private);
        assert!(bank == shop && bank.abs_diff(200) < 50);
        bank
    };
    let [first, again, second, third] = [0, 0, 1, 2].map(with_seed);
    assert!(first == again && [second, third] != [first; 2]);

    private.write(
        "job.toml",
        &(private.read("job.toml") + "[parties.third]\nrole = 'features'\nprivate = { id = 'id' }"),
    );
    private.refuse(COUNT, "only two parties");
    private.edit("job.toml", "count_epsilon = 0.2", "");
    private.refuse(COUNT, "for two parties");
}

#[test]
fn min_overlap_stops_a_small_job_and_lets_one_row_be_scored() {
    let workspace = Workspace::new("[model]\ncipher = 'plain'\n[align]\nmin_overlap = 570");
    for command in [ALIGN, "train job.toml --simulate"] {
        workspace.refuse(command, "569 ids in common, and `min_overlap` is 570; no id was disclosed");
    }
    assert!(outputs(&workspace).is_empty());
    workspace.edit("job.toml", "570", "569");
    workspace.succeed("train job.toml --simulate").saying("569 common");
    workspace.write("one.csv", &workspace.read("bank.csv").lines().take(2).collect::<Vec<_>>().join("\n"));
    workspace
        .succeed("predict job.toml --simulate --model out/train --data bank=one.csv")
        .saying("1 own, 1 common");
}
