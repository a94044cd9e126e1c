//! Follows a page of the manual as a reader would, in a shell.
//!
//! | On the page | Here |
//! |---|---|
//! | `<!-- follows PAGE -->` | that page is followed first |
//! | a `toml` block that starts with `# FILE` | is written to that file, with each `<NAME's fingerprint>` as `keygen` printed it |
//! | a `sh` block | is run. A command that ends in `&` goes on until the page ends, or until a `wait` in its block |
//! | a `text` block that comes next | must be part of what was printed, apart from the figures and from lines of `…` |

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use crate::workspace::Workspace;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// The ports that pages use. Tests run side by side, so each gets free ones in their place.
const PORTS: [&str; 4] = [":7400", ":7401", ":8080", ":9100"];
/// How long a block may take. Some wait in a loop, which would never end after a failure.
const LONGEST_BLOCK: Duration = Duration::from_secs(600);

struct Shell<'a> {
    workspace: &'a Workspace,
    /// The texts of the page that stand for others.
    replacements: BTreeMap<String, String>,
    /// The process group of each block that has run.
    groups: Vec<u32>,
}

/// Reads a page of `docs`.
pub fn page(name: &str) -> String {
    fs::read_to_string(Path::new(ROOT).join("docs").join(name)).unwrap()
}

/// Lists the language and the text of each fenced block.
pub fn blocks(page: &str) -> Vec<(&str, &str)> {
    page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()).collect()
}

/// Follows a page in a folder that has the repository's `data`.
pub fn follow(workspace: &Workspace, name: &str) {
    symlink(Path::new(ROOT).join("data"), workspace.path("data")).unwrap();
    fs::create_dir(workspace.path(".bin")).unwrap();
    symlink(workspace.command("").get_program(), workspace.path(".bin/verfed")).unwrap();
    let listeners = PORTS.map(|port| (port, TcpListener::bind("127.0.0.1:0").unwrap()));
    let replacements =
        listeners.map(|(port, free)| (port.into(), format!(":{}", free.local_addr().unwrap().port()))).into();
    Shell { workspace, replacements, groups: Vec::new() }.follow(name);
}

impl Shell<'_> {
    fn follow(&mut self, name: &str) {
        let page = page(name);
        if let Some((_, rest)) = page.split_once("<!-- follows ") {
            self.follow(rest.split(' ').next().unwrap());
        }
        let mut printed = None;
        for (language, written) in blocks(&page) {
            let text =
                self.replacements.iter().fold(written.to_owned(), |text, (old, new)| text.replace(old, new));
            match (language, printed.take()) {
                ("sh", _) => printed = Some(self.run(name, &text)),
                ("text", Some(printed)) => {
                    let all = without_figures(&printed);
                    for line in text.lines().filter(|line| line.trim() != "…") {
                        assert!(
                            all.contains(&without_figures(line)),
                            "{name} shows\n{line}\nwhich is not in\n{printed}"
                        );
                    }
                }
                ("toml", _) => {
                    text.parse::<toml::Table>().unwrap();
                    if let Some(file) =
                        text.lines().next().unwrap().strip_prefix("# ").filter(|file| file.ends_with(".toml"))
                    {
                        self.workspace.write(file, &text);
                    }
                }
                _ => {}
            }
        }
    }

    /// Runs a block, and returns what it printed.
    fn run(&mut self, name: &str, commands: &str) -> String {
        let log = format!(".bin/{}.log", self.groups.len());
        let file = File::create(self.workspace.path(&log)).unwrap();
        let path = format!("{}:{}", self.workspace.path(".bin").display(), std::env::var("PATH").unwrap());
        let mut shell = Command::new("bash");
        shell
            .args(["-e", "-o", "pipefail", "-c", commands])
            .current_dir(self.workspace.path(""))
            .env("PATH", path)
            .env("no_proxy", "*");
        let mut child = shell
            .stdin(Stdio::null())
            .stdout(file.try_clone().unwrap())
            .stderr(file)
            .process_group(0)
            .spawn()
            .unwrap();
        self.groups.push(child.id());
        let started = Instant::now();
        while child.try_wait().unwrap().is_none() && started.elapsed() < LONGEST_BLOCK {
            thread::sleep(Duration::from_millis(20));
        }
        child.kill().ok();
        let (status, printed) = (child.wait().unwrap(), self.workspace.read(&log));
        assert!(status.success(), "{name} has\n{commands}which ended with {status}:\n{printed}");
        let lines: Vec<_> = printed.lines().collect();
        for pair in lines.windows(2) {
            if let Some((party, _)) = pair[0].strip_prefix("Wrote ").and_then(|rest| rest.split_once(".key."))
            {
                self.replacements.insert(format!("<{party}'s fingerprint>"), pair[1].into());
            }
        }
        printed
    }
}

impl Drop for Shell<'_> {
    fn drop(&mut self) {
        for group in &self.groups {
            Command::new("bash").args(["-c", &format!("kill -KILL -- -{group}")]).output().ok();
        }
    }
}

/// Keeps the words of a text, with one mark for each that has a digit, since times, keys and rounding differ between runs.
fn without_figures(text: &str) -> String {
    let words =
        text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty());
    let mut words: Vec<_> = words
        .map(|word| if word.contains(|letter: char| letter.is_ascii_digit()) { "#" } else { word })
        .collect();
    words.dedup();
    words.join(" ")
}
