/* A loader for QEMU's mps2-an385. It takes an image over the UART, runs it, and reports its faults. */
#include "uart.h"

#define APP ((volatile unsigned char *)0x10000)
#define CFSR (*(volatile unsigned *)0xE000ED28)

static void print_register(const char *name, unsigned value) {
    print(name);
    for (int shift = 28; shift >= 0; shift -= 4) put("0123456789abcdef"[value >> shift & 15]);
}

static void serve(void) {
    for (;;) {
        while (get() != 'F') {}
        unsigned length = get();
        length |= get() << 8;
        for (unsigned at = 0; at < length; at++) APP[at] = get();
        put('K');
        __asm__ volatile("dsb; isb");
        ((void (*)(void))((unsigned)APP | 1))();
    }
}

/* The processor has pushed R0 to R3, R12, LR, PC and xPSR. */
__attribute__((used)) static void report(unsigned *frame) {
    print("*** HardFault ***\r\n");
    print_register("PC = 0x", frame[6]);
    print_register("  LR = 0x", frame[5]);
    print_register("  CFSR = 0x", CFSR);
    print("\r\n");
    frame[6] = (unsigned)serve & ~1u;
    frame[7] = 1u << 24;
}

__attribute__((naked)) static void hard_fault(void) { __asm__("mrs r0, msp; b report"); }

void reset(void) {
    UART[BAUDDIV] = 16;
    UART[CTRL] = 3;
    /* QEMU looks for input that is waiting only when this register is read. */
    if (!(UART[STATE] & 2)) (void)UART[DATA];
    serve();
}

__attribute__((section(".start"), used)) static void (*const vectors[])(void) = {
    (void (*)(void))0x20010000, reset, hard_fault, hard_fault,
};
