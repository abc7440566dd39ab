/* An Arduino Uno on a pseudo-terminal: simavr's ATmega328P in real time, which each opening of the port resets.
 * board BOOTLOADER.bin LINK */

#define _GNU_SOURCE
#include <fcntl.h>
#include <pty.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <time.h>
#include <unistd.h>

enum { BOOTLOADER = 0x7c00, MCUSR = 0x54, EXTERNAL_RESET = 2, HERTZ = 16000000, MILLISECOND = HERTZ / 1000 };

static int cable, is_open, has_room = 1;

static void send_byte(avr_irq_t *irq, uint32_t byte, void *unused) {
    if (is_open) write(cable, &(char){byte}, 1);
}

static void set_room(avr_irq_t *irq, uint32_t value, void *room) { has_room = room != NULL; }

static avr_cycle_count_t cycles_by_the_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * (avr_cycle_count_t)HERTZ + now.tv_nsec / 1000 * (HERTZ / 1000000);
}

static void follow_openings(int openings, avr_t *avr) {
    struct inotify_event event;
    while (read(openings, &event, sizeof event) > 0) {
        is_open = event.mask & IN_OPEN;
        if (is_open) {
            avr_reset(avr);
            avr->data[MCUSR] = EXTERNAL_RESET;
            has_room = 1;
        }
    }
}

int main(int count, char **arguments) {
    avr_t *avr = avr_make_mcu_by_name("atmega328p");
    avr_init(avr);
    fread(avr->flash + BOOTLOADER, 1, 1024, fopen(arguments[1], "rb"));
    avr->frequency = HERTZ;
    avr->pc = avr->reset_pc = BOOTLOADER;
    avr->codeend = avr->flashend;
    avr->log = 0;
    avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &(uint32_t){0});
    avr_irq_t *uart = avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), 0);
    avr_irq_register_notify(uart + UART_IRQ_OUTPUT, send_byte, NULL);
    avr_irq_register_notify(uart + UART_IRQ_OUT_XON, set_room, avr);
    avr_irq_register_notify(uart + UART_IRQ_OUT_XOFF, set_room, NULL);

    int port, openings = inotify_init1(IN_NONBLOCK);
    struct termios raw = {0};
    cfmakeraw(&raw);
    openpty(&cable, &port, NULL, &raw, NULL);
    fcntl(cable, F_SETFL, O_NONBLOCK);
    inotify_add_watch(openings, ttyname(port), IN_OPEN | IN_CLOSE);
    symlink(ttyname(port), arguments[2]);

    for (avr_cycle_count_t last = cycles_by_the_clock();; usleep(1000)) {
        follow_openings(openings, avr);
        for (unsigned char byte; has_room && read(cable, &byte, 1) == 1;) avr_raise_irq(uart + UART_IRQ_INPUT, byte);
        /* Its timers keep real time however busy the host is, and it runs only as many instructions as fit. */
        avr_cycle_count_t now = cycles_by_the_clock(), due = now - last, start = avr->cycle;
        last = now;
        for (int step = 0; step < MILLISECOND / 4 && avr->cycle - start < due; step++) avr_run(avr);
        if (avr->cycle - start < due) avr->cycle = start + due;
    }
}
