//! Ids as they arrive from other systems: those that must match, those that must not, and damaged ones.

use std::sync::Arc;

use arrow_array::{ArrayRef, Decimal128Array, Float32Array, Float64Array, Int64Array};
use sha2::{Digest, Sha256};

use crate::alignment::{ALIGN, COUNT, common, pair};
use crate::reading::write_parquet;
use crate::workspace::Workspace;

/// This command holds the table in memory, where `align` streams it.
const CHECK: &str = "check job.toml --simulate";

/// Each row has its index beside its id, so that a match of two people shows.
fn file(rows: u64, id: impl Fn(u64) -> String) -> String {
    (0..rows).fold("id,person\n".into(), |text, row| text + &format!("{},{row}\n", id(row)))
}

fn parties(bank: &str, shop: &str, settings: &str) -> Workspace {
    pair(bank, shop, "id = 'id'", settings)
}

/// Aligns, and returns the number of matches once each is seen to be one person.
fn matches(workspace: &Workspace) -> usize {
    workspace.succeed(ALIGN);
    let rows = common(workspace);
    for row in &rows {
        let (bank, shop) = row.split_once(" = ").unwrap();
        assert_eq!(bank.rsplit(',').next(), shop.rsplit(',').next(), "{row}");
    }
    rows.len()
}

fn refuse(workspace: &Workspace, cause: &str) {
    workspace.refuse(ALIGN, cause);
    workspace.refuse(CHECK, cause);
}

/// Gives the bank a Parquet file of these ids. Files are told apart by their contents.
fn write_ids(workspace: &Workspace, ids: ArrayRef) {
    let people: ArrayRef = Arc::new(Int64Array::from_iter_values(0..ids.len() as i64));
    write_parquet(&workspace.path("bank.csv"), [("id", ids), ("person", people)]);
}

fn long(row: u64) -> u64 {
    114_590_123_456_789_012 + row * 7_654_321_987
}

#[test]
fn ids_that_a_float_has_rounded_are_refused() {
    let whole = file(100, |row| long(row).to_string());
    assert_eq!(matches(&parties(&whole, &whole, "")), 100);
    let rounded = |row| (long(row) / 1000 * 1000).to_string();
    for (bank, cause) in [
        (
            file(100, |_| "1.14590E+17".into()),
            "line 2, column `id`: `1.14590E+17` is an id that a floating-point",
        ),
        (file(100, rounded), "100 ids have only zeros after the 15th digit"),
        (file(3, rounded), "3 ids have only zeros after the 15th digit"),
        (file(100, |row| if row < 70 { long(row).to_string() } else { rounded(row) }), "have only zeros"),
        (file(100, |row| (long(row) as f64 as u64).to_string()), "are numbers that a DOUBLE can hold"),
        (file(100, |row| format!("{:.1}", (13_800_138_000 + row * 7919) as f32)), "that a FLOAT can hold"),
        (file(100, |row| format!("138****{row:04}")), "`138****0000` is masked"),
    ] {
        refuse(&parties(&bank, &whole, ""), cause);
    }
}

#[test]
fn a_float_is_an_id_only_while_its_type_counts_in_ones() {
    let float = |id: u64| Arc::new(Float32Array::from(vec![id as f32])) as ArrayRef;
    let double = |id: u64| Arc::new(Float64Array::from(vec![id as f64])) as ArrayRef;
    for (column, limit) in [(&float as &dyn Fn(_) -> _, 1 << 24), (&double, 1 << 53)] {
        let workspace = parties("", &file(1, |_| (limit - 1u64).to_string()), "");
        write_ids(&workspace, column(limit - 1));
        assert_eq!(matches(&workspace), 1);
        write_ids(&workspace, column(limit));
        refuse(&workspace, "row 1, column `id`");
    }
}

#[test]
fn a_whole_number_is_its_digits_and_never_more() {
    let shop = file(300, |row| row.to_string());
    for settings in ["", "normalise = 'digits'"] {
        let workspace = parties(&file(30, |row| format!("{row}.0")), &shop, settings);
        assert_eq!(matches(&workspace), 30);
        let decimals = Decimal128Array::from_iter_values((0..30).map(|id| id * 1000));
        write_ids(&workspace, Arc::new(decimals.with_precision_and_scale(20, 3).unwrap()));
        assert_eq!(matches(&workspace), 30);
        assert!(common(&workspace).contains(&"1.000,1 = 1,1".into()));
    }
    refuse(&parties("id\n26.5\n", &shop, "normalise = 'digits'"), "`26.5` may be a number with a fraction");
}

#[test]
fn markers_for_no_value_never_match() {
    let ids = ["NULL", "NaN", "\\N", "None", "#N/A", "-", "NULL", "NA", "Nan"];
    let both = file(9, |row| ids[row as usize].into());
    let workspace = parties(&both, &both, "");
    assert_eq!(matches(&workspace), 2);
    workspace.succeed(CHECK).saying("7 rows left out for an empty id");
}

#[test]
fn invisible_marks_and_full_width_digits_do_not_hide_an_id_or_a_withdrawal() {
    let disguised = |row: u64| match row % 30 {
        0 => format!("{row}\u{200b}"),
        10 => format!("\u{202d}{row}\u{202c}"),
        20 => row.to_string().chars().map(|digit| char::from_u32(digit as u32 + 0xfee0).unwrap()).collect(),
        _ => row.to_string(),
    };
    assert_eq!(matches(&parties(&file(2000, disguised), &file(2000, |row| row.to_string()), "")), 2000);

    let private = "id = 'id'\nconsent = 'ok'\nduplicates = 'last'";
    let workspace = pair("id,ok\n17,1\n18,1\n\u{200e}１７,0\n", "id,ok\n17,1\n18,1\n", private, "");
    workspace.succeed(ALIGN);
    assert_eq!(common(&workspace), ["18,1 = 18,1"]);
    workspace.succeed(CHECK).saying("1 row left out for no consent");
}

#[test]
fn case_is_ignored_in_national_ids_and_digests_alone() {
    let national = |row: u64| format!("110101199{row:08}{}", &"123456789X"[row as usize % 10..][..1]);
    let digest = |row: u64| hex::encode(Sha256::digest(row.to_string()));
    for id in [&national as &dyn Fn(_) -> _, &digest] {
        let [upper, lower] =
            [str::to_uppercase, str::to_lowercase].map(|case| file(2000, |row| case(&id(row))));
        assert_eq!(matches(&parties(&upper, &lower, "")), 2000);
    }
    let both = file(3, |row| ["aB3", "Ab3", "AB3"][row as usize].into());
    assert_eq!(matches(&parties(&both, &both, "")), 3);
}

#[test]
fn phone_numbers_with_and_without_a_country_code_need_their_rule() {
    let phone = |row: u64| (13_800_138_000 + row * 7919).to_string();
    let shop = file(2000, phone);
    for code in ["+86", "86", "0086-"] {
        let bank = file(2000, |row| if row % 4 == 0 { code.to_owned() + &phone(row) } else { phone(row) });
        for settings in ["", "normalise = 'digits'"] {
            parties(&bank, &shop, settings)
                .refuse(ALIGN, "500 phone numbers have a country code")
                .saying("`normalise`");
        }
        assert_eq!(matches(&parties(&bank, &shop, "normalise = 'phone'\ncountry = 'CN'")), 2000);
    }
    parties(&shop, &shop, "normalise = 'phone'").refuse(ALIGN, "set `country`");
    parties(&shop, &shop, "country = 'CN'").refuse(ALIGN, "needs normalise = \"phone\"");
}

#[test]
fn lost_leading_zeros_stop_the_party_that_lost_them() {
    let [padded, bare] = [6, 0].map(|width| file(4000, |row| format!("{:0width$}", row * 249)));
    assert_eq!(matches(&parties(&padded, &padded, "")), 4000);
    for (bank, shop, loser) in [(&padded, &bare, "shop"), (&bare, &padded, "bank")] {
        for command in [ALIGN, COUNT] {
            parties(bank, shop, "")
                .refuse(command, &format!("{loser}: the ids in `id` have lost their leading zeros"))
                .saying("402 ids here are shorter");
        }
    }
    parties(&padded, &padded, "").succeed(ALIGN).saying("learns the length of a partner's ids");
    // A partner whose customers all happen to have high numbers has lost nothing.
    let high = file(4000, |row| if row < 402 { String::new() } else { (row * 249).to_string() });
    assert_eq!(matches(&parties(&padded, &high, "")), 3598);
}

#[test]
fn ordinary_ids_need_no_setting() {
    let counted = file(30_000, |row| (row + 1).to_string());
    assert_eq!(matches(&parties(&counted, &file(3, |row| (row + 1).to_string()), "")), 3);
    // Ids made of a time and a counter are multiples of 4096, which a double holds exactly.
    let timed = file(500, |row| (1_541_815_603_606_036_480 + ((row * 977) << 22)).to_string());
    assert_eq!(matches(&parties(&timed, &timed, "")), 500);
}

#[test]
fn ids_of_different_numbers_of_columns_are_refused() {
    let workspace = parties("id,person\n1,1\n", "id,person\n1,1\n", "");
    workspace.edit("job.toml", "id = 'id'", "id = ['id', 'person']");
    workspace.refuse(ALIGN, "so no id can match");
}
