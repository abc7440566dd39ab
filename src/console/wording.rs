//! What the words on the cursor's line say, whatever the device.

use crate::base::pattern::{fixed, sieved};

pub fn asks_for_name(line: &str) -> bool {
    sieved!(
        r"(?:(?i-u:(?:^|[ .])(?:login(?: as)?|user ?name|user|anmeldung|benutzername|identifiant|usuario))",
        r"|[Лл]огин|[Ии]мя пользователя|登录名?|登入|用户名?|ログイン名?|ユーザー?名|로그인) ?[:：] *$",
    )
    .is_match(line)
        && !tells_of_last_login(line)
}

/// A getty's prompt, with a few keys or noise behind it.
fn has_noise_after_login(line: &str) -> bool {
    sieved!(r"^(?:[-.()0-9A-Za-z_]+ )?login: +[^ ]{1,16} *$").is_match(line) && !tells_of_last_login(line)
}

/// A getty's prompt on which another program's line has landed: `board login: [  OK  ] Started …`.
pub fn is_covered_login(line: &str) -> bool {
    fixed!(r"^[-.()0-9A-Za-z_]+ login: +(?:\[|[^ ].{16})").is_match(line) && !tells_of_last_login(line)
}

/// One with noise behind it, or of which the cable has lost, added or changed a character.
pub fn resembles_login(line: &str) -> bool {
    if has_noise_after_login(line) {
        return true;
    }
    if line.len() > 80 {
        return false;
    }
    let padded = format!(" {}", line.trim_end());
    let is_near = |(at, _): (usize, char)| strsim::levenshtein(&padded[at..], " login:") <= 1;
    padded.char_indices().rev().take(9).any(is_near) && !tells_of_last_login(line)
}

pub fn tells_of_last_login(line: &str) -> bool {
    fixed!(r"(?i-u:last (?:failed |successful )?login|letzte)|上次|上一次|最后|最近|最終|最後|前回").is_match(line)
}

/// Whether a login would take this for a user's name. A command with an argument or a path is none.
pub fn can_be_name(text: &str) -> bool {
    let name = text.trim();
    name.len() <= 64 && !name.contains(|c: char| c.is_whitespace() || "/;|&<>()'\"`*?=".contains(c))
}

/// Such as `y` or `yes`. Many programs act on its first key, and it is too short to be a secret.
pub fn is_short_answer(text: &str) -> bool {
    text.len() <= 3
}

/// No shell's prompt does.
pub fn ends_in_colon(line: &str) -> bool {
    line.trim_end().ends_with([':', '：'])
}

/// What follows each word for a password in `line`.
fn after_password_words(line: &str) -> impl Iterator<Item = &str> {
    let words = sieved!(
        r"(?i-u:pass ?(?:word|phrase|code)|passwort|kennwort|mot de passe|wachtwoord|passord|adgangskode|salasana",
        r"|\b(?:senha|heslo|parola)\b)|[Cc]ontraseña|[Ll]ösenord|[Hh]asło|[Jj]elszó|[Şş]ifre|[Пп]ароль",
        r"|口令|密码|密碼|パスワード|암호|비밀번호",
    );
    words.find_iter(line).map(|word| &line[word.end()..])
}

/// Also while asterisks are appearing after it.
pub fn asks_for_password(line: &str) -> bool {
    after_password_words(line).any(|rest| fixed!(r"^[^:：]{0,80}[:：][ *]*$").is_match(rest))
        // The second line of sulogin's request.
        || line.starts_with("(or press Control-D to continue):")
}

/// A request that says nothing more than `Password:`, as a login's does.
pub fn asks_only_for_password(line: &str) -> bool {
    asks_for_password(line) && line.trim_end_matches([' ', ':', '：']).split_whitespace().count() == 1
}

/// As [`asks_for_password`], though the colon may not have come yet.
pub fn begins_to_ask_for_password(line: &str) -> bool {
    after_password_words(line).any(|rest| fixed!(r"^[^:：]{0,80}(?:[:：][ *]*)?$").is_match(rest))
}

/// A request to choose a password, which must never be answered with the stored one.
pub fn asks_to_change_password(line: &str) -> bool {
    fixed!(
        r"(?i-u:\b(?:new|old|current|retype|re-enter|repeat|confirm|create|set|choose|neues|aktuelles|nouveau|actuel|nueva|actual)\b)",
        r"|[Нн]овый|[Тт]екущий|新|旧|当前|再|確認|确认|現在|새",
    )
    .is_match(line)
}

pub fn asks_question(line: &str, command: &str) -> bool {
    let is_question = sieved!(
        r"(?i-u:[\[(<] ?\[?(?:y(?:es)?|no?)\]?(?: ?[/|,] ?| or )\[?(?:y(?:es)?|no?)\b[ -~]{0,40}$|\[confirm\] ?$",
        r"|\b(?:enter|input|type|choose|select|choice|confirm|default)\b[ -~]{0,80}: ?$",
        r"|[a-z)] \[(?:[ -.0-\\^-~]*|[ -\\^-~]*[a-z][ -\\^-~]*)\]: $|\bpress (?:any key|'[a-z]'|<?(?:enter|return|space))[ -~]{0,80}$)",
        r"|[^ ?？] ?[?？] ?(?:[\[(][^\])]{0,60}[\])][ :?]{0,3})?$|请(?:输入|选择).{0,40}[:：] ?$",
    );
    is_question.is_match(line)
        || !line.trim().is_empty()
            && fixed!(r#"(?-u:(?:^|[ ;&|('"])read )"#).is_match(command)
            && (line.ends_with(": ") || is_given_to_read(line, command))
}

/// A console's own words for a key that only brings up its login or its prompt.
pub fn invites_key(line: &str) -> bool {
    fixed!(
        r"(?i-u)^ *(?:please )?press (?:enter\.|(?:enter|return) to (?:activate this console|get started)[.!]?",
        r"|any key to enter the REPL\.[ -~]*) *$",
    )
    .is_match(line)
}

fn is_given_to_read(line: &str, command: &str) -> bool {
    command.match_indices(line).any(|(at, _)| fixed!(r#"\bread( -\w+)* -\w*p ?["']$"#).is_match(&command[..at]))
}

pub fn is_continuation(line: &str) -> bool {
    fixed!(
        r"^(?:>{1,2} |(?:foreach|while|if)?\? |\.\.\. +| +-> | +\.\.\.> |(?:(?:[bd]?quote|heredocd?|for|foreach|while|until|if|then|else|elif|case",
        r"|pipe|cmdsubst|cmdand|cmdor|function|subsh|cursh|braceparam) ?)+> )$",
    )
    .is_match(line)
}

/// The key that a pager waiting with this line wants.
pub fn pager_key(line: &str) -> Option<u8> {
    let waits = fixed!(
        r"(?i-u)^ *(?:<?-{2,} ?\(?more\b[ -~]{0,90}|-- \[Q quit[ -~]*|more: <space>[ -~]*|:",
        r"|lines [0-9]+-[0-9]+(?:/[0-9]+)?(?: [0-9]+%)? *) *$",
    );
    if fixed!(r"^(?:lines [-0-9/]+ )?\(END\) *$").is_match(line) {
        Some(b'q')
    } else if fixed!(r"^-{2,3}Type <(?:RET|return)> (?:for more|to continue)[ -~]*--$").is_match(line) {
        Some(b'\r')
    } else {
        (waits.is_match(line) || fixed!(r"^ *-{2,} ?(?:更多|続く) ?-{2,} *$").is_match(line)).then_some(b' ')
    }
}

/// As [`pager_key`], for words that a question might have too.
pub fn wordy_pager_key(line: &str) -> Option<u8> {
    if line == "Press ENTER to continue or 'Q' break:" {
        return Some(b'\r');
    }
    let waits = fixed!(
        r"(?i-u)^ *press (?:any key|<?space>?(?: ?bar)?) (?:(?:to continue|to see)[ -~]*(?:quit|more)|for (?:more|(?:the )?next page))"
    );
    waits.is_match(line).then_some(b' ')
}

/// Where a pager's words begin that stand behind the first part of a line.
pub fn pager_within(line: &str) -> Option<usize> {
    fixed!(r"(?i-u) {0,2}<?-{2,} ?more ?-{2,}>? *$").find(line).map(|found| found.start())
}

/// Ends as most prompts do, and not as a progress bar or an arrow does.
pub fn is_prompt_shaped(line: &str) -> bool {
    line.len() <= 160
        && sieved!(
            r"[#$>❯»] ?$|[^0-9 ]% ?$|[^0-9] % ?$|^% $",
            r"|^(?:[A-Z]{3}_[A-Z])?\[[~*]?[0-9]*[-_]?[A-Za-z][-A-Za-z0-9_./:]*\]$|^\([A-Za-z][-\w]*\) $"
        )
        .is_match(line)
        && !fixed!(r"(?:##|==>|-->) ?$").is_match(line)
}

/// Ends as a Unix shell's prompt does.
pub fn is_shell_shaped(prompt: &str) -> bool {
    ["# ", "$ ", "% ", "❯ "].iter().any(|ending| prompt.ends_with(ending))
}

/// Is only a sign, or names a folder or a shell, as no router's prompt does.
pub fn is_unix_prompt(prompt: &str) -> bool {
    fixed!(r"(?:^|[~/][^ ]* ?|\] ?|sh-[0-9.]+|@[^ ]+:[^ ]+)[#$%❯] $").is_match(prompt)
}

/// The prompt of a well-known program that has no profile.
pub fn is_famous_prompt(line: &str) -> bool {
    sieved!(r"^(?:\(Pdb\) |sqlite> |(?:ba|z|da)?sh-[0-9.]+[#$] )$").is_match(line)
}
