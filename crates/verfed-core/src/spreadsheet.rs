//! Escaping cells that a spreadsheet would run as formulas.

/// Puts an apostrophe before a cell that a spreadsheet would run, which makes it take the cell as text.
pub fn escape_formula(cell: String) -> String {
    if needs_apostrophe(&cell) { format!("'{cell}") } else { cell }
}

/// Undoes [`escape_formula`].
pub fn unescape_formula(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| needs_apostrophe(rest)).unwrap_or(cell)
}

/// Tells whether a spreadsheet would run this cell as a formula.
pub fn needs_apostrophe(cell: &str) -> bool {
    let mut signs = cell.trim_start().chars();
    // Without a name or an operator, what follows a sign is an amount or a phone number, and can call
    // nothing.
    let is_figures = |rest: &str, marks: &str| {
        rest.chars().all(|sign| sign.is_numeric() || sign.is_whitespace() || marks.contains(sign))
    };
    match signs.next() {
        _ if cell.starts_with(['\t', '\r']) => true,
        Some('=' | '@' | '＝' | '＠') => true,
        Some('+' | '-') if cell.parse::<f64>().is_ok() || cell == "--" => false,
        Some('+' | '＋') => !is_figures(signs.as_str(), ".,%()-‐‑–/|"),
        Some('-' | '－') => !is_figures(signs.as_str(), ".,%'’$€£¥₹|"),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_formulas_are_changed_and_each_can_be_had_back() {
        let formulas = ["=1+1", "@SUM(A1)", "-A1", "+1+1", "-2+3", "+1|' /C x'!A0", "\t1", " =1", "＝A1"];
        let texts =
            ["", "a=b", "-0.5", "-1e-7", "-1.234,5", "-$5", "-", "+44 (20) 7946-0958", "'007", "'+4420"];
        for cell in formulas {
            assert_eq!(escape_formula(escape_formula(cell.into())), format!("'{cell}"));
        }
        for cell in texts {
            assert_eq!(escape_formula(cell.into()), cell);
        }
        for cell in formulas.into_iter().chain(texts) {
            assert_eq!(unescape_formula(&escape_formula(cell.into())), cell);
        }
    }
}
