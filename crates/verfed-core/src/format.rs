//! Numbers and names, as messages print them.

/// Groups digits in threes: `1234567` as `1,234,567`.
pub fn grouped(number: usize) -> String {
    indicatif::HumanCount(number as u64).to_string()
}

/// Writes a number with its noun: `1 row`, `2,000 rows`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// Writes a size in decimal units, such as `1.50 MB`.
pub fn bytes(number: u64) -> String {
    indicatif::DecimalBytes(number).to_string()
}

/// Cuts text from a file or a peer short, and replaces characters that would steer a terminal.
pub fn printable(text: &str) -> String {
    const LONGEST: usize = 80;
    let visible = |c: char| if c.is_control() { '\u{fffd}' } else { c };
    let kept: String = text.chars().take(LONGEST).map(visible).collect();
    if text.chars().nth(LONGEST).is_some() { kept + "…" } else { kept }
}

/// Puts [`printable`] text in backticks.
pub fn quoted(text: &str) -> String {
    format!("`{}`", printable(text))
}

/// Quotes the first few names, and counts the rest.
pub fn quoted_list<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    const SHOWN: usize = 8;
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(SHOWN).map(|name| quoted(name.as_ref())).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {} more", shown.join(", "), grouped(more)),
    }
}

/// Suggests the nearest of `known` to a name that is not among them, or else lists them.
pub fn suggestion<S: AsRef<str>>(unknown: &str, known: &[S]) -> String {
    let unknown = printable(unknown).to_lowercase();
    let likeness = |name: &&S| strsim::jaro_winkler(&unknown, &printable(name.as_ref()).to_lowercase());
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) if likeness(&nearest) > 0.75 => format!("did you mean {}?", quoted(nearest.as_ref())),
        Some(_) => format!("the choices are {}", quoted_list(known)),
        None => "there are none to choose from".into(),
    }
}

/// Writes a number to three significant digits.
pub fn significant(number: f64) -> String {
    let rounded: f64 = format!("{number:.2e}").parse().unwrap_or(number);
    if rounded != 0.0 && rounded.abs() < 1e-4 { format!("{rounded:e}") } else { rounded.to_string() }
}

/// Writes a measurement of any size: to four decimals, or to four digits where those would show too few or
/// too many. NaN is blank.
pub fn figure(number: f64) -> String {
    match number.abs() {
        size if size.is_nan() => String::new(),
        0.0 | 0.001..10.0 => format!("{number:.4}"),
        size @ 10.0..1e7 => format!("{number:.*}", 3usize.saturating_sub(size.log10() as usize)),
        _ => format!("{number:.3e}"),
    }
}

/// Returns the word by which files and settings name a choice.
pub fn keyword(choice: &impl serde::Serialize) -> String {
    serde_json::to_value(choice).ok().and_then(|value| value.as_str().map(String::from)).unwrap_or_default()
}
