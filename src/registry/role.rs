//! Who calls, and what each kind of caller may do.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::host::workplace::Workplace;
use crate::link::labgrid;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// `uartist mcp`.
    Agent,
    /// A standalone run.
    Foreground,
    /// `uartist send` and the like.
    Command,
    /// `uartist test` and `uartist share`, which hold a port only while they run.
    Run,
    Http,
    /// The page, or `uartist term`.
    Person,
}

#[derive(Clone)]
pub struct Caller {
    pub id: u64,
    pub name: String,
    pub role: Role,
    /// None over HTTP, where it is no process of the user's, and may use neither files nor commands of this computer.
    pub workplace: Option<Arc<Workplace>>,
    pub labgrid: labgrid::Client,
    /// The web port that it came in by.
    pub web_port: Option<u16>,
}

impl Caller {
    /// Only there are a port's settings and a login sure to be a person's. An agent can give flags to any command.
    pub fn is_page(&self) -> bool {
        self.role.is_person() && self.workplace.is_none()
    }

    /// What its relative paths are relative to.
    pub fn folder(&self) -> Option<&Path> {
        self.workplace.as_ref()?.folder()
    }
}

impl Role {
    /// Its keys need no turn, pass a takeover, and keep its page served.
    pub fn is_person(self) -> bool {
        self == Self::Person
    }

    /// `confirm` and `read_only` apply to it. An agent may well use the command line or HTTP.
    pub fn may_be_agent(self) -> bool {
        !matches!(self, Self::Person | Self::Foreground)
    }

    /// All its processes count as one caller, so each goes on from the last one's place. Whoever runs
    /// them sees only the result of the call that they asked for.
    pub fn is_command_line(self) -> bool {
        self == Self::Command
    }

    /// It may take the place of a caller that has vanished.
    pub fn inherits(self) -> bool {
        self == Self::Agent
    }

    /// Its consoles wait for a successor when its process ends.
    pub fn lingers(self) -> bool {
        matches!(self, Self::Agent | Self::Command)
    }

    /// A call of its that names no port never means one that it has not connected to.
    pub fn means_only_own_ports(self) -> bool {
        self == Self::Agent
    }

    /// Its disconnect also ends the wait for the successors of vanished callers, who have nobody else to do so.
    pub fn disconnects_vanished(self) -> bool {
        !matches!(self, Self::Agent | Self::Foreground | Self::Run)
    }

    /// Its console opens even if no page can be served, as on a CI runner whose ports are taken.
    pub fn does_without_page(self) -> bool {
        self == Self::Run
    }

    /// Its call returns at its timeout, and it follows a job with later calls. The others wait for the end.
    pub fn follows_jobs(self) -> bool {
        self == Self::Agent
    }

    /// It serves a web port of its own, for as long as it runs.
    pub fn owns_web_port(self) -> bool {
        self == Self::Foreground
    }
}
