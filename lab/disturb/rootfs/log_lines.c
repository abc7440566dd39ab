// Preloaded into dash, which keeps no history, to append the lines that its parser reads to $HISTFILE.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t read(int descriptor, void *buffer, size_t size) {
    ssize_t count = syscall(SYS_read, descriptor, buffer, size);
    // The `read` builtin takes one byte at a time, and the parser more.
    if (descriptor == 0 && size > 1 && count > 0 && strcmp(program_invocation_short_name, "dash") == 0) {
        int log = open(getenv("HISTFILE"), O_WRONLY | O_APPEND);
        if (write(log, buffer, count) != count) {
            abort();
        }
        close(log);
    }
    return count;
}
