/* Starts a Cortex-M and reports its faults, in one of four STYLEs that handlers have. Asserts are newlib's. */
#include "uart.h"

void app_main(void);

int _write(int file, const char *text, int length) {
    for (int at = 0; at < length; at++) {
        if (text[at] == '\n') put('\r');
        put(text[at]);
    }
    return length;
}

void abort(void) { __builtin_trap(); }

static void print_word(const char *name, unsigned value) {
    print(name);
    for (int shift = 28; shift >= 0; shift -= 4) put("0123456789ABCDEF"[value >> shift & 15]);
}

__attribute__((noinline)) void reported(void) {
    for (;;) __asm__ volatile("wfi");
}

/* The processor has pushed R0 to R3, R12, LR, PC and xPSR, and the FPU's registers if they were in use. */
__attribute__((used)) static void report(unsigned *pushed, unsigned exception_return, unsigned r7) {
    unsigned *before = pushed + (exception_return & 0x10 ? 8 : 26) + (pushed[7] >> 9 & 1);
    unsigned *from = STYLE == 0 ? before : pushed;
    print("*** HardFault ***\r\n");
    print_word("PC = 0x", pushed[6]);
    print_word("  LR = 0x", pushed[5]);
    if (STYLE < 2) print_word("  R7 = 0x", r7);
    if (STYLE < 3) print_word("  SP = 0x", (unsigned)from);
    if (STYLE == 1) print_word("  EXC_RETURN = 0x", exception_return);
    for (int word = 0; word < 256; word++) {
        if (word % 8 == 0) print_word("\r\n", (unsigned)(from + word)), put(':');
        print_word(" ", from[word]);
    }
    print("\r\n");
    reported();
}

__attribute__((naked)) static void hard_fault(void) { __asm__("mrs r0, msp; mov r1, lr; mov r2, r7; bl report"); }

static void (*volatile interrupt)(int);

static void service_call(void) {
    interrupt(1);
    __asm__ volatile("nop");
}

__attribute__((noinline)) void in_interrupt(void (*function)(int)) {
    interrupt = function;
    __asm__ volatile("svc 0\n nop" ::: "memory");
}

void reset(void) {
    UART[BAUDDIV] = 16;
    UART[CTRL] = 3;
#ifdef __ARM_FP
    *(volatile unsigned *)0xE000ED88 |= 15 << 20;
    __asm__ volatile("isb; vmov s0, r0");
#endif
    app_main();
    reported();
}

__attribute__((section(".vectors"), used)) static void (*const vectors[12])(void) = {
    (void (*)(void))0x20010000, reset, hard_fault, hard_fault, [11] = service_call,
};
