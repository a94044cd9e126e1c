//! Line charts, as SVG that needs nothing from the page, so that each is also a file of its own.

use maud::{Markup, html};
use verfed_core::format::printable;

/// The start of the name of each chart's file.
pub const CHART_PREFIX: &str = "chart-";

/// A line chart with its title and axes.
pub(super) struct Chart {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    pub lines: Vec<Line>,
}

/// An axis: its label, and the value and text of each tick.
pub(super) struct Axis {
    label: &'static str,
    ticks: Vec<(f64, String)>,
}

pub(super) struct Line {
    /// The line's name in the legend, or empty if it needs none.
    pub name: String,
    /// An index into the palette, or `None` for grey.
    pub colour: Option<usize>,
    pub dashed: bool,
    pub points: Vec<(f64, f64)>,
    /// How far a band reaches above and below each point. Empty for no band.
    pub spread: Vec<f64>,
}

/// The width, and the height without the legend.
const SIZE: (f64, f64) = (340.0, 274.0);
/// The plot's left and right edges, and its bottom and top.
const FRAME: [[f64; 2]; 2] = [[60.0, 326.0], [232.0, 32.0]];
const COLOURS: [&str; 6] = ["#1d5fb4", "#c2620a", "#1b7f5c", "#8a4bb0", "#b3326b", "#6b6f1c"];
const GREY: &str = "#5b6677";
const LEGEND_ROW: f64 = 17.0;
/// The most that a text may take of the width, in narrow letters.
const MAX_LETTERS: usize = 46;
const START: &str = "<svg data-verfed-chart=\"";
/// The most points that a line is drawn with. More would not show, and would make the page large.
const MAX_POINTS: usize = 400;
/// The most points that are marked with dots.
const MAX_DOTS: usize = 12;
/// The magnitude past which a value is drawn at the edge. A loss is summed with the peers' shares, so it can
/// be any number.
const FARTHEST: f64 = 1e9;

impl Axis {
    /// Creates an axis with round ticks that span the values.
    pub fn spanning(label: &'static str, values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) =
            values.into_iter().fold((f64::MAX, f64::MIN), |(low, high), v| (low.min(v), high.max(v)));
        let [low, high] = [low, high.max(low)].map(|end| end.clamp(-FARTHEST, FARTHEST));
        let (low, high) = if high - low > 1e-9 { (low, high) } else { (low - 0.01, high + 0.01) };
        let magnitude = 10f64.powf(((high - low) / 5.0).log10().floor());
        let step =
            [1.0, 2.0, 5.0].map(|m| m * magnitude).into_iter().find(|step| step * 5.0 >= high - low - 1e-12);
        let step = step.unwrap_or(10.0 * magnitude);
        let decimals = (-step.log10() - 1e-9).ceil().max(0.0) as usize;
        let ticks = (low / step + 1e-9).floor() as i64..=(high / step - 1e-9).ceil() as i64;
        Self {
            label,
            ticks: ticks
                .map(|tick| (tick as f64 * step, format!("{:.decimals$}", tick as f64 * step)))
                .collect(),
        }
    }

    /// Creates an axis from 0 to 1.
    pub fn unit(label: &'static str) -> Self {
        Self::spanning(label, [0.0, 1.0])
    }

    /// Creates an axis of evenly spaced names, at 0, 1, 2, …
    pub fn steps(label: &'static str, names: impl IntoIterator<Item = String>) -> Self {
        Self { label, ticks: names.into_iter().enumerate().map(|(step, name)| (step as f64, name)).collect() }
    }

    fn place(&self, value: f64, [from, to]: [f64; 2]) -> f64 {
        let (low, high) = (self.ticks[0].0, self.ticks[self.ticks.len() - 1].0);
        let share = if high > low { ((value - low) / (high - low)).clamp(0.0, 1.0) } else { 0.5 };
        (10.0 * (from + (to - from) * share)).round() / 10.0
    }
}

impl Line {
    pub fn new(name: impl Into<String>, colour: usize, points: Vec<(f64, f64)>) -> Self {
        Self { name: name.into(), colour: Some(colour), dashed: false, points, spread: Vec::new() }
    }

    /// Creates a grey dashed line to compare the others with.
    pub fn reference(name: &str, points: Vec<(f64, f64)>) -> Self {
        Self { colour: None, dashed: true, ..Self::new(name, 0, points) }
    }

    fn stroke(&self) -> &'static str {
        self.colour.map_or(GREY, |colour| COLOURS[colour % COLOURS.len()])
    }

    fn draw(&self, points: &str) -> Markup {
        html! {
            polyline points=(points) fill="none" stroke=(self.stroke()) stroke-linejoin="round"
                stroke-width=(if self.dashed { 1.3 } else { 2.0 })
                stroke-dasharray=[self.dashed.then_some("5 4")] {}
        }
    }

    fn band(&self) -> impl Iterator<Item = (f64, f64)> {
        let edge = |sign: f64| {
            self.points.iter().zip(&self.spread).map(move |(&(x, y), spread)| (x, y + sign * spread))
        };
        edge(1.0).chain(edge(-1.0).rev())
    }

    fn thinned(&self) -> impl Iterator<Item = (f64, f64)> {
        self.points.iter().step_by(self.points.len() / MAX_POINTS + 1).chain(self.points.last()).copied()
    }
}

impl Chart {
    pub fn render(&self) -> Markup {
        let [[left, right], [bottom, top]] = FRAME;
        let (x, y) = (|value| self.x.place(value, FRAME[0]), |value| self.y.place(value, FRAME[1]));
        let path = |points: &mut dyn Iterator<Item = (f64, f64)>| {
            points.map(|p| format!("{},{} ", x(p.0), y(p.1))).collect::<String>()
        };
        let legend = self.legend();
        let height = legend.last().map_or(SIZE.1, |(_, _, place)| place.1 + 8.0);
        html! {
            figure {
                svg data-verfed-chart=(self.file_stem()) xmlns="http://www.w3.org/2000/svg"
                    viewBox={ "0 0 " (SIZE.0) " " (height) } role="img" aria-label=(printable(&self.title))
                    font-family="system-ui, sans-serif" font-size="12" fill=(GREY)
                {
                    rect width=(SIZE.0) height=(height) fill="#fff" {}
                    text x="2" y="17" font-size="13" font-weight="600" fill="#1c2430" {
                        (fitted(&self.title).0)
                    }
                    @for (value, name) in &self.y.ticks {
                        line x1=(left) x2=(right) y1=(y(*value)) y2=(y(*value)) stroke="#dde2ea" {}
                        text x=(left - 6.0) y=(y(*value) + 4.0) text-anchor="end" { (name) }
                    }
                    @for (value, name) in self.x.ticks.iter().step_by(self.x.ticks.len() / 9 + 1) {
                        text x=(x(*value)) y=(bottom + 17.0) text-anchor="middle" { (name) }
                    }
                    text x=((left + right) / 2.0) y=(SIZE.1 - 7.0) text-anchor="middle" { (self.x.label) }
                    text transform="rotate(-90)" x=(-(top + bottom) / 2.0) y="12" text-anchor="middle" {
                        (self.y.label)
                    }
                    @for line in &self.lines {
                        @if !line.spread.is_empty() {
                            polygon points=(path(&mut line.band())) fill=(line.stroke()) opacity="0.15" {}
                        }
                        (line.draw(&path(&mut line.thinned())))
                        @if line.points.len() <= MAX_DOTS && !line.dashed {
                            @for point in &line.points {
                                circle cx=(x(point.0)) cy=(y(point.1)) r="3" fill=(line.stroke()) {}
                            }
                        }
                    }
                    @for (line, name, (x, y)) in legend {
                        (line.draw(&format!("{x},{0} {1},{0}", y - 4.0, x + 18.0)))
                        text x=(x + 23.0) y=(y) { (name) }
                    }
                }
            }
        }
    }

    /// Lays the named lines out in rows. Returns each with its text and its place.
    fn legend(&self) -> Vec<(&Line, String, (f64, f64))> {
        let (mut x, mut y, mut entries) = (2.0, SIZE.1 + LEGEND_ROW - 4.0, Vec::new());
        for line in self.lines.iter().filter(|line| !line.name.is_empty()) {
            let (name, letters) = fitted(&line.name);
            let width = 32.0 + 6.5 * letters as f64;
            if x > 2.0 && x + width > SIZE.0 {
                (x, y) = (2.0, y + LEGEND_ROW);
            }
            entries.push((line, name, (x, y)));
            x += width;
        }
        entries
    }

    fn file_stem(&self) -> String {
        let title: String = self.title.replace('ε', "epsilon").to_lowercase().chars().take(50).collect();
        Vec::from_iter(title.split(|sign: char| !sign.is_alphanumeric()).filter(|word| !word.is_empty()))
            .join("-")
    }
}

/// Lists each chart of a page, with the name of its file. Users' text is escaped, so it cannot pass for one.
pub fn chart_files(page: &str) -> Vec<(String, &str)> {
    let mut files: Vec<(String, &str)> = Vec::new();
    for (start, _) in page.match_indices(START) {
        let drawing = page[start..].split_inclusive("</svg>").next().unwrap_or_default();
        let stem = drawing[START.len()..].split('"').next().unwrap_or_default();
        let names = (2..).map(|number| format!("{CHART_PREFIX}{stem}-{number}.svg"));
        let mut names = [format!("{CHART_PREFIX}{stem}.svg")].into_iter().chain(names);
        files.extend(names.find(|name| files.iter().all(|file| file.0 != *name)).map(|name| (name, drawing)));
    }
    files
}

/// Cuts a text to the width of a chart. Also returns its width in letters, of which a Chinese one takes two.
fn fitted(text: &str) -> (String, usize) {
    let (mut shown, mut letters) = (String::new(), 0);
    for sign in printable(text).chars() {
        letters += if sign >= '\u{2e80}' { 2 } else { 1 };
        if letters > MAX_LETTERS {
            return (shown + "…", MAX_LETTERS);
        }
        shown.push(sign);
    }
    (shown, letters)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use verfed_testing::seeded;

    use super::*;

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn any_values_get_a_few_ticks(values in prop::collection::vec(prop::num::f64::ANY, 0..3)) {
            prop_assert!((2..=12).contains(&Axis::spanning("", values).ticks.len()));
        }
    }
}
