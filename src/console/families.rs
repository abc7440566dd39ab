//! All the profiles that one console knows of, and which of them a line speaks for.

use std::sync::{Arc, LazyLock};

use super::profile::{self, Profile, Profiles, matches};
use crate::base::error::{Error, Result};
use crate::base::pattern::Pattern;
use crate::journal::event::{AlertKind, Options};

#[derive(Clone)]
pub struct Families {
    chosen: Arc<Profile>,
    /// Each as it applies under `chosen`. A base comes before those that inherit its patterns.
    all: Vec<Arc<Profile>>,
    /// The patterns of all in one, since nearly every line matches none.
    any_sign: Option<Pattern>,
    any_message: Option<Pattern>,
    any_countdown: Option<Pattern>,
    any_prompt: Option<Pattern>,
    any_saying: Option<Pattern>,
    any_log_command: Option<Pattern>,
}

/// A line of a crash report, a fault or a boot.
pub struct Sign {
    pub kind: AlertKind,
    pub family: Arc<Profile>,
}

impl Families {
    pub fn of(options: &Options) -> Result<Arc<Self>> {
        static USUAL: LazyLock<Families> =
            LazyLock::new(|| Families::new("auto", &Profiles::new()).expect("the built-in profiles resolve"));
        let chosen = options.device.as_deref().map_or("auto", str::trim);
        if options.profiles.is_empty() {
            // Compiled patterns are large, so ports share them.
            return Ok(Arc::new(Self { chosen: Profile::named(chosen, &Profiles::new())?.into(), ..USUAL.clone() }));
        }
        let custom = serde_json::from_value(options.profiles.clone().into());
        let custom = custom.map_err(|cause| Error::invalid(format!("A profile is wrong: {cause}.")))?;
        Self::new(chosen, &custom).map(Arc::new)
    }

    fn new(chosen: &str, custom: &Profiles) -> Result<Self> {
        let mut all = Vec::new();
        for name in profile::names(custom).iter().filter(|name| *name != "auto") {
            all.push(Arc::new(Profile::found_under(chosen, name, custom)?));
        }
        all.sort_by_key(|family| family.depth);
        let signs = all.iter().flat_map(|family| [&family.boot, &family.crash, &family.fault]);
        Ok(Self {
            chosen: Profile::named(chosen, custom)?.into(),
            any_sign: Pattern::any_of(signs.flatten()),
            any_saying: Pattern::any_of(all.iter().flat_map(|family| &family.says)),
            any_log_command: Pattern::any_of(all.iter().flat_map(|family| &family.reads_log)),
            any_message: Pattern::any_of(all.iter().flat_map(|family| &family.message)),
            any_countdown: Pattern::any_of(all.iter().flat_map(|family| &family.countdown)),
            any_prompt: Pattern::any_of(all.iter().flat_map(|family| &family.identify)),
            all,
        })
    }

    /// The profile that the caller asked for.
    pub fn chosen(&self) -> &Arc<Profile> {
        &self.chosen
    }

    pub fn named(&self, name: &str) -> Option<&Arc<Profile>> {
        self.all.iter().find(|family| family.name == name)
    }

    /// The one family that has such a prompt.
    pub fn of_prompt(&self, prompt: &str) -> Option<&Arc<Profile>> {
        if !matches(&self.any_prompt, prompt) {
            return None;
        }
        self.find(|family| matches(&family.identify, prompt))
    }

    pub fn of_message(&self, line: &str) -> Option<&Arc<Profile>> {
        self.find(|family| matches(&family.message, line))
    }

    /// The one family that prints such a line.
    pub fn of_line(&self, line: &str) -> Option<&Arc<Profile>> {
        if !matches(&self.any_saying, line) {
            return None;
        }
        self.find(|family| matches(&family.says, line))
    }

    /// The family without a prompt whose commands look like this.
    pub fn of_command(&self, command: &str) -> Option<&Arc<Profile>> {
        self.find(|family| family.is_promptless() && matches(&family.commands, command))
    }

    pub fn reads_a_log(&self, command: &str) -> bool {
        matches(&self.any_log_command, command)
    }

    pub fn is_risky_anywhere(&self, command: &str) -> bool {
        self.find(|family| family.is_risky(command)).is_some()
    }

    fn find(&self, fits: impl Fn(&Profile) -> bool) -> Option<&Arc<Profile>> {
        self.all.iter().find(|family| fits(family))
    }

    /// The `present` family has the first say. One without a prompt has words as plain as `start`, so it
    /// has a say only if the device `may_be_anything`.
    pub fn sign_in(&self, line: &str, present: &Arc<Profile>, may_be_anything: bool) -> Option<Sign> {
        if !matches(&self.any_sign, line) {
            return None;
        }
        let others = self.all.iter().filter(|family| may_be_anything || !family.is_promptless());
        for family in [present, &self.chosen].into_iter().chain(others) {
            let kinds = [
                (&family.crash, AlertKind::Crash),
                (&family.fault, AlertKind::Fault),
                (&family.boot, AlertKind::Reboot),
            ];
            if let Some((_, kind)) = kinds.into_iter().find(|(pattern, _)| matches(pattern, line)) {
                return Some(Sign { kind, family: family.clone() });
            }
        }
        None
    }

    /// The start of any family's log messages.
    pub fn any_message(&self) -> Option<&Pattern> {
        self.any_message.as_ref()
    }

    /// Whether the line is that of a boot which any key would stop.
    pub fn is_countdown(&self, line: &str) -> bool {
        matches(&self.any_countdown, line)
    }
}
