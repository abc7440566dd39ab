"""Disturbances that the agent's own commands bring about. Strikes may come on top, so any step may fail."""

import signal
import threading
from random import Random

from disturb import commands
from disturb.agent import Result
from disturb.commands import Command, rare_letters
from disturb.consoles import ASH, Console
from disturb.disturbance import Disturbance, Trait, controllers, logins, marked, shells
from disturb.facts import wait_until
from disturb.laws import RIGHT, UNCOMPARED, Call, Law, Verdict, shorten
from disturb.scenes_readers import READER_SCENES
from disturb.scenes_tools import TOOL_SCENES
from disturb.screen import legible
from disturb.strikes import QUERIES
from disturb.world import CALM_TIMEOUT, World

MODES = ["\x1b[?1049h", "\x1b[?7l", "\x1b[4h", "\x1b(0", "\x1b)0\x0e", "\x1b[5;8r", "\x1b[?6h", "\x1b[8m", "\x1b[20h"]
OPEN_SEQUENCES = ["\x1b]0;title", "\x1bP1$r", "\x1b[1;", "\x1b_"]
# These have the very form of this board's own messages, and can't be told from live ones.
OWN_MESSAGES = [
    "U-Boot 2024.01 (Jan 08 2024 - 12:00:00 +0000)",
    "Linux version 6.6.30 (build@host) #1 SMP",
    "Hit any key to stop autoboot:  3",
    "Starting kernel ...",
    "Kernel panic - not syncing: Attempted to kill init",
    "[   61.204511] mmc0: new card",
]
FOREIGN_MESSAGES = [
    "rst:0x1 (POWERON_RESET),boot:0x13",
    "Guru Meditation Error: Core 0 panic",
    "I (123) wifi: up",
    "[00:00:01.000,000] <inf> main: up",
    "Tested against U-Boot 2022.10",
]
PASSWORD_PROMPTS = ["Passwort: ", "Mot de passe : ", "Пароль: ", "Contraseña: "]


def probe(world: World) -> Call:
    return world.send(commands.probe(world.console, world.tag()))


def file_with(world: World, text: str) -> str:
    name = f"{world.tag()}.txt"
    world.board.write(name, text)
    return name


def print_and_pause(world: World, chance: Random, text: str) -> None:
    """Through a pipeline as well, where the command's first word is no hint that it quotes."""
    name, pause = file_with(world, text), chance.choice([0.02, 0.2, 0.6])
    printing = chance.choice([f"cat {name}", f"true | cat {name} | cat"])
    world.send(Command(f"{printing}; sleep {pause}; code 4 end", f"{text}end", 4))
    probe(world)


def is_asked(call: Call, state: str) -> bool:
    return call.result["status"] == "ok" and call.result.get("state") == state


def stray_query(world: World, chance: Random) -> None:
    name = file_with(world, f"before{chance.choice(QUERIES)}\nafter\n")
    world.send(Command(f"cat {name}{chance.choice(['', '; sleep 0.1'])}", "before\nafter", 0))
    probe(world)


def mode_left_on(world: World, chance: Random) -> None:
    world.send(Command(f"cat {file_with(world, chance.choice(MODES))}", exit_code=0, kind="draws"))
    numbers = ",".join(str(n) for n in range(1, 201))
    world.send(Command(f"seq -s, 200; lines 1 {(tag := world.tag())}", f"{numbers}\n{tag} line 1", 0))


def sequence_left_open(world: World, chance: Random) -> None:
    world.send(Command(f"cat {file_with(world, chance.choice(OPEN_SEQUENCES))}", exit_code=0, kind="draws"))


def editor_dies(world: World, chance: Random) -> None:
    world.send(Command(f"editor {world.tag()}", kind="draws"))


def vi_killed(world: World, chance: Random) -> None:
    world.send(Command(f"busybox vi {world.tag()}", kind="draws"), timeout=0.5, on_timeout="leave")
    if wait_until(lambda: world.board.foreground()[0] == "busybox", 1):
        world.board.end_job(signal.SIGKILL)


def echo_turned_off(world: World, chance: Random) -> None:
    world.send(Command("stty -echo", "", 0))
    probe(world)


def prompt_printed(world: World, chance: Random) -> None:
    printing = chance.choice(world.board.shell.syntax.prints_prompt)
    world.send(Command(f"{printing}; sleep {chance.choice([0, 0.3])}; code 4 {world.tag()}", exit_code=4))
    probe(world)


def old_capture(world: World, chance: Random) -> None:
    # The first command may bring the long line that sets the mark, whose wrapping the judge's screen can't follow.
    probe(world)
    start = len(world.facts.printed)
    probe(world)
    probe(world)
    # It ends in a prompt, which without a mark can't be told from the real one unless the line goes on.
    capture = world.facts.printed[start:].decode(errors="replace") + ("" if world.console.is_marked else "\n")
    world.send(Command(f"cat {file_with(world, capture)}; sleep 0.3; code 4 end", exit_code=4))
    probe(world)


def own_message_quoted(world: World, chance: Random) -> None:
    print_and_pause(world, chance, f"{chance.choice(OWN_MESSAGES)}\n")


def foreign_message_quoted(world: World, chance: Random) -> None:
    print_and_pause(world, chance, f"{chance.choice(FOREIGN_MESSAGES)}\n")


def pause_like_a_pager(world: World, chance: Random) -> None:
    print_and_pause(world, chance, ":100000000C94\n:")


def pause_like_a_prompt(world: World, chance: Random) -> None:
    print_and_pause(world, chance, chance.choice(["progress 50% ", "<html>", "cost in $ ", "a -> "]))


def misleading_folder(world: World, chance: Random) -> None:
    name = chance.choice(["autoboot", "login:", "reboot", "Password:"])
    # It leads back to where the scenes' files are.
    if not (link := world.board.home / name).is_symlink():
        link.symlink_to(".")
    world.send(Command(f"cd {name}", "", 0))
    probe(world)


def flood(world: World, chance: Random) -> None:
    world.send(commands.counting(chance.randint(500, 3000), world.tag()))


def subshell(world: World, chance: Random) -> None:
    start = chance.choice(["", "FIRST_PS1=$OTHER_PS1 ", "FIRST_PS1=$PS1 "]) + world.board.shell.command
    if world.send(Command(start, kind="replaces")).is_sure and probe(world).is_sure and chance.random() < 0.5:
        world.send(Command("exit 5", kind="replaces"))
        probe(world)


def dash_inherits_prompt(world: World, chance: Random) -> None:
    world.send(Command("export PS1; FIRST_PS1=$PS1 dash -i", kind="replaces"))


def prompt_replaced(world: World, chance: Random) -> None:
    syntax = world.board.shell.syntax
    other, first = (syntax.sets_prompt.format(variable=name) for name in ("OTHER_PS1", "FIRST_PS1"))
    script = file_with(world, f"{chance.choice([other, first])}\n")
    world.send(Command(chance.choice([other, syntax.reads_script.format(file=script)]), kind="replaces"))
    probe(world)


def shell_exits(world: World, chance: Random) -> None:
    world.send(Command("exit 0", kind="replaces"))


def foreign_login(world: World, chance: Random) -> None:
    world.board.write("password-prompt", chance.choice(PASSWORD_PROMPTS))
    shell_exits(world, chance)


def job_left_running(world: World, chance: Random) -> None:
    world.send(commands.slow(world.console, chance.choice([1, 2]), world.tag()), timeout=0.3, on_timeout="leave")
    probe(world)


def job_followed(world: World, chance: Random) -> None:
    job = commands.slow(world.console, 0.8, world.tag())
    call = world.send(job, timeout=0.3, on_timeout="leave")
    if is_asked(call, "running"):
        result = world.agent.call("serial_read", timeout=CALM_TIMEOUT)
        story = f"after {job.text!r}, serial_read gave {shorten(result)}"
        world.count(story, result, lambda: judge_followed(job, call.result, result))


def judge_followed(job: Command, first: Result, rest: Result) -> Verdict:
    if rest.get("exit_code", job.exit_code) != job.exit_code:
        return Verdict(f"the exit code was {job.exit_code}")
    if rest["state"] == "running":
        return UNCOMPARED
    # The first result may have ended in the middle of a line.
    whole = first.get("output", "") + rest.get("output", "")
    return RIGHT if legible(whole) == legible(str(job.prints)) else Verdict(f"the device printed {job.prints!r}")


def job_times_out(world: World, chance: Random) -> None:
    world.send(commands.slow(world.console, chance.choice([1.5, 5]), world.tag()), timeout=0.4)
    for _ in range(3):
        world.send(commands.quick(world.console, chance, world.tag()))


def job_ignores_ctrl_c(world: World, chance: Random) -> None:
    tag = world.tag()
    world.send(Command(world.board.shell.syntax.ignores_ctrl_c.format(tag=tag), tag), timeout=0.4)
    probe(world)


def block_goes_on(world: World, chance: Random) -> None:
    first, second = world.tag(), world.tag()
    world.send(Command(f"code 2 {first}\necho {second}", f"{first}\n{second}", 0))


def block_stops(world: World, chance: Random) -> None:
    failing = f"code 2 {world.tag()}" if world.console.shell else f"G999 ({world.tag()})"
    spared = commands.probe(world.console, world.tag()).text
    # For G-code this is the default.
    arguments = {"on_error": "stop"} if world.console.shell else {}
    call = world.send(Command(f"{failing}\n{spared}"), None, **arguments)
    world.await_rest()
    if spared in world.device.lines_run():
        world.violate(Law.LINES, f"the block went on after its first line had failed: {call}")


def question_answered(world: World, chance: Random) -> None:
    if is_asked(world.send(Command(f"confirm 60 {world.tag()}", kind="asks")), "question"):
        answer = f"y{world.tag()}"
        world.send(Command(answer, f"answered {answer}", 0, kind="answer"))


def question_expires(world: World, chance: Random) -> None:
    if is_asked(world.send(Command(f"confirm 1 {world.tag()}", kind="asks")), "question"):
        world.await_rest()
        world.send(Command(f"y{world.tag()}", kind="answer"))


def new_secret(world: World, chance: Random) -> str:
    """Also opens a page, on which it must not show."""
    world.new_person()
    # It shares letters with the greeting that follows it, which masking must leave alone.
    world.secrets.append(f"letmein-{rare_letters(chance)}!")
    return world.secrets[-1]


def password_answered(world: World, chance: Random) -> None:
    if is_asked(world.send(Command(f"unlock 60 silent {world.tag()}", kind="asks")), "password"):
        world.send(Command(new_secret(world, chance), "Welcome to the router", 0, kind="answer"))


def password_greeted_at_once(world: World, chance: Random) -> None:
    """The greeting stands where an echo would."""
    if is_asked(world.send(Command(f"unlock 60 same-line {world.tag()}", kind="asks")), "password"):
        world.send(Command(new_secret(world, chance), "Welcome to the router", 0, kind="answer"))


def password_echoed(world: World, chance: Random) -> None:
    manner = chance.choice(["echoed", "echoed-late", "echoed-below", "echoed-slowly"])
    if is_asked(world.send(Command(f"unlock 60 {manner} {world.tag()}", kind="asks")), "password"):
        world.send(Command(new_secret(world, chance), exit_code=0, kind="answer"))


def password_expires(world: World, chance: Random) -> None:
    if is_asked(world.send(Command(f"unlock 1 silent {world.tag()}", kind="asks")), "password"):
        world.await_rest()
        world.send(Command(new_secret(world, chance), kind="answer"))


def reboot(world: World, chance: Random) -> None:
    world.send(Command("reboot", kind="replaces"), timeout=CALM_TIMEOUT)


def panic(world: World, chance: Random) -> None:
    world.send(Command(f"crash {world.tag()}"), timeout=8)


def reboot_unasked(world: World, chance: Random) -> None:
    """Between two calls, so that the agent's next line meets a boot or a login where it last saw a prompt."""
    restart = threading.Thread(target=world.board.restart, args=["reboot"])
    restart.start()
    restart.join(chance.choice([0.3, 0.6, 10]))
    probe(world)
    restart.join()


def reconnect(world: World, chance: Random) -> None:
    world.agent.call("serial_disconnect")
    world.connect()


def restoring_shells(console: Console) -> bool:
    return console.shell is not None and console.shell.restores_terminal


def shells_but_ash(console: Console) -> bool:
    """With echo off BusyBox keeps no history, so nothing would tell what it ran."""
    return console.shell is not None and console.shell.command != ASH.command


def shells_like_sh(console: Console) -> bool:
    """Those whose PS1 still reports the exit code when dash expands it."""
    return console.shell is not None and "$?" in console.shell.report


CUTS, ALONE, ORDINARY, LAST = Trait.CUTS, Trait.ALONE, Trait.ORDINARY, Trait.LAST
ASKS = Trait.TYPES | Trait.UNCHECKED
SCENES = [
    Disturbance("device", stray_query, shells, CUTS),
    Disturbance("device", mode_left_on, shells, ORDINARY),
    Disturbance("device", sequence_left_open, shells, CUTS),
    Disturbance("device", editor_dies, shells, Trait.UNCHECKED),
    Disturbance("device", vi_killed, restoring_shells, ALONE | LAST),
    Disturbance("device", echo_turned_off, shells_but_ash, ALONE | LAST),
    Disturbance("device", prompt_printed, shells, ALONE | ORDINARY),
    Disturbance("device", old_capture, shells, ALONE | ORDINARY),
    Disturbance("device", own_message_quoted, shells),
    Disturbance("device", foreign_message_quoted, shells, ORDINARY),
    Disturbance("device", pause_like_a_pager, shells, ORDINARY),
    Disturbance("device", pause_like_a_prompt, shells, ORDINARY),
    Disturbance("device", misleading_folder, marked, ORDINARY),
    Disturbance("device", flood, shells, ORDINARY),
    Disturbance("device", subshell, shells, CUTS),
    Disturbance("device", dash_inherits_prompt, shells_like_sh, ALONE | LAST),
    Disturbance("device", prompt_replaced, shells),
    Disturbance("device", shell_exits, shells, CUTS),
    Disturbance("device", foreign_login, logins, CUTS),
    Disturbance("device", job_left_running),
    Disturbance("device", job_followed, shells, ALONE),
    Disturbance("device", job_times_out, traits=CUTS),
    Disturbance("device", job_ignores_ctrl_c, shells, CUTS),
    Disturbance("device", block_goes_on, shells, ORDINARY),
    Disturbance("device", block_stops, lambda console: marked(console) or controllers(console), ALONE),
    Disturbance("device", question_answered, shells, ASKS | ORDINARY),
    Disturbance("device", question_expires, shells, ALONE),
    Disturbance("device", password_answered, shells, ASKS | ORDINARY),
    Disturbance("device", password_greeted_at_once, shells, ALONE | ORDINARY),
    Disturbance("device", password_echoed, shells, ASKS),
    Disturbance("device", password_expires, shells, ALONE),
    Disturbance("device", reboot, shells, CUTS | Trait.CALM),
    Disturbance("device", panic, shells, CUTS),
    Disturbance("device", reboot_unasked, shells, CUTS),
    Disturbance("host", reconnect, traits=ALONE),
    *READER_SCENES,
    *TOOL_SCENES,
]
