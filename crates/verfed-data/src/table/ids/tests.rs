use verfed_crypto::Hash;

use super::*;

/// Returns what is compared for a part, or else the error.
fn compared(part: &str, rule: Normalise, country: Option<&str>) -> String {
    let country = country.map(|name| name.to_owned().try_into().unwrap());
    let (rules, mut id) = (IdRules { hash: Hash::Sha256, normalise: &[rule], country }, String::new());
    rules.append(part, 0, 1, &mut id).map_or_else(|why| format!("error: {why}"), |_| id)
}

#[test]
fn an_id_that_needs_no_folding_keeps_its_hash() {
    let rules = IdRules { hash: Hash::Sha256, normalise: &[], country: None };
    let plain = "007|aB3|NA|Nan|12E345|1e5|26.000|1.10|26.5|-3|2024-03-31|2024-13-01|2024-03-31-7|张伟|\
        11010119900307001X|DEADBEEF|a.b@example.com|2024.3.1|007.0";
    for id in plain.split('|') {
        assert_eq!(rules.hash(&[id.into()]), Ok(Some(Hash::Sha256.short("id", &[id.as_bytes()]))), "{id}");
    }
    let hash = |parts: [&str; 2]| rules.hash(&parts.map(String::from)).unwrap();
    assert_eq!(hash(["ab", "c"]), Some(Hash::Sha256.short("id", &[b"ab\x1fc"])));
    assert_eq!((hash(["a", ""]), hash(["NULL", "b"])), (None, None));
}

#[test]
fn spellings_of_one_id_have_one_form() {
    for (spelt, form) in [
        ("\u{202a}１２３\u{200b} \u{202c}", "123"),
        ("Jose\u{301}", "José"),
        ("26,00", "26"),
        ("110101199003070011.00", "110101199003070011"),
        ("=\"007\"", "007"),
        ("'007", "007"),
        ("2024/3/1", "2024-03-01"),
        ("2024年3月1日", "2024-03-01"),
        ("2024-03-31 00:00:00.000", "2024-03-31"),
        ("2024-03-31 08:30:00+00:00", "2024-03-31T08:30:00Z"),
        ("F81D4FAE-7DEC-11D0-A765-00A0C91E6BF6", "f81d4fae-7dec-11d0-a765-00a0c91e6bf6"),
        ("\u{feff}", ""),
        ("--", ""),
        ("#N/A", ""),
    ] {
        assert_eq!(compared(spelt, Normalise::None, None), form);
    }
    for rounded in ["1.14590E+17", "1,1459E+17", "1.2345678E7", "1e+17", "114590123456789020.0"] {
        assert!(compared(rounded, Normalise::Digits, None).contains("has rounded"), "{rounded}");
    }
}

#[test]
fn rules_apply_to_the_canonical_form() {
    assert_eq!(compared("Äb１", Normalise::Lowercase, None), "äb1");
    for (spelt, digits) in [("(010) 12-３", "010123"), ("26.0", "26"), ("555.0123", "5550123"), ("none", "")]
    {
        assert_eq!(compared(spelt, Normalise::Digits, None), digits);
    }
    for doubtful in ["26.5", "26.000", "026.0"] {
        assert!(compared(doubtful, Normalise::Digits, None).contains("fraction"), "{doubtful}");
    }
}

#[test]
fn phone_numbers_take_their_international_form() {
    for (country, spellings, form) in [
        (
            "CN",
            "13800138000|+86 138-0013-8000|008613800138000|8613800138000|(+86)13800138000.",
            "+8613800138000",
        ),
        ("CN", "010-6552 9988|+86 010 65529988", "+861065529988"),
        ("CN", "+44 (0)20 7946 0018|0044 20 7946 0018", "+442079460018"),
        ("US", "(202) 555-0143|1-202-555-0143|202.555.0143", "+12025550143"),
        ("IN", "9123456789|919123456789|09123456789", "+919123456789"),
        ("RU", "8 812 123-45-67|812 123 45 67|+7 812 1234567", "+78121234567"),
        ("IT", "06 6988 4857|+39 06 69884857", "+390669884857"),
        ("+356", "2122 4444|+356 21224444", "+35621224444"),
        ("CN", "0|00000000000|+86|+86 11111111111|unknown", ""),
    ] {
        for spelt in spellings.split('|') {
            assert_eq!(compared(spelt, Normalise::Phone, Some(country)), form, "{spelt}");
        }
    }
    assert!(compared("13800138000", Normalise::Phone, None).contains("set `country`"));
}
