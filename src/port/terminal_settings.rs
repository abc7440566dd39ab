//! How people type on a port. The hub keeps it, so that every page and terminal agrees, also after a restart.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Port;
use crate::base::error::Result;
use crate::host::home;
use crate::journal::event::{Event, Options, ReceivedEnding};

/// What Enter sends.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SentEnding {
    #[default]
    Usual,
    Cr,
    Lf,
    CrLf,
    None,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Backspace {
    #[default]
    Del,
    Bs,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TerminalSettings {
    pub enter: SentEnding,
    pub received: ReceivedEnding,
    pub backspace: Backspace,
    /// Shows what is sent, for a device that does not.
    pub local_echo: bool,
    /// The page edits each line, and sends it at Enter. Absent until a person has chosen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line_mode: Option<bool>,
    /// Lines that a click sends.
    pub commands: Vec<String>,
}

#[derive(Default)]
pub(super) struct StoredSettings {
    pub settings: TerminalSettings,
    file: PathBuf,
}

impl StoredSettings {
    pub fn load(file: PathBuf) -> Self {
        let settings = serde_json::from_slice(&std::fs::read(&file).unwrap_or_default()).unwrap_or_default();
        Self { settings, file }
    }
}

impl SentEnding {
    /// `usual` is the profile's.
    pub fn text(self, usual: &str) -> &str {
        match self {
            Self::Usual => usual,
            Self::Cr => "\r",
            Self::Lf => "\n",
            Self::CrLf => "\r\n",
            Self::None => "",
        }
    }
}

impl Port {
    pub fn terminal_settings(&self) -> TerminalSettings {
        self.look(|shared| shared.terminal.settings.clone())
    }

    /// For a console. They apply even if they can't be saved.
    pub fn set_terminal_settings(&self, settings: TerminalSettings) -> Result<()> {
        let (json, received) = (serde_json::json!(settings).to_string(), settings.received);
        let file = self.update(|shared| {
            if std::mem::replace(&mut shared.terminal.settings, settings).received != received {
                shared.record(Event::Configured(Options { received: Some(received), ..Options::default() }.into()));
            }
            shared.terminal.file.clone()
        });
        // If this fails, so does the write, with the cause.
        let _ = home::create_private_folder(file.parent().unwrap_or(Path::new(".")));
        home::write_private(&file, json.as_bytes())
    }
}
