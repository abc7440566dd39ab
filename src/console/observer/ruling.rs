//! The rules by which a command ends, and the reasons for which a result is doubted.

/// Why the observer believes that the device waits for something: one of [`rule`].
pub type Rule = &'static str;

/// A rule, and the text that it was applied to.
#[derive(Debug, Clone)]
pub struct Ruling {
    pub rule: Rule,
    pub evidence: String,
}

impl std::fmt::Display for Ruling {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let rule = self.rule;
        if self.evidence.is_empty() { f.write_str(rule) } else { write!(f, "{rule}: {:?}", self.evidence) }
    }
}

pub mod rule {
    pub const MARK: &str = "the shell's own mark";
    pub const NEW_SHELLS_MARK: &str = "a new shell's mark, then silence";
    pub const KNOWN_PROMPT: &str = "a known prompt";
    pub const LIKELY_PROMPT: &str = "a likely prompt, then silence";
    pub const DOUBTFUL_PROMPT: &str = "a long silence after text that may be a prompt";
    pub const CREDENTIAL: &str = "a request for a name or a password";
    pub const QUESTION: &str = "a question, then silence";
    pub const CONTINUATION: &str = "a prompt for more of the command";
    pub const PICTURE: &str = "a full-screen picture";
    pub const END_LINE: &str = "the profile's last line of an answer";
    pub const ONLY_ANSWER: &str = "an answer that no other followed";
    pub const NO_REPLY: &str = "the profile's rule that this command gets no answer";
    pub const PAUSE: &str = "a pause, on a device without a prompt";
    pub const PROMPT_BEFORE_MESSAGE: &str = "a prompt that a log message followed";
    pub const KEPT_LINE: &str = "a prompt with the command still on it";
    pub const CRASH: &str = "a crash report";
    pub const RESTART: &str = "a boot";
    pub const EDITOR_WAITS: &str = "a line editor that took keys again";
    pub const SILENCE: &str = "a long silence, with no prompt known";
}

pub mod doubt {
    pub const GUESSED_PROMPT: &str = "`prompt` was taken for a prompt; the command may still be running.";
    pub const NOT_ECHOED: &str = "The command was not echoed, so it may have arrived cut.";
    pub const ECHO_RETURNED: &str = "The device echoes again, and what it shows is not the command that was sent.";
    pub const ECHO_RAN_ON: &str = "More text followed the command's echo, so another line may have run.";
    pub const PART_RAN: &str = "A line break came into the command as it was typed, so its start may have run.";
    pub const LEFTOVER_RAN: &str = "A line break came as the line was being cleared, so text left on it may have run.";
    pub const INTERRUPTED: &str = "The exit code is that of Ctrl+C, which nobody sent, so the line may not have run.";
    pub const PERSON_INTERRUPTED: &str = "A person pressed Ctrl+C, so the command may have run only in part.";
    pub const MIXED_ECHO: &str = "Another program's line landed in the echo, and may hide a key that was changed.";
    pub const PROMPT_WENT_ON: &str =
        "More text followed the prompt that ended the last result, so that may be cut short. The rest is in `unseen`.";
    pub const ANSWER_UNREAD: &str = "The command ended without reading this answer, so the shell has run it.";
    pub const DAMAGED_MARK: &str = "The shell's mark was damaged or missing, so the exit code is not known.";
    pub const UNDECODED: &str = "Bytes that are not text in this encoding show as U+FFFD. Connect with the device's \
                                 `encoding`, or fetch the file with serial_transfer.";
    pub const COVERED_LINES: &str = "Lines that end in a bare CR have covered each other, so `output` lacks them.";
    pub const CUT_ROWS: &str = "A pager has cut rows at the margin. Run it without one, as with `| cat`.";
    pub const ENTER_LOST: &str = "The command's Enter was never echoed, so it may not have run.";
    pub const TWO_PROMPTS: &str = "The prompt came twice, so the first may be in `output`.";
    pub const UPPER_LINES: &str = "The prompt may have several lines, so its first may be at the end of `output`.";
    pub const PAST_LINE_LIMIT: &str =
        "The line was longer than this kind of device takes, so only a part may have run.";
    pub const KEPT_LINE: &str = "The shell refused the line, so it did not run and has no exit code.";
    pub const GUESSED_FAMILY: &str =
        "The device has shown nothing so far, so its profile was guessed from the command. Connect with `device`.";
    pub const NO_PROMPT: &str = "No prompt came, so answers now end at a pause. If the device has a `device` profile, \
                                 such as at, gcode, scpi or arduino, connect with that.";
    pub const NEVER_PAUSED: &str = "The device keeps printing, so `output` may hold lines that are no answer.";
    pub const ONLY_ACKNOWLEDGED: &str = "The device acknowledges a line before it answers, so an answer may follow.";
    pub const MAY_BE_ECHO: &str = "This is the text of an earlier command, so it may be that command's echo.";
    pub const TEST_KEYS: &str = "Keys that tested the device got no echo, and may have become part of this line.";
    pub const SECRET_ECHOED: &str = "The device echoed this, so it may not have been asking for a password.";
    pub const OTHER_CALLER: &str = "Another caller sent input while the command ran.";
    pub const TYPED_AHEAD: &str = "A line was entered while the command ran, so its answer may be in `output` too.";
    pub const EDITED_AHEAD: &str = "Editing keys came while the command ran, so what they showed may be in `output`.";
    pub const DAMAGED_REPLY: &str = "The terminal answered a query, and a damaged echo of that may be in `output`.";
    pub const EARLIER_UNENDED: &str = "The command before this one was not seen to end, so this may be its answer.";
    pub const IN_FULLSCREEN: &str = "This was typed into a full-screen program, not at a prompt.";
    pub const OUT_OF_SIGHT: &str = "The port was away while the command ran, so some of its output may be missing.";
    pub const FORGOTTEN: &str = "The terminal was reset during the command, so its output is only in serial_log.";
    pub const RESTARTED: &str = "The device restarted before the command had ended.";
    pub const SCROLLED_AWAY: &str = "It printed on the alternate screen, where lines that scroll away are lost.";
    pub const OLD_MESSAGES: &str = "Lines in the kernel's format were kept in `output`, because their times are old.";
    pub const MOVED_MESSAGES: &str = "Lines in the log's format were moved to `logs`, but may be the command's own.";
    pub const MESSAGE_IN_LOG: &str = "A kernel message may have been printed into this log output.";
}
