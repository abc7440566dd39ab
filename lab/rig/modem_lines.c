/* Preloaded into a program, this gives its pseudo-terminal the lines of a loopback plug (RTS to CTS,
 * DTR to DSR and CD), and appends each change to the file named by LINES_LOG. */

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BREAK (1 << 30)

static int outputs = TIOCM_DTR | TIOCM_RTS;

static void note(int next, int line, const char *name) {
    if ((outputs ^ next) & line) {
        int log = open(getenv("LINES_LOG"), O_WRONLY | O_APPEND);
        dprintf(log, "%s %s\n", name, next & line ? "on" : "off");
        close(log);
    }
}

static int set(int next) {
    note(next, TIOCM_DTR, "DTR");
    note(next, TIOCM_RTS, "RTS");
    note(next, BREAK, "BREAK");
    outputs = next & (TIOCM_DTR | TIOCM_RTS | BREAK);
    return 0;
}

int ioctl(int descriptor, unsigned long request, ...) {
    va_list arguments;
    va_start(arguments, request);
    int *bits = va_arg(arguments, int *);
    va_end(arguments);
    switch (request) {
    case TIOCMGET:
        *bits = (outputs & TIOCM_RTS ? TIOCM_RTS | TIOCM_CTS : 0) |
                (outputs & TIOCM_DTR ? TIOCM_DTR | TIOCM_DSR | TIOCM_CD : 0);
        return 0;
    case TIOCMSET:
        return set(*bits | (outputs & BREAK));
    case TIOCMBIS:
        return set(outputs | *bits);
    case TIOCMBIC:
        return set(outputs & ~*bits);
    case TIOCSBRK:
        return set(outputs | BREAK);
    case TIOCCBRK:
        return set(outputs & ~BREAK);
    case TCSBRK:
        /* With an argument other than 0, it only waits for the output. */
        if ((int)(long)bits == 0) {
            set(outputs | BREAK);
            set(outputs & ~BREAK);
        }
        return syscall(SYS_ioctl, descriptor, request, bits);
    default:
        return syscall(SYS_ioctl, descriptor, request, bits);
    }
}
