//! All the profiles that one console knows of, and which of them a line speaks for.

use std::sync::{Arc, LazyLock};

use super::profile::{self, Profile, Profiles, matches};
use crate::error::{Error, Result};
use crate::journal::event::{AlertKind, Options};
use crate::pattern::Pattern;

#[derive(Clone)]
pub struct Families {
    chosen: Arc<Profile>,
    /// Each as it applies under `chosen`.
    all: Vec<Arc<Profile>>,
    /// The patterns of all in one, since nearly every line matches none.
    any_sign: Option<Pattern>,
    any_message: Option<Pattern>,
    any_countdown: Option<Pattern>,
    any_prompt: Option<Pattern>,
}

/// A line of a crash report or a boot.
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
        Ok(Self {
            chosen: Profile::named(chosen, custom)?.into(),
            any_sign: Pattern::any_of(all.iter().flat_map(|family| [&family.boot, &family.crash]).flatten()),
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

    /// A built-in one before a custom one that merely inherits the pattern.
    fn find(&self, fits: impl Fn(&Profile) -> bool) -> Option<&Arc<Profile>> {
        self.all.iter().find(|family| fits(family))
    }

    pub fn sign_in(&self, line: &str) -> Option<Sign> {
        if !matches(&self.any_sign, line) {
            return None;
        }
        if let Some(family) = self.find(|family| matches(&family.crash, line)) {
            return Some(Sign { kind: AlertKind::Crash, family: family.clone() });
        }
        let family = self.find(|family| matches(&family.boot, line))?;
        Some(Sign { kind: AlertKind::Reboot, family: family.clone() })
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
