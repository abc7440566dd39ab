//! `serial_connect` and `serial_disconnect`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::log::Gap;
use super::prepare::prepare;
use crate::base::error::{Code, Error, Result};
use crate::base::line_settings::LineOptions;
use crate::config::{Config, ConsoleOptions, Device};
use crate::console::State;
use crate::console::conversation::Wire;
use crate::journal::event::Event;
use crate::link::Address;
use crate::log::{FolderClaim, Keep};
use crate::ops::permission::Permission;
use crate::ops::session::{News, Session, outcome};
use crate::ops::transfer_rate::Marker;
use crate::ops::{AnyPort, Call, NoArguments, job, job_news, share};
use crate::port::guests::SharedAt;
use crate::port::jobs::{JobKind, PortNames};
use crate::port::{ConsoleFiles, Inherit, Port};
use crate::registry::web_port::{Access, DEFAULT_WEB_PORT};
use crate::registry::{Closing, Registry, file_name};

#[derive(Deserialize, JsonSchema)]
pub struct Connect {
    /// COM3, /dev/ttyUSB0, demo, a device's name, labgrid://place, or telnet://, socket:// or rfc2217://host:port
    port: String,
    #[serde(flatten)]
    console: ConsoleOptions,
    #[serde(flatten)]
    line: LineOptions,
    #[schemars(extend("default" = DEFAULT_WEB_PORT))]
    web_port: Option<u16>,
}

impl Connect {
    pub fn to(device: &str) -> Self {
        Self { port: device.into(), console: Default::default(), line: Default::default(), web_port: None }
    }

    pub fn check(&self, config: &Config) -> Result<()> {
        self.line.over(Default::default())?;
        let checked = self.console.clone().or(&ConsoleOptions::default()).checked(&config.profiles);
        checked.map(drop).map_err(|error| {
            if error.message.starts_with('`') { error } else { Error::invalid(format!("`device`: {error}")) }
        })
    }
}

/// What only the command line may ask for.
#[derive(Deserialize, JsonSchema)]
pub struct ConnectHere {
    #[serde(flatten)]
    connect: Connect,
    #[serde(flatten)]
    access: Access,
    log_dir: Option<PathBuf>,
}

#[derive(Serialize, JsonSchema)]
pub struct Connected {
    port: String,
    web_url: String,
    log_file: String,
    state: State,
    #[serde(flatten)]
    shared_at: SharedAt,
    #[serde(flatten)]
    news: News,
}

/// The firmware's file: the caller's own, if it may use that, or else the device's.
fn elf_of(call: &Call, config: &Config, given: Option<&str>, device: &Device) -> Result<Option<PathBuf>> {
    if let Some(given) = given {
        let refusal =
            "`elf` names a file on the hub's computer, so it can't be given over HTTP. Put it in config.toml.";
        let permission = Permission::of(call.workplace(refusal)?, &call.registry.home, config);
        return permission.real_path("elf", Path::new(given)).map(Some);
    }
    Ok(device.elf_from(call.caller.folder()))
}

pub async fn connect(call: Call, connect: Connect) -> Result<Connected> {
    connect_here(call, ConnectHere { connect, access: Access::default(), log_dir: None }).await
}

pub async fn connect_here(call: Call, ConnectHere { connect, access, log_dir }: ConnectHere) -> Result<Connected> {
    let Call { registry, caller, .. } = &call;
    let (config, unnamed) = (registry.config()?, Device::default());
    let device = config.device(&connect.port).map_or(&unnamed, |found| found.1);
    let own = connect.console.clone().or(&ConsoleOptions::default());
    let (asks_to_type, elf) = (own.types_anything(), elf_of(&call, &config, own.elf.as_deref(), device)?);
    let mut options = connect.console.or(&device.console);
    if options.relogin == Some(true) && options.login_user.is_none() {
        return Err(Error::invalid("`relogin` needs `login_user`."));
    }
    if own.login_pass.is_none()
        && options.login_user.is_some()
        && let Some(password) = device.password_from_env(caller.workplace.as_deref())?
    {
        options.login_pass = Some(password.into());
    }
    let chosen = options.checked(&config.profiles)?;

    let with_advice = |mut error: Error| {
        if error.code == Code::NoSuchPort && device.commands.flash.is_some() {
            error.message += " A board that has no port yet can still be flashed: give serial_control this `port`.";
        }
        error
    };
    let target = registry.target(&config, caller, &connect.port).await.map_err(with_advice)?;
    call.cancel.check()?;
    let wants_own_page = caller.role.owns_web_port() && connect.web_port.is_some();
    // The page first: opening a port can reset the board, so nothing may fail after that.
    let asked = connect.web_port.or(caller.web_port).unwrap_or(DEFAULT_WEB_PORT);
    let web_port = match registry.already_open(&target).and_then(|entry| entry.web_port) {
        Some(present) if !wants_own_page && (access == Access::default() || access == present.access) => Some(present),
        _ if caller.role.does_without_page() => {
            registry.web_port(asked, access).or_else(|_| registry.web_port(0, access)).ok()
        }
        _ => Some(registry.web_port(asked, access)?),
    };
    let port = registry.open(&config, caller, &target, connect.line.or(device.line)).await.map_err(with_advice)?;
    let mut warnings = Vec::new();
    if port.is_console() {
        port.record(Event::Configured(chosen.into()));
    } else {
        let files = files_of(registry, &port, log_dir, config.keep_logs());
        let gap = Gap::at_end_of(&files.log_folder.path);
        registry.remember_log_folder(&port.name, &files.log_folder.path);
        port.start_console(chosen, files)?;
        match gap {
            Some(gap @ Gap::HubEnded { .. }) => {
                port.note(gap.to_string());
                warnings.push(gap.to_string());
            }
            Some(gap) if !caller.role.is_command_line() && options.keep_open != Some(true) => {
                warnings.push(gap.to_string())
            }
            _ => {}
        }
    }
    for line in registry.jobs.take_unlogged(&PortNames::of(&port)) {
        port.note(line);
    }
    if let Some(web_port) = &web_port {
        registry.show_on(&port, web_port.clone());
        if caller.role.is_person() {
            registry.pin(web_port.clone());
        }
    }
    port.join(caller.id, &caller.name, if caller.role.inherits() { Inherit::Anyones } else { Inherit::Nobodys });
    port.hold_console(caller.id);
    if options.keep_open == Some(true) {
        port.keep_open(caller.id);
    }
    drop(target);
    if let Some(elf) = elf {
        warnings.extend(port.set_elf(elf).await);
    }

    let mut session = Session::join(&call, &port);
    // What config.toml has a person's command type is theirs, but its flags may be an agent's.
    session.handle.is_agent |= !caller.is_page() && (asks_to_type || own.device.is_some());
    if options.share == Some(true) {
        warnings.extend(share::hold(&call, &session, false)?.warning);
    }
    let own_jobs = job_news::own_jobs(&call, Some(&port.name));
    warnings.extend(own_jobs.iter().filter(|job| job.is_running).map(|job| job::how_to_follow(&job.label)));
    warnings.extend(Marker::of(registry, &port).find_board(&mut session.handle).await);
    let (sent_before, unseen) = (port.status().tx_bytes, session.unseen());
    // An agent can still read a device whose entry has a login for people.
    let only_reads = session.handle.check_may_write().is_err() && !asks_to_type;
    let failure = if only_reads { None } else { prepare(&call, &mut session, &options).await.err() };
    if failure.is_none()
        && !only_reads
        && let Some(is_wanted) = options.relogin
    {
        let credentials = options.login_user.clone().zip(Some(options.login_pass.clone().unwrap_or_default()));
        port.set_relogin(if is_wanted { credentials } else { None });
    }
    let status = port.status();
    // With nothing typed, a successor's unread output stays for `serial_read`, whole.
    let mut news = if status.tx_bytes == sent_before {
        News::default()
    } else {
        session.news_beside(&[], unseen, session.here()).await
    };
    if let Some(user) = &options.login_user
        && failure.is_none()
        && !only_reads
        && session.handle.observer(|observer| observer.far_side.login.user.as_deref() != Some(user))
    {
        news.warning.get_or_insert(format!("Someone was logged in already, so the session may not be {user}'s."));
    }
    if news.warning.is_none() {
        news.warning = port.new_link_warning(caller.id);
    }
    warnings.extend(news.warning.take().into_iter().chain(port.take_relogin_refusal()));
    if !warnings.is_empty() {
        news.warning = Some(warnings.join(" "));
    }
    let (log_file, web_url) =
        (status.log_file.unwrap_or_default(), web_port.map(|served| served.base_url()).unwrap_or_default());
    outcome(
        Connected { port: status.port, web_url, log_file, state: session.state(), shared_at: status.shared_at, news },
        failure,
    )
}

/// The log goes to a standalone run's own folder, unless another port is writing there.
fn files_of(registry: &Registry, port: &Port, asked: Option<PathBuf>, keep: Keep) -> ConsoleFiles {
    let name = file_name(&port.name);
    let claim = |folder: PathBuf| {
        let is_free = registry.entries().iter().all(|other| other.port.log_folder().as_ref() != Some(&folder));
        if is_free { FolderClaim::take(folder) } else { None }
    };
    let parent = asked.clone().unwrap_or_else(|| registry.home.state.join("logs"));
    let numbered = (2..).map(|number| parent.join(format!("{name}-{number}")));
    let mut folders = asked.into_iter().chain([parent.join(&name)]).chain(numbered);
    let log_folder = folders.find_map(claim).expect("the numbers never run out");
    let in_state = |folder: &str, ending: &str| match port.address {
        Address::Demo | Address::Loop => None,
        _ => Some(registry.home.state.join(folder).join(file_name(&port.address.to_string()) + ending)),
    };
    ConsoleFiles {
        lost_lines: registry.take_lost_lines(&log_folder.path),
        log_folder,
        keep,
        last_use: in_state("ports", ".json"),
        size_marker: in_state("resized", ""),
        terminal_settings: registry.home.state.join("ports").join(format!("{name}.terminal")),
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Closed {
    pub port: String,
    /// Those for whom the port stays open.
    #[serde(skip_serializing_if = "Vec::is_empty", default)]
    pub open_by: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

pub async fn disconnect(call: Call, request: AnyPort) -> Result<Closed> {
    let port = call.registry.find(&call.caller, request.port.as_deref())?.port;
    // Or connecting again would end a takeover.
    Session::join(&call, &port).handle.check_not_taken_over()?;
    if call.caller.role.is_person()
        && let Some(served) = call.caller.web_port.and_then(|number| call.registry.web_port_numbered(number))
    {
        call.registry.pin(served);
    }
    let mut warnings = Vec::new();
    for job in job_news::own_jobs(&call, Some(&port.name)).into_iter().filter(|job| job.is_running) {
        // Whoever disconnects has listened enough, and gets the figures. Another's night is not theirs to end.
        if matches!(job.kind, JobKind::Capture { .. }) && !job.is_inherited {
            job_news::cancel(&call, &job).await;
        } else {
            warnings.push(format!("`{}` carries on, and keeps the port open until it has ended.", job.label));
        }
    }
    // One who only visited a bench must not end its night by leaving it.
    let is_visitor = port.is_held_by(call.caller.id) && !port.is_kept_open_by(call.caller.id);
    if !is_visitor || call.caller.is_page() {
        port.end_keeping_open(call.caller.id);
    }
    let mut closed = leave(&call, &port).await;
    if is_visitor && port.keeps_open() {
        let again = serde_json::json!({ "port": port.name });
        warnings.push(format!(
            "Another caller gave `keep_open`, so the port stays open. To close it, call serial_disconnect {again} now."
        ));
    }
    warnings.extend(closed.warning.take());
    Ok(Closed { warning: if warnings.is_empty() { None } else { Some(warnings.join(" ")) }, ..closed })
}

/// Lets go of the port, on behalf of callers that have no process to end as well.
pub async fn leave(call: &Call, port: &Arc<Port>) -> Closed {
    port.leave(call.caller.id, call.caller.role.disconnects_vanished());
    let Closing { holders, warning } = call.registry.close_if_free(port).await;
    Closed { port: port.name.clone(), open_by: holders, warning }
}

#[derive(Serialize, JsonSchema)]
pub struct Left {
    warnings: Vec<String>,
}

/// Lets go of everything that the caller holds, and returns once that is free.
pub async fn leave_all(call: Call, _: NoArguments) -> Result<Left> {
    call.registry.let_go(call.caller.id);
    let mut warnings = Vec::new();
    for port in call.registry.entries().into_iter().map(|entry| entry.port).collect::<Vec<_>>() {
        if port.has_joined(call.caller.id) {
            warnings.extend(leave(&call, &port).await.warning);
        }
    }
    // A listener that has lost its last holder closes in its own task.
    tokio::task::yield_now().await;
    Ok(Left { warnings })
}
