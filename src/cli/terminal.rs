//! Progress on standard error: a bar on a terminal, and a line now and then in a log.

use std::io::{IsTerminal, Write, stderr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use parking_lot::Mutex;

use crate::Event;

const LOG_INTERVAL: Duration = Duration::from_secs(10);
const BAR_STEPS: u64 = 1000;

/// The display of a run's events on standard error.
#[derive(Clone, Default)]
pub struct Terminal(Arc<Mutex<State>>);

impl Terminal {
    /// Returns an observer that shows each event here.
    pub fn observer(&self) -> impl Fn(&str, Event<'_>) + Send + Sync + 'static {
        let state = self.0.clone();
        move |party, event| state.lock().show(party, event)
    }

    /// Takes the bar off the screen.
    pub fn clear(&self) {
        *self.0.lock() = State::default();
    }
}

/// Writes a line to standard error, and ignores a failure. A closed pipe must not end a job that another
/// organisation is waiting on.
pub fn log(line: &str) {
    writeln!(stderr(), "{line}").ok();
}

#[derive(Default)]
struct State {
    /// The party whose stages are shown. In a simulation the others keep step with it.
    leader: Option<String>,
    stage: Option<Stage>,
}

impl State {
    fn show(&mut self, party: &str, event: Event<'_>) {
        let leads = self.leader.get_or_insert_with(|| party.into()) == party;
        match (event, &mut self.stage) {
            (Event::Stage(name), _) if leads => {
                self.stage = None;
                self.stage = Some(Stage::begin(name));
            }
            (Event::Progress(share), Some(stage)) if leads => stage.advance(share),
            (Event::Note(text), _) => self.print(&format!("note: {text}")),
            (Event::Warning(text), _) => self.print(&format!("warning: {party}: {text}")),
            _ => {}
        }
    }

    fn print(&self, line: &str) {
        match self.stage.as_ref().and_then(|stage| stage.bar.as_ref()) {
            Some(bar) => bar.suspend(|| log(line)),
            None => log(line),
        }
    }
}

struct Stage {
    title: String,
    started: Instant,
    logged: Instant,
    bar: Option<ProgressBar>,
}

impl Stage {
    fn begin(name: &str) -> Self {
        let bar = stderr().is_terminal().then(|| {
            let bar = ProgressBar::new(BAR_STEPS)
                .with_style(style("{spinner} {prefix:<9}{elapsed}"))
                .with_prefix(name.to_owned());
            bar.enable_steady_tick(Duration::from_millis(100));
            bar
        });
        if bar.is_none() {
            log(&format!("stage: {name}"));
        }
        Self { title: name.into(), started: Instant::now(), logged: Instant::now(), bar }
    }

    fn advance(&mut self, share: f64) {
        let left = match share {
            0.01.. => {
                format!("about {} left", HumanDuration(self.started.elapsed().mul_f64((1.0 - share) / share)))
            }
            _ => String::new(),
        };
        if let Some(bar) = &self.bar {
            bar.set_style(style("{spinner} {prefix:<9}{bar:30} {percent:>3}%  {msg}"));
            bar.set_position((share * BAR_STEPS as f64) as u64);
            bar.set_message(left);
        } else if self.logged.elapsed() > LOG_INTERVAL {
            log(&format!("{}: {:.0}% {left}", self.title, 100.0 * share));
            self.logged = Instant::now();
        }
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are valid")
}
