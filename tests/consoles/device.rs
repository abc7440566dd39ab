//! A scripted device with a small line editor.

use std::collections::VecDeque;

/// In what a device prints, this stands for a second's pause.
pub const PAUSE: char = '⏸';
/// And this for a fifth of one.
pub const SHORT_PAUSE: char = '⏯';

#[derive(Clone, Default)]
pub struct Device {
    pub greeting: Vec<u8>,
    /// Each line or key that it expects, in order, and what it prints then.
    script: VecDeque<(Vec<u8>, Vec<u8>)>,
    pub is_silent: bool,
    /// Characters past this many are dropped.
    pub line_limit: Option<usize>,
    /// The keys that never arrive, by their number.
    pub loses: Vec<usize>,
    /// Printed after the echo of the key with this number.
    pub interjections: Vec<(usize, &'static str)>,
    /// What its editor prints for a new key, given the whole line. Otherwise that is the key.
    pub draws: Option<fn(&str) -> String>,
    /// What it prints for Ctrl+U, in place of backspaces.
    pub erases: Option<&'static str>,
    /// The keys that arrive as another, by their number.
    pub changes: Vec<(usize, u8)>,
    /// Every line that was entered.
    pub ran: Vec<String>,
    line: Vec<u8>,
    keys: usize,
    is_secret: bool,
}

impl Device {
    pub fn showing(greeting: impl AsRef<[u8]>) -> Self {
        Self { greeting: greeting.as_ref().into(), ..Self::default() }
    }

    pub fn without_echo() -> Self {
        Self { is_silent: true, ..Self::default() }
    }

    /// A shell whose prompt carries the mark, which it has just shown with `code`.
    pub fn marked_prompt(code: u32) -> String {
        format!("\x1b]133;D;{code};aid=7\x07~ # \x1b]133;B\x07")
    }

    /// `input` is a line with its ending, or a key that acts at once.
    pub fn on(mut self, input: impl AsRef<[u8]>, output: impl AsRef<[u8]>) -> Self {
        self.script.push_back((input.as_ref().into(), output.as_ref().into()));
        self
    }

    pub fn is_finished(&self) -> bool {
        self.script.is_empty()
    }

    pub fn key(&mut self, key: u8) -> Vec<u8> {
        self.keys += 1;
        if self.loses.contains(&self.keys) {
            return Vec::new();
        }
        let key = self.changes.iter().find(|change| change.0 == self.keys).map_or(key, |change| change.1);
        let typed = [&self.line[..], &[key]].concat();
        let expected = self.script.front().is_some_and(|step| step.0 == typed || step.0 == [key] && key < b' ');
        if matches!(key, b'\r' | b'\n') && !(self.line.is_empty() && key == b'\n' && !expected) {
            self.ran.push(String::from_utf8_lossy(&std::mem::take(&mut self.line)).into_owned());
        }
        if let Some((_, output)) = self.script.pop_front_if(|_| expected) {
            self.line.clear();
            self.is_secret = output.ends_with(b"assword: ") || output.ends_with(b"password for a: ");
            return output;
        }
        let mut echo = match key {
            0x15 => {
                let length = std::mem::take(&mut self.line).len();
                self.erases.map_or(b"\x08 \x08".repeat(length), Vec::from)
            }
            b' '.. if self.line_limit.is_none_or(|limit| self.line.len() < limit) => {
                self.line.push(key);
                self.draws.map_or(vec![key], |draw| draw(&String::from_utf8_lossy(&self.line)).into())
            }
            _ => Vec::new(),
        };
        if self.is_silent || self.is_secret {
            echo.clear();
        }
        echo.extend(self.interjections.iter().filter(|at| at.0 == self.keys).flat_map(|at| at.1.bytes()));
        echo
    }
}
