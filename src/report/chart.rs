//! Line charts, as inline SVG.

use maud::{Markup, html};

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

const SIZE: (f64, f64) = (340.0, 250.0);
/// The plot's left and right edges, and its bottom and top.
const FRAME: [[f64; 2]; 2] = [[52.0, 326.0], [208.0, 8.0]];
const COLOURS: usize = 6;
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

    fn style(&self) -> String {
        self.colour.map_or("color:var(--soft)".into(), |colour| format!("color:var(--c{})", colour % COLOURS))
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
        html! {
            figure {
                figcaption { (self.title) }
                svg viewBox={ "0 0 " (SIZE.0) " " (SIZE.1) } role="img" aria-label=(self.title) {
                    @for (value, name) in &self.y.ticks {
                        line.grid x1=(left) x2=(right) y1=(y(*value)) y2=(y(*value)) {}
                        text x=(left - 6.0) y=(y(*value) + 4.0) text-anchor="end" { (name) }
                    }
                    @for (value, name) in self.x.ticks.iter().step_by(self.x.ticks.len() / 9 + 1) {
                        text x=(x(*value)) y=(bottom + 17.0) text-anchor="middle" { (name) }
                    }
                    text x=((left + right) / 2.0) y=(SIZE.1 - 7.0) text-anchor="middle" { (self.x.label) }
                    text transform="rotate(-90)" x=(-(top + bottom) / 2.0) y="10" text-anchor="middle" {
                        (self.y.label)
                    }
                    @for line in &self.lines {
                        g.dashed[line.dashed] style=(line.style()) {
                            @if !line.spread.is_empty() { polygon points=(path(&mut line.band())) {} }
                            polyline points=(path(&mut line.thinned())) {}
                            @if line.points.len() <= MAX_DOTS && !line.dashed {
                                @for point in &line.points { circle cx=(x(point.0)) cy=(y(point.1)) r="3" {} }
                            }
                        }
                    }
                }
                div.legend {
                    @for line in self.lines.iter().filter(|line| !line.name.is_empty()) {
                        span { i.dashed[line.dashed] style=(line.style()) {} (line.name) }
                    }
                }
            }
        }
    }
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
