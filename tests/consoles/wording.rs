//! What the words on a line are taken to say.

use uartist::console::wording::*;

fn check(test: impl Fn(&str) -> bool, yes: &[&str], no: &[&str]) {
    yes.iter().for_each(|line| assert!(test(line), "missed {line:?}"));
    no.iter().for_each(|line| assert!(!test(line), "mistook {line:?}"));
}

#[test]
fn login_prompts() {
    check(
        asks_for_name,
        &["board login: ", "Username:", "LOGIN:", "登录：", "主机登录: ", "用户名:", "ログイン: ", "User Name :"],
        &["Last login: ", "上次登录：", "最終ログイン: ", "login: root", "nologin:"],
    );
    check(
        asks_for_password,
        &["Password: ", "PASSWORD:", "[sudo] password for a: ", "口令：", "密码:", "パスワード: ", "Password: **"],
        &["password: x", "Password changed"],
    );
    check(asks_for_password, &["Passwort: ", "Mot de passe : ", "Пароль: "], &["desenhar: "]);
    check(can_be_name, &["root", "", "lab\\bob", "admin+ct", "a@b.c"], &["uname -a", "/bin/true", "a;b"]);
    check(begins_to_ask_for_password, &["Password", "Password for a", "Password: *"], &["Pass", "password: x"]);
    check(asks_to_change_password, &["New password:", "新密码：", "(current) UNIX password: "], &["Password: "]);
}

#[test]
fn damaged_login_prompts() {
    check(
        resembles_login,
        &["board ogin: ", "boardlogin: ", "b lo#in: ", "b loggin: ", "b login ", "b login; ", "lgin: ", "login: ~x"],
        &["Loading plugin: ", "origin: ", "Last login: ", "Starting network: ", "Starting syslogd: ", "begin: "],
    );
}

#[test]
fn questions() {
    check(
        |line| asks_question(line, ""),
        &[
            "Erase? [y/N] ",
            "rm: remove 'a'? ",
            "Proceed with reload? [confirm]",
            "Destination filename [startup-config]? ",
            "Continue? [Y/N]:",
            "(yes/no/[fingerprint])? ",
            "Enter a name: ",
            "Make breakpoint pending on future shared library load? (y or [n]) ",
            "Quit anyway? ([y] or n) ",
            "Really scrub this NAND flash? <y/N>",
            "Full Name []: ",
            "Folder [/srv/www]: ",
            "First sector (2048-999, default 2048): ",
        ],
        &[
            "Updating, please wait: ",
            "Step [1/3]: ",
            "sshd[12]: ",
            "Loading: ",
            "Hit any key to stop autoboot:  2 ",
            "???",
            "a # ",
        ],
    );
}

#[test]
fn pagers() {
    check(
        |line| pager_key(line).is_some(),
        &[
            "  ---- More ----",
            " --More-- ",
            "--More--(12%)",
            "---(more 45%)---",
            "-- [Q quit|D dump|down]",
            "-- MORE --, next page: Space, next line: Enter, quit: Control-C",
            "<--- More --->",
            "--Type <RET> for more, q to quit, c to continue without paging--",
            "lines 1-23",
        ],
        &["more", "-- moreover", "Press any key to continue"],
    );
}

#[test]
fn prompt_shapes() {
    check(
        is_prompt_shaped,
        &["~ # ", "=> ", "R#", "<R>", "[R-view]", "[a@R] > ", "msh />", "host% ", "u@h ~ % "],
        &["Loading: ####", "crc ==> ", "45%", "45 %", "[  OK  ]", "done."],
    );
}
