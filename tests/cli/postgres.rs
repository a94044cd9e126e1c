//! Reading from PostgreSQL. `.ci/postgres` starts the server that these tests need.

use crate::workspace::{Finished, Workspace};

const PASSWORD: &str = "a test's password";

/// Runs a command in which the shop reads this query. `address` stands for the server's if it is empty.
fn run(workspace: &Workspace, command: &str, (address, query): (&str, &str), password: &str) -> Finished {
    let server = std::env::var("VERFED_POSTGRES").expect("the address that .ci/postgres prints");
    let address = if address.is_empty() {
        server
    } else {
        address.replace("SERVER", server.split('?').next().unwrap())
    };
    let job = workspace
        .read("job.toml")
        .replace("data = \"shop.csv\"", &format!("data = '{address}'\nquery = {query:?}"));
    workspace.write("database.toml", &job);
    let finished = workspace
        .start_with(&format!("{command} database.toml --simulate --force"), &[("PGPASSWORD", password)])
        .finish();
    assert!(![&finished.stdout, &finished.stderr].iter().any(|text| text.contains("test's")));
    finished
}

#[test]
#[ignore = "needs a PostgreSQL server"]
fn a_query_gives_the_model_of_the_same_rows_in_a_file() {
    let workspace = Workspace::new("[model]\ncipher = 'plain'");
    let table = workspace.read("shop.csv");
    let (header, rows) = table.split_once('\n').unwrap();
    let rows: Vec<_> = rows.lines().map(|row| format!("('{})", row.replacen(',', "',", 1))).collect();
    let query = format!("select * from (values {}) as shop({header}); ", rows.join(", "));
    run(&workspace, "train", ("", &query), PASSWORD).with_status(0);
    workspace.assert_pooled("out/train/bank/scores.csv");
}

#[test]
#[ignore = "needs a PostgreSQL server"]
fn values_keep_their_types_and_travel_under_tls() {
    let workspace = Workspace::new("");
    let query = "select 'p000' as id, 12345678901234567890.10 as exact, 0.1::real as short, 1 / 3::float8 as third, true as flag,
        '007' as code, null::int as absent, 'NaN'::numeric as undefined, date '2025-03-04' as day, timestamp '2025-03-04 08:30' as moment,
        e'two\\nlines, \"quoted\"' as note, ssl from pg_stat_ssl where pid = pg_backend_pid() -- one row";
    run(&workspace, "align", ("", query), PASSWORD).with_status(0);
    let row = &workspace.rows("out/align/shop/aligned.csv")[0];
    let cells =
        ["exact", "short", "third", "flag", "code", "absent", "undefined", "day", "moment", "note", "ssl"]
            .map(|name| &*row[name]);
    let expected = [
        "12345678901234567890.10",
        "0.1",
        "0.3333333333333333",
        "true",
        "007",
        "",
        "",
        "2025-03-04",
        "2025-03-04T08:30:00",
        "two\nlines, \"quoted\"",
        "true",
    ];
    assert_eq!(cells, expected);

    let long = "select 'p00' || n % 10 as id, n as amount from generate_series(1, 100000) as n where n % 7 > 0 order by n % 11";
    workspace.edit("job.toml", "data = \"shop.csv\"", "data = \"shop.csv\"\nduplicates = 'aggregate'");
    run(&workspace, "align", ("", long), PASSWORD)
        .with_status(0)
        .saying("85,715 rows are aggregated into 10 ids");
}

#[test]
#[ignore = "needs a PostgreSQL server"]
fn a_failure_is_named_and_no_password_is() {
    let (workspace, fine) = (Workspace::new(""), "select 'p000' as id");
    for (source, password, cause) in [
        (("", fine), "the test's other password", "password authentication failed"),
        (("SERVER?sslmode=require", fine), PASSWORD, "sslrootcert"),
        (("postgres://risk:secret@localhost/loans", fine), PASSWORD, "PGPASSWORD"),
        (("", "select * from nowhere"), PASSWORD, "relation \"nowhere\" does not exist"),
        (
            ("", "select n as id, 1 / (90000 - n) as x from generate_series(1, 100000) as n"),
            PASSWORD,
            "division by zero",
        ),
        (("", "delete from notes returning id"), PASSWORD, "read-only"),
    ] {
        run(&workspace, "align", source, password).with_status(2).saying(cause);
    }
}
