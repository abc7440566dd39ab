//! What the words in a command suggest. A hint alone decides nothing: it says how much evidence
//! from the device is enough.

use crate::base::pattern::fixed;

#[derive(Debug, Clone, Copy, Default)]
pub struct Hints {
    /// It starts or leaves a shell, or sets the prompt.
    pub changes_shell: bool,
    /// It gives the same program a new prompt, and may well quote that.
    pub sets_prompt: bool,
    /// It ends the shell, so that a login may follow.
    pub logs_out: bool,
    /// It runs a script in the shell itself.
    pub sources: bool,
    /// As `changes_shell`, or it starts another interpreter, so that any prompt may follow.
    pub changes_program: bool,
    /// It is likely to leave the same interpreter with another prompt.
    pub changes_prompt: bool,
    /// It reaches another machine, whose shell is none of ours to set up.
    pub dials_out: bool,
    pub restarts: bool,
    /// It asks a Unix system to restart, which goes on after the command has returned.
    pub reboots: bool,
    /// It prints a stored log, so lines in the kernel's format are its output.
    pub reads_a_log: bool,
    /// It prints stored text, in which a banner is no sign of a boot.
    pub quotes_text: bool,
    /// That text is a file's, and so may be anything at all.
    pub prints_file: bool,
}

pub fn orders_reboot(command: &str) -> bool {
    fixed!(r"(?:^|[;&|] *|sudo +|systemctl +)(?:reboot|shutdown +-r)(?: |$)").is_match(command)
}

pub fn changes_program(command: &str) -> bool {
    Hints::default().and(command).changes_program
}

impl Hints {
    /// These and the hints of `command`, which answers or continues the command that gave these.
    pub fn and(self, command: &str) -> Self {
        let changes_shell = fixed!(
            r"(?-u)(?:^|[;&|] *|\b(?:sudo|exec|busybox|env) +|=(?:[!-~]*|'[ -&(-~]*'|\x22[ !#-~]*\x22) +)(?:[a-z/]*/)?",
            r"(?:su|login|chroot|exit|logout|source|\.|(?:ba|z|da|a|m?k|fi)?sh(?: +-[-a-z]+)* *$)(?: |$|\()",
            r"|\b(?:PS1|PROMPT)=|\bsudo +-[is]\b|\b(?:docker|podman|kubectl|lxc) +(?:exec|run|attach)\b",
        );
        let starts_program = fixed!(
            r"(?-u)(?:^|[;&|(] *|\b(?:sudo|exec|busybox|env) +)(?:[a-z/]*/)?",
            r"(?:ssh|telnet|quit|cli|vtysh|lua|node|(?:micro)?python[0-9.]* *$)(?: |$|\()",
        );
        let changes_prompt = fixed!(
            r"(?i-u)(?:^|[;&|] *)(?:cd|pushd|popd|en(?:able)?|disable|conf[a-z]*|sys[a-z-]*|end|return|edit|top|up",
            r"|hostname|int[a-z]*|select)(?: |$)"
        );
        let dials_out = fixed!(r"(?-u)\b(?:telnet|ssh|dbclient|nc|socat|cu|screen|(?:pico|mini|micro)com)\b");
        let restarts = fixed!(
            r"(?i-u)(?:^|[;&|] *|sudo +)(?:reboot|reset|restart|reload|shutdown|boot[a-z]{0,3}|run +[a-z_]*boot[a-z_]*",
            r"|kernel +reboot|(?:systemctl|request system|/system) +reboot|machine\.reset\(\))(?: |$)"
        );
        let reads_a_log = fixed!(
            r"(?-u)\b(?:dmesg|logread|journalctl|syslog|pstore)\b|/proc/kmsg|/var/log\b|\.log\b|(?:cat|<) */dev/kmsg"
        );
        let quotes_text = fixed!(r"(?i-u)(?:^|[;&|(]) *(?:ver|version|printenv|sho?w?|dis(?:play)?|help|cat)(?: |$)");
        let prints_file = fixed!(
            r"(?i-u)(?:^|[;&|(]|\b(?:sudo|busybox|fs|do|then) ) *(?:z?cat|head|tail|[ez]?grep|strings|sed|awk|more|less|man|type|diff) +",
            // Not a heredoc, and not `cat >file`.
            r"(?:[!-;=?-~]|<[ -;=-~]|(?u:[^\x00-\x7f]))",
            r"|\b(?:open|help|read_?(?:file|text)[a-z]*|io\.lines)\(|[.:]read(?:lines?)?\(|__doc__",
        )
        .is_match(command);
        let sets_prompt =
            fixed!(r"(?i-u)(?:ps1|prompt) *=|\b(?:set|unset|function) +[0-9a-z_]*prompt|^ *\.?prompt |setprompt\(")
                .is_match(command);
        let (changes_shell, reads_a_log) = (changes_shell.is_match(command), reads_a_log.is_match(command));
        Self {
            changes_shell: self.changes_shell || changes_shell,
            sets_prompt: self.sets_prompt || sets_prompt,
            logs_out: self.logs_out || fixed!(r"^ *(?:exit|logout)(?: +[0-9]+)? *$").is_match(command),
            sources: self.sources || fixed!(r"(?:^|[;&|(] *)(?:source|\.) ").is_match(command),
            changes_program: self.changes_program || changes_shell || sets_prompt || starts_program.is_match(command),
            changes_prompt: self.changes_prompt || changes_prompt.is_match(command),
            dials_out: self.dials_out || dials_out.is_match(command),
            restarts: self.restarts || restarts.is_match(command),
            reboots: self.reboots || orders_reboot(command),
            reads_a_log: self.reads_a_log || reads_a_log,
            quotes_text: self.quotes_text || reads_a_log || prints_file || quotes_text.is_match(command),
            prints_file: self.prints_file || prints_file,
        }
    }
}
