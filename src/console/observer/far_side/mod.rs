//! The far side: which kind of program reads what is typed, and so which profile applies.
//!
//! Only what the device does changes it: a prompt, a mark, or a boot that goes on.

pub mod login;
pub mod setup;

use std::sync::Arc;

use super::line::hints::Hints;
use super::readers::marks::Marks;
use super::readers::prompts::Prompts;
use crate::base::pattern::Pattern;
use crate::console::families::{Families, Sign};
use crate::console::profile::{Profile, matches};
use crate::console::wording;
use crate::journal::event::{Editor, Known, Side};
use login::Login;
use setup::{SetupDue, SetupStatus};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Echoing {
    /// The device has not been typed at.
    Unknown,
    On,
    Off,
    /// It used to echo, and so may again.
    TurnedOff,
}

/// A family that a banner or a log message has spoken for.
struct Announced {
    family: Arc<Profile>,
    first_prompt: Option<String>,
}

pub struct FarSide {
    pub prompts: Prompts,
    pub marks: Marks,
    pub login: Login,
    pub setup: SetupStatus,
    pub echoing: Echoing,
    /// A kernel's boot, a mark or a terminal driver's echo has shown it.
    pub is_unix: bool,
    pub side: Side,
    pub families: Arc<Families>,
    found: Option<Arc<Profile>>,
    /// Only a command's form speaks for `found`, since the device has not answered one.
    pub is_unconfirmed: bool,
    announced: Option<Announced>,
    /// The family whose words came since the last prompt, and whether a command may have been quoting them.
    spoken_for: Option<(Arc<Profile>, bool)>,
    /// The family in whose format a log message came while no command could be printing it.
    logs_as: Option<Arc<Profile>>,
}

impl FarSide {
    pub fn new(families: Arc<Families>, known: &Known) -> Self {
        let mut far_side = Self {
            prompts: Prompts::knowing(known),
            marks: Marks::knowing(known.shells.clone()),
            login: Login::default(),
            setup: SetupStatus::default(),
            echoing: known.echoes.map_or(Echoing::Unknown, |echoes| if echoes { Echoing::On } else { Echoing::Off }),
            is_unix: known.is_unix,
            side: known.side,
            found: known.family.as_deref().and_then(|name| families.named(name)).cloned(),
            families: families.clone(),
            is_unconfirmed: false,
            announced: None,
            spoken_for: None,
            logs_as: None,
        };
        far_side.setup.due = Some(SetupDue::Whole);
        far_side.choose(families);
        far_side
    }

    pub fn echoes(&self) -> Option<bool> {
        (self.echoing != Echoing::Unknown).then_some(self.echoing == Echoing::On)
    }

    pub fn saw_echo(&mut self, echoes: bool) {
        self.echoing = match self.echoing {
            _ if echoes => Echoing::On,
            Echoing::On | Echoing::TurnedOff => Echoing::TurnedOff,
            Echoing::Unknown | Echoing::Off => Echoing::Off,
        };
    }

    pub fn describe(&self, known: &mut Known) {
        known.side = self.side;
        known.family = self.found.as_ref().map(|family| family.name.clone());
        known.prompts = self.prompts.known.clone();
        known.shells = self.marks.shells.clone();
        known.above_prompt.clone_from(&self.prompts.upper_lines);
        known.has_editor = self.prompts.announced;
        (known.echoes, known.is_unix) = (self.echoes(), self.is_unix);
    }

    /// Takes the profile that a caller asked for.
    pub fn choose(&mut self, families: Arc<Families>) {
        let chosen = families.chosen();
        let found = self.found.take().filter(|_| chosen.detects);
        self.found = found.and_then(|family| families.named(&family.name)).cloned();
        let is_open = self.side == Side::Unknown || self.side == Side::Cli && self.found.is_none();
        if !chosen.detects && self.side != Side::Login || is_open && chosen.side != Side::Unknown {
            self.side = chosen.side;
        }
        self.families = families;
    }

    pub fn profile(&self) -> &Profile {
        self.found.as_ref().unwrap_or(self.families.chosen())
    }

    pub fn sign_in(&self, line: &str) -> Option<Sign> {
        let may_be_anything = self.is_unfamiliar() && self.echoes() != Some(true);
        self.families.sign_in(line, self.found.as_ref().unwrap_or(self.families.chosen()), may_be_anything)
    }

    /// Whether the caller has left it to us to find the family, and the device has shown no prompt or banner.
    pub fn is_unfamiliar(&self) -> bool {
        let has_shown_nothing = self.prompts.is_empty() && self.announced_side().is_none_or(|side| side == Side::Cli);
        self.side == Side::Unknown && self.found.is_none() && has_shown_nothing
    }

    /// Whether it was taken for a device without a prompt, which a prompt would disprove.
    pub fn is_guessed(&self) -> bool {
        self.found.as_ref().is_some_and(|family| family.is_promptless()) && !self.families.chosen().is_promptless()
    }

    pub fn is_unconfirmed(&self) -> bool {
        self.is_unconfirmed && self.is_guessed()
    }

    pub fn take_for(&mut self, family: Arc<Profile>, is_confirmed: bool) {
        (self.side, self.found, self.is_unconfirmed) = (family.side, Some(family), !is_confirmed);
    }

    /// A line came that only this family prints. The next prompt shows whether it is the one that waits.
    pub fn saw_words_of(&mut self, family: Arc<Profile>, may_be_quoted: bool) {
        if !self.families.chosen().detects {
            return;
        }
        if !family.is_promptless() {
            self.spoken_for = Some((family, may_be_quoted));
        } else if self.is_guessed() && self.profile().depth <= family.depth
            || self.is_unfamiliar() && self.echoes() != Some(true)
        {
            self.take_for(family, true);
        }
    }

    pub fn is_marked(&self) -> bool {
        self.side == Side::MarkedShell
    }

    /// Whether the mark is one that we set, and so ends continuation prompts too.
    pub fn has_own_mark(&self) -> bool {
        self.is_marked() && self.marks.shells.first().is_some_and(|shell| shell.is_ours)
    }

    pub fn has_counted_mark(&self) -> bool {
        self.is_marked() && self.marks.shells.first().is_some_and(|shell| shell.count.is_some())
    }

    pub fn is_shell(&self) -> bool {
        matches!(self.side, Side::MarkedShell | Side::Shell)
    }

    /// Firmware may shape its prompt as a shell does, and take a shell's editing keys for text.
    pub fn is_proven_shell(&self) -> bool {
        let names_a_place = self.prompts.current().is_some_and(|prompt| prompt.contains(['@', '/', '~']));
        let has_proof =
            self.is_marked() || self.is_unix || self.prompts.announced || names_a_place || self.profile().is_fish();
        self.is_shell() && (has_proof || self.families.chosen().side == Side::Shell)
    }

    pub fn forget(&mut self) {
        self.start_anew(Side::Unknown);
        self.is_unix = false;
    }

    /// Also where nothing speaks against it. Routers and firmware mostly end their prompts in `>` or `]`.
    pub fn may_be_shell(&self) -> bool {
        let fits = |prompt: &str| !prompt.trim_end().ends_with(['>', ']']) && !wording::ends_in_colon(prompt);
        self.is_shell() || self.is_unidentified() && self.prompts.current().is_some_and(fits)
    }

    /// It has a prompt that no family is known by.
    pub fn is_unidentified(&self) -> bool {
        self.side == Side::Cli && self.found.is_none() && self.families.chosen().detects
    }

    /// Whether its erase key can be sent blind. To a device that has none, that key is part of the command.
    pub fn knows_erase_key(&self) -> bool {
        if self.is_shell() {
            return self.profile().echo && self.is_proven_shell();
        }
        let is_named = self.found.is_some() || !self.families.chosen().detects;
        self.profile().echo && is_named && self.echoes() != Some(false) && !self.profile().erase.is_empty()
    }

    pub fn editor(&self) -> Editor {
        match self.marks.shells.first() {
            Some(shell) if self.is_marked() => shell.editor,
            _ => Editor::default(),
        }
    }

    /// How its log messages begin. A shell's commands may print any other family's.
    pub fn message(&self) -> Option<&Pattern> {
        if self.is_shell() { self.profile().message.as_ref() } else { self.families.any_message() }
    }

    /// Words that a script may have too count only behind the family's own greeting.
    pub fn invites_key(&self, line: &str) -> bool {
        let greeter =
            self.spoken_for.as_ref().map(|(family, _)| &**family).or(self.prompts.is_empty().then(|| self.profile()));
        wording::invites_key(line) || greeter.is_some_and(|family| matches(&family.activation, line))
    }

    pub fn has_family(&self) -> bool {
        self.profile().side != Side::Unknown
    }

    /// Whether `text` begins a message of the device's own: of its profile, of what it has booted or of what it logs.
    pub fn is_own_message(&self, text: &str) -> bool {
        let kernel = self.families.named("shell").filter(|_| self.is_unix);
        let others = [self.announced.as_ref().map(|announced| &announced.family), self.logs_as.as_ref(), kernel];
        let mut families = others.into_iter().flatten().map(Arc::as_ref).chain([self.profile()]);
        families.any(|family| matches(&family.message, text))
    }

    pub fn saw_message(&mut self, text: &str) {
        if !self.is_own_message(text) {
            self.logs_as = self.families.of_message(text).cloned();
        }
    }

    pub fn setup_due(&self) -> Option<SetupDue> {
        // Another program may have been started since, whose prompt is no shell's.
        let is_same_shell = self.is_shell() || self.setup.unmarked_prompt.as_deref() == self.prompts.current();
        if self.setup.due == Some(SetupDue::Mark) && !is_same_shell { None } else { self.setup.due }
    }

    /// Whatever was there has gone. The shells that we marked may yet turn out to be behind it.
    fn start_anew(&mut self, side: Side) {
        let chosen = self.families.chosen();
        self.side = if chosen.detects || side == Side::Login { side } else { chosen.side };
        (self.found, self.echoing, self.prompts.widest_echo) = (None, Echoing::Unknown, 0);
        (self.login.user, self.login.was_waiting, self.setup.has_been_done) = (None, false, false);
        self.prompts.upper_lines = None;
    }

    /// A boot goes on unseen, so the stage that was seen last says nothing about the next prompt.
    pub fn lose_sight_of_boot(&mut self) {
        if self.announced_side() == Some(Side::Bootloader) {
            self.start_anew(Side::Unknown);
            (self.announced, self.spoken_for) = (None, None);
        }
    }

    pub fn saw_boot(&mut self, family: &Arc<Profile>) {
        (self.setup.due, self.setup.is_nested) = (Some(SetupDue::Whole), false);
        self.start_anew(Side::Unknown);
        self.announced = Some(Announced { family: family.clone(), first_prompt: None });
        self.is_unix = family.side == Side::Shell;
        // An earlier stage of the boot has gone.
        self.spoken_for.take_if(|(spoken_for, _)| spoken_for.name != family.name);
        if family.side == Side::Bootloader && self.families.chosen().detects {
            (self.side, self.found) = (family.side, Some(family.clone()));
        }
    }

    pub fn announced_side(&self) -> Option<Side> {
        self.announced.as_ref().map(|announced| announced.family.side)
    }

    /// Whether a boot that is under way is of a kind that ends at a prompt.
    pub fn boots_to_prompt(&self) -> bool {
        self.prompts.current().is_some() || matches!(self.announced_side(), Some(Side::Shell | Side::Bootloader))
    }

    /// A line came while no command could be printing it.
    pub fn saw_unasked(&mut self, line: &str) {
        if self.side != Side::Shell || self.prompts.announced || !self.marks.shells.is_empty() {
            return;
        }
        // An RTOS's prompt may be shaped like a shell's, but only an RTOS logs in its format.
        if let Some(family) = self.families.of_message(line).filter(|family| family.side == Side::Cli).cloned() {
            (self.side, self.found) = (family.side, Some(family.clone()));
            self.announced = Some(Announced { family, first_prompt: None });
        }
    }

    pub fn saw_marked_prompt(&mut self, is_proven: bool) {
        if self.families.chosen().detects {
            let is_fish = self.marks.shells.first().is_some_and(|shell| shell.editor.is_fish);
            self.found = self.families.named(if is_fish { "fish" } else { "shell" }).cloned();
        }
        (self.side, self.is_unix) = (Side::MarkedShell, true);
        (self.announced, self.spoken_for) = (None, None);
        if is_proven {
            self.setup.is_nested = false;
            // A mark from an earlier connection says nothing about this one's set-up.
            if self.has_own_mark() || self.setup.has_been_done {
                self.setup.due = None;
            }
        }
    }

    /// Whether a shell that begins to prompt now is fish.
    pub fn speaks_fish(&self) -> bool {
        match &self.spoken_for {
            Some((family, _)) => family.is_fish(),
            None => !self.is_marked() && self.profile().is_fish(),
        }
    }

    /// A prompt without a mark has ended a command with these hints.
    pub fn saw_prompt(&mut self, prompt: &str, hints: Hints, was_out_of_sight: bool) {
        let was_marked = self.is_marked();
        let is_same = self.prompts.current() == Some(prompt);
        if was_out_of_sight && !is_same {
            self.prompts.upper_lines = None;
        }
        let before = self.found.clone();
        self.identify(prompt);
        let is_same_program = hints.sets_prompt || hints.changes_prompt && !hints.changes_program;
        if let Some(family) =
            before.filter(|_| self.is_unidentified() && is_same_program && !wording::ends_in_colon(prompt))
        {
            (self.side, self.found) = (family.side, Some(family));
        }
        if !was_marked || self.found.as_ref().is_some_and(|family| family.side != Side::Shell) {
            return;
        }
        self.setup.mark_losses += 1;
        self.setup.is_nested |= hints.dials_out;
        self.setup.unmarked_prompt = Some(prompt.to_owned());
        // A script that was sourced may be asking something, and the set-up would be its answer.
        let may_be_prompt = self.is_shell() || self.prompts.announced || !hints.sources && prompt.ends_with("> ");
        let is_shell = is_same || hints.changes_shell && may_be_prompt;
        if self.setup.is_nested {
            return;
        }
        if was_out_of_sight && self.is_shell() {
            self.setup.due = Some(SetupDue::Whole);
        } else if is_shell {
            self.setup.due = Some(SetupDue::Mark);
        }
    }

    pub fn identify(&mut self, prompt: &str) {
        let chosen = self.families.chosen().clone();
        if !chosen.detects {
            self.side = chosen.side;
            return;
        }
        if self.prompts.current() != Some(prompt) {
            self.prompts.widest_echo = 0;
        }
        self.found = self.family_with(prompt);
        let is_first_shell = chosen.side == Side::Shell && !self.is_marked() && !wording::ends_in_colon(prompt);
        if self.found.is_none() && (wording::is_shell_shaped(prompt) || is_first_shell && self.setup.mark_losses == 0) {
            self.found = self.families.named(if chosen.is_fish() { "fish" } else { "shell" }).cloned();
        }
        self.side = self.found.as_ref().map_or(Side::Cli, |family| family.side);
    }

    /// By the evidence, the strongest first.
    fn family_with(&mut self, prompt: &str) -> Option<Arc<Profile>> {
        let is_same = self.prompts.current() == Some(prompt);
        if let Some((family, may_be_quoted)) = self.spoken_for.take() {
            // A shell can print anything, and is then still there.
            let is_printed = is_same && (may_be_quoted || self.is_proven_shell());
            let fits = match family.side {
                Side::Shell => !may_be_quoted,
                _ if is_printed => false,
                Side::Bootloader => !prompt.contains(['@', '/', '~']) || matches(&family.prompt, prompt),
                _ => matches(&family.prompt, prompt) || is_same,
            };
            if fits {
                return Some(family);
            }
        }
        // Many families have copied each other's prompts, so the one that was found keeps those that it may have.
        let present = self.found.clone().filter(|family| !family.is_promptless() && !self.is_marked());
        if let Some(family) = present.filter(|family| is_same || matches(&family.prompt, prompt)) {
            return Some(family);
        }
        self.families.of_prompt(prompt).cloned().or_else(|| self.announced_for(prompt))
    }

    fn announced_for(&mut self, prompt: &str) -> Option<Arc<Profile>> {
        let Announced { family, first_prompt } = self.announced.as_mut()?;
        let fits = match family.side {
            // A kernel says nothing about the program at its console.
            Side::Shell | Side::Unknown => false,
            _ if family.is_promptless() => false,
            _ if matches(&family.prompt, prompt) => true,
            // A bootloader has one prompt, with no user or folder in it. Any other is that of what it started.
            Side::Bootloader => {
                !prompt.contains(['@', '/', '~']) && first_prompt.get_or_insert(prompt.into()) == prompt
            }
            _ => true,
        };
        if fits { Some(family.clone()) } else { None }
    }
}
