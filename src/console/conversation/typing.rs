//! Types one line, and presses Enter only once its echo shows that the device has exactly that line.

use std::ops::ControlFlow::{Break, Continue};
use std::time::{Duration, Instant};

use super::Wire;
use super::erase::{clear_for, erase, surely_erases};
use super::interrupt::{RESUME_OUTPUT, interrupt};
use super::respell::is_plain;
use super::silence::{check_link, erase_unseen};
use crate::base::error::{Code, Error, Result};
use crate::console::observer::{EchoFault, Stray, ends_in_run};
use crate::console::profile::matches;
use crate::console::timing::{BRIEF, ECHO_STALL, LONGEST_ECHO, RECOVERY, RETYPING, SHORT, SLOWER_TYPING};
use crate::console::{Author, Observer, State, wording};
use crate::journal::event::{Echo, Event, Line, Purpose};

/// The piece sizes for the second and third try.
const SMALLER_PIECES: [usize; 2] = [8, 1];
/// How often a line is typed again because another program printed into its echo. Some never stop.
const MOST_RETYPINGS: usize = 2;
/// What a repaint takes beside the text itself.
const REPAINT_BYTES: usize = 64;
const PASTE_START: &str = "\x1b[200~";
const PASTE_END: &str = "\x1b[201~";

#[derive(Clone, Copy)]
struct Pace {
    piece_size: usize,
    pause: Duration,
    give_up_at: Option<Instant>,
}

impl Pace {
    fn has_run_out(self, wire: &impl Wire) -> bool {
        self.give_up_at.is_some_and(|end| wire.now() >= end)
    }
}

/// Why a line was not entered.
pub struct Refusal {
    pub error: Error,
    /// The device's editor won't take this text. The line is empty again, and nothing has run.
    pub is_unfit: bool,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { error, is_unfit: false }
    }
}

/// Types the line and enters it. On an error it has not been entered, and what was typed has been
/// erased if that can be done.
pub async fn enter_line(wire: &mut impl Wire, line: Line, char_delay: Duration) -> Result<()> {
    try_line(wire, line, char_delay).await.map_err(|refusal| refusal.error)
}

/// As [`enter_line`], for a caller that has another way to say the same.
pub async fn try_line(wire: &mut impl Wire, line: Line, char_delay: Duration) -> Result<(), Refusal> {
    let is_short = wording::is_short_answer(&line.text);
    let is_secret = wire.observer(|observer| observer.is_at_password() || observer.may_be_secret() && !is_short);
    begin(wire, if is_secret { Line { text: String::new(), ..line.clone() } } else { line.clone() })?;
    let entered = type_and_enter(wire, &line, char_delay).await;
    if let Err(Refusal { error, .. }) = &entered
        && wire.observer(Observer::is_typing)
    {
        let mut may_have_run = false;
        if matches!(error.code, Code::Cancelled | Code::Busy) && wire.observer(|observer| observer.profile().echo) {
            wire.ignore_cancellation();
            let _ = erase(wire, line.text.chars().count()).await;
            may_have_run = wire.observer(Observer::may_have_run_leftover);
        }
        wire.record(Event::Dropped { may_have_run });
    }
    entered
}

/// From here until Enter, a person's keys wait.
pub fn begin(wire: &impl Wire, line: Line) -> Result<()> {
    let is_persons = |observer: &Observer| observer.person_has_line() || observer.is_taking_persons_interrupt();
    if wire.author() != Author::Person && (wire.observer(is_persons) || wire.is_person_waiting()) {
        return Err(Code::Busy.error("A person began to type in the terminal, so the line was not sent."));
    }
    wire.record(Event::Line(line));
    Ok(())
}

async fn type_and_enter(wire: &mut impl Wire, line: &Line, char_delay: Duration) -> Result<(), Refusal> {
    let text = line.text.as_str();
    let signs_before = wire.observer(|observer| observer.boots.signs_seen);
    clear_for(wire, text).await?;
    check_no_restart(wire, signs_before)?;
    if text.is_empty() {
        // With no echo to wait for, a query that trails the prompt would be answered too late.
        wire.await_silence(SHORT / 4, SHORT).await?;
    }
    let mut rest = text;
    if wire.observer(|observer| can_be_checked(observer, text)) {
        rest = &text[type_checked(wire, line, char_delay).await?..];
    }
    if !char_delay.is_zero() {
        for key in std::mem::take(&mut rest).split_inclusive(|_| true) {
            let key = wire.observer(|observer| observer.encode(&as_keys(observer, key)))?;
            wire.send(&key, Purpose::Text).await?;
            wire.sleep(char_delay).await?;
        }
    }
    // In one write, so that nothing can come between a line that can't be erased and its ending.
    let keys = wire.observer(|observer| {
        let profile = observer.profile();
        // After a feed hold, the answer to an empty line would come only with the next command's.
        let acts_alone = !text.is_empty() && profile.instant_keys.contains(text) && matches(&profile.no_reply, text);
        let keys = format!("{rest}{}", if acts_alone { "" } else { &profile.line_ending });
        observer.encode(&if observer.is_pasting_in_brackets() { as_keys(observer, &keys) } else { keys })
    })?;
    Ok(wire.send(&keys, Purpose::Enter).await?)
}

/// After a crash or a boot, the line's Enter would go to the boot, and its text to nobody.
fn check_no_restart(wire: &impl Wire, signs_before: u64) -> Result<()> {
    if wire.observer(|observer| observer.boots.signs_seen) > signs_before {
        let message = "The line was not run: the device showed a crash or a boot while it was being typed.";
        return Err(Code::EchoMismatch.error(message));
    }
    Ok(())
}

/// The keys that put this text on the line.
fn as_keys(observer: &Observer, text: &str) -> String {
    if observer.is_pasting_in_brackets() {
        format!("{PASTE_START}{text}{PASTE_END}")
    } else if observer.far_side.editor().quotes_keys {
        text.replace('\t', "\x16\t")
    } else {
        text.to_owned()
    }
}

fn can_be_checked(observer: &Observer, text: &str) -> bool {
    let is_blind = match observer.state() {
        State::Fullscreen => true,
        State::Question => wording::is_short_answer(text),
        _ => observer.is_at_password(),
    };
    observer.profile().echo && observer.echoes() != Some(false) && !is_blind && !text.is_empty()
}

/// Returns how much of the text was sent: all of it, unless the device turns out not to echo.
async fn type_checked(wire: &mut impl Wire, asked: &Line, char_delay: Duration) -> Result<usize, Refusal> {
    let text = asked.text.as_str();
    let (chunk, has_echoed, is_echoing_shell) = wire.observer(|observer| {
        let has_echoed = observer.echoes() == Some(true) && observer.state() != State::Question;
        let should_echo = observer.far_side.is_proven_shell() && observer.state() == State::Prompt;
        (asked.chunk.unwrap_or(observer.profile().chunk), has_echoed, has_echoed && observer.is_shell() || should_echo)
    });
    let first = (if char_delay.is_zero() { chunk } else { 1 }, char_delay);
    let (mut was_altered, mut give_up_at) = (false, None);
    let (mut shown, signs_before) = (String::new(), wire.observer(|observer| observer.boots.signs_seen));
    for (attempt, (size, pause)) in [first].into_iter().chain(SMALLER_PIECES.into_iter().zip(SLOWER_TYPING)).enumerate()
    {
        // A caller who asks for pauses is ready to wait.
        if attempt == 1 && char_delay.is_zero() {
            give_up_at = Some(wire.now() + RETYPING + wire.byte_time() * (text.len() * REPAINT_BYTES) as u32);
        }
        let pace = Pace { piece_size: size.min(first.0), pause: pause.max(char_delay), give_up_at };
        let outcome = attempt_unmixed_line(wire, text, pace).await?;
        check_no_restart(wire, signs_before)?;
        if let Some(stray) = wire.observer(|observer| observer.stray_reader(text)) {
            return Err(give_up_stray(wire, text, stray).await?.into());
        }
        // A stall has hidden that the earlier try was entered.
        if attempt > 0 && outcome.is_none() && wire.observer(Observer::has_begun_another_line) {
            return Err(give_up_broken(wire, text, &shown).await?);
        }
        let Some((sent, fault)) = outcome else {
            wire.record(Event::Typed(Echo::Whole));
            return Ok(text.len());
        };
        let line = match fault {
            EchoFault::Altered(line) => line,
            EchoFault::Broken(line) => return Err(give_up_broken(wire, text, &line).await?),
            // Many drop what is not ASCII, and that is no sign of an echo that was turned off.
            EchoFault::Silent if was_altered || has_echoed && !text[..sent].is_ascii() => String::new(),
            // Only a shell is known to erase what it does not echo, so only there can it be typed again.
            EchoFault::Silent if is_echoing_shell && attempt == 0 => {
                wire.send(RESUME_OUTPUT, Purpose::Edit).await?;
                erase_unseen(wire).await?;
                continue;
            }
            EchoFault::Silent if is_echoing_shell && attempt == 1 && wire.observer(is_at_first_prompt) => {
                check_link(wire).await?;
                begin(wire, asked.clone())?;
                clear_for(wire, text).await?;
                continue;
            }
            EchoFault::Silent => {
                wire.record(Event::Typed(Echo::Absent));
                return Ok(sent);
            }
        };
        // The same cut twice is a limit, and help or completion would only come again.
        let is_same_cut = attempt > 0 && line == shown && !line.is_empty();
        let opens_help =
            text.ends_with('?') && !line.ends_with('?') && wire.observer(|observer| observer.may_act_at_once(text));
        let is_final = is_same_cut || opens_help || text.contains('\t');
        (shown, was_altered) = (line, true);
        let was_in_doubt = wire.observer(Observer::may_have_run_leftover);
        let is_erased = erase(wire, sent).await?;
        if !was_in_doubt && wire.observer(Observer::may_have_run_leftover) {
            return Err(give_up_broken(wire, text, &shown).await?);
        }
        if !is_erased {
            wire.record(Event::Dropped { may_have_run: false });
            discard_line(wire).await?;
            break;
        }
        if pace.has_run_out(wire) {
            let message = "The line was not run: its echo was wrong, and typing it more slowly was taking too long. \
                           Send a shorter line, or give `char_delay_ms` to wait for it.";
            return Err(Code::EchoMismatch.error(message).into());
        }
        if is_final {
            return Err(Refusal { error: mismatch(text, &shown), is_unfit: true });
        }
    }
    Err(Refusal { error: mismatch(text, &shown), is_unfit: !is_plain(text) })
}

fn is_at_first_prompt(observer: &Observer) -> bool {
    observer.state() == State::Prompt && !observer.is_pasting_in_brackets()
}

/// Typing the line again might run it twice, or feed it to the part that is running.
async fn give_up_broken(wire: &mut impl Wire, text: &str, shown: &str) -> Result<Refusal> {
    let is_help = wire.observer(|observer| observer.may_act_at_once(text));
    let is_erased = erase(wire, text.chars().count()).await?;
    wire.record(Event::Dropped { may_have_run: !is_help });
    if !is_erased || !is_help && wire.observer(|observer| observer.is_shell() && !observer.may_be_restarting()) {
        discard_line(wire).await?;
    }
    if is_help {
        return Ok(Refusal { error: mismatch(text, shown), is_unfit: true });
    }
    Ok(Refusal::from(Code::EchoMismatch.error(
        "The line was not entered: its echo was broken by a line ending or a prompt. The cable may have made up \
         an Enter, or the device's line was full. The part before that may have run; serial_log shows it.",
    )))
}

async fn give_up_stray(wire: &mut impl Wire, text: &str, stray: Stray) -> Result<Error> {
    let is_erased = erase(wire, text.chars().count()).await?;
    wire.record(Event::Dropped { may_have_run: false });
    if stray == Stray::Login {
        wire.holds_within(ECHO_STALL, Observer::is_at_login).await?;
    } else if !is_erased || wire.observer(Observer::is_shell) {
        // A shell's mark may have come in the middle of our line, and only a new prompt brings another.
        discard_line(wire).await?;
    }
    Ok(Code::Mismatch.error(match stray {
        Stray::Login => "The line was not run: the device logged out while it was being typed. Log in again.",
        Stray::Prompt => "The question ended while this was being typed, so it was erased and not entered.",
        Stray::Block => "The line was not run: the shell was inside an unfinished command, now cancelled.",
    }))
}

/// For text that would not erase, or that has begun to run.
pub(super) async fn discard_line(wire: &mut impl Wire) -> Result<()> {
    let sent_at = wire.now();
    interrupt(wire, |observer| observer.screen.last_received > sent_at).await?;
    wire.await_silence(SHORT, RECOVERY).await
}

fn mismatch(text: &str, shown: &str) -> Error {
    let (count, end) = (shown.chars().count(), &shown[shown.ceil_char_boundary(shown.len().saturating_sub(60))..]);
    let cause = if shown.contains(char::REPLACEMENT_CHARACTER) && text.is_ascii() {
        "That is garbage, as at a wrong baud rate: serial_control baud with no `baudrate` finds it."
    } else if text.contains('\t') {
        "Tab may complete there."
    } else if text.is_ascii() && shown.is_empty() {
        "The device may hang, or the link may have stalled."
    } else if text.is_ascii() {
        "It may be too long for the device, or hold a key that acts at once, such as `?`."
    } else {
        "Its line editor may take only ASCII, or need another `encoding`."
    };
    Code::EchoMismatch.error(format!(
        "The line was not run: of {} characters the device showed {count}, ending {end:?}. {cause}",
        text.chars().count()
    ))
}

/// As [`attempt_line`]. Another program's line in the echo may begin with just the key that the cable lost or
/// doubled, so a shell gets the line again.
async fn attempt_unmixed_line(wire: &mut impl Wire, text: &str, pace: Pace) -> Result<Option<(usize, EchoFault)>> {
    let (signs_before, was_in_doubt) =
        wire.observer(|observer| (observer.boots.signs_seen, observer.may_have_run_leftover()));
    for _ in 0..MOST_RETYPINGS {
        let outcome = attempt_line(wire, text, pace).await?;
        let is_at_shell = wire.observer(|observer| {
            let is_waiting = matches!(observer.state(), State::Prompt | State::Continuation);
            is_waiting && surely_erases(observer) && observer.boots.signs_seen == signs_before
        });
        if outcome.is_some() || !is_at_shell || !wire.observer(Observer::has_mixed_echo) {
            return Ok(outcome);
        }
        erase(wire, text.chars().count()).await?;
        if !was_in_doubt && wire.observer(Observer::may_have_run_leftover) {
            return Ok(Some((text.len(), EchoFault::Broken(String::new()))));
        }
    }
    attempt_line(wire, text, pace).await
}

/// None if all was echoed; otherwise how much was sent, and what is wrong.
async fn attempt_line(wire: &mut impl Wire, text: &str, pace: Pace) -> Result<Option<(usize, EchoFault)>> {
    let mut sent = 0;
    while sent < text.len() {
        if pace.piece_size <= SMALLER_PIECES[0] && wire.is_person_waiting() {
            return Err(Code::Busy.error("A person began to type, so the command was erased and not run."));
        }
        if sent > 0 && pace.has_run_out(wire) {
            return Ok(Some((sent, EchoFault::Altered(text[..sent].into()))));
        }
        let room = pace.piece_size.min(wire.observer(|observer| observer.room_for_piece(&text[..sent])));
        let piece = &text[sent..text.ceil_char_boundary(sent + room)];
        let (keys, echoed_before) =
            wire.observer(|observer| (observer.encode(&as_keys(observer, piece)), observer.echo_length()));
        let keys = keys?;
        wire.send(&keys, Purpose::Text).await?;
        sent += piece.len();
        let typed = &text[..sent];
        let is_right = |observer: &Observer| {
            observer.shows(typed)
                || observer.has_drawn_since(echoed_before) && observer.has_scrolled_to(typed, piece.len())
        };
        let stall = ECHO_STALL + wire.byte_time() * keys.len() as u32 * 2;
        // An editor may draw the whole line again for each key.
        let most = stall * 4 + wire.byte_time() * (keys.len() * (sent + REPAINT_BYTES)) as u32;
        let mut is_echoed = await_echo(wire, stall, most.min(LONGEST_ECHO).max(stall * 4), &is_right).await?;
        // Help and completion follow the echo of their key.
        if is_echoed && wire.observer(|observer| observer.may_act_at_once(piece)) {
            wire.await_silence(SHORT, ECHO_STALL).await?;
            is_echoed = wire.observer(is_right);
        }
        // The row looks the same after the next key, so the rest of this repaint must not pass for that key's.
        let is_ambiguous = is_echoed && ends_in_run(typed) && !wire.observer(|observer| observer.shows(typed));
        // Nor must an editor's own line break at its margin pass for the echo of Enter.
        let may_go_on = |observer: &Observer| observer.reaches_margin(text) || observer.may_be_passing_end();
        if is_ambiguous || is_echoed && sent == text.len() && wire.observer(may_go_on) {
            wire.await_silence(BRIEF, ECHO_STALL).await?;
            is_echoed = wire.observer(is_right);
        }
        if !is_echoed {
            let fault = wire.observer(|observer| observer.echo_fault(typed, sent > piece.len()));
            return Ok(Some((sent, fault)));
        }
        wire.sleep(pace.pause).await?;
    }
    Ok(None)
}

/// Log messages hold an echo up, so the wait starts again after each, up to `most` in all.
async fn await_echo(
    wire: &mut impl Wire,
    stall: Duration,
    most: Duration,
    is_right: impl Fn(&Observer) -> bool,
) -> Result<bool> {
    let start = wire.now();
    let probe = |observer: &Observer| {
        let is_drawing = observer.echoes() == Some(true) || observer.echo_length() > REPAINT_BYTES;
        let due = if is_drawing { observer.screen.last_received.max(start) } else { start } + stall;
        match is_right(observer) {
            false if observer.now < due => Continue(Some(due)),
            verdict => Break(verdict),
        }
    };
    Ok(wire.until(start + most, probe).await?.unwrap_or(false))
}
