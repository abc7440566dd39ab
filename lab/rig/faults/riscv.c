/* Starts QEMU's RISC-V machine, and reports its traps and asserts in the form that ESP-IDF does on an ESP32-C3. */
#define UART ((volatile unsigned char *)0x10000000)
#define POWER (*(volatile unsigned *)0x100000)
enum { DATA, STATUS = 5, HAS_ROOM = 0x20, POWER_OFF = 0x5555 };

void app_main(void);
/* MEPC, and then x1 to x31. */
unsigned registers[32];

static void print(const char *text) {
    for (; *text; UART[DATA] = *text++)
        while (!(UART[STATUS] & HAS_ROOM)) {}
}

static void print_word(const char *before, unsigned value) {
    print(before);
    for (int shift = 28; shift >= 0; shift -= 4) print((char[]){"0123456789abcdef"[value >> shift & 15], 0});
}

static int is_aborting;

__attribute__((noinline, noreturn)) void panic_abort(void) {
    is_aborting = 1;
    for (;;) __asm__ volatile("unimp");
}

__attribute__((noinline, noreturn)) void esp_system_abort(const char *details) {
    print(details);
    panic_abort();
}

__attribute__((noinline, noreturn)) void __assert_func(const char *expression) {
    print("\r\nassert failed: app.c ");
    esp_system_abort(expression);
}

__attribute__((used)) static void report(void) {
    static const char *const names[] = {
        "MEPC    ", "RA      ", "SP      ", "GP      ", "TP      ", "T0      ", "T1      ", "T2      ",
        "S0/FP   ", "S1      ", "A0      ", "A1      ", "A2      ", "A3      ", "A4      ", "A5      ",
        "A6      ", "A7      ", "S2      ", "S3      ", "S4      ", "S5      ", "S6      ", "S7      ",
        "S8      ", "S9      ", "S10     ", "S11     ", "T3      ", "T4      ", "T5      ", "T6      ",
    };
    if (!is_aborting) print("Guru Meditation Error: Core  0 panic'ed (Load access fault). Exception was unhandled.\r\n");
    print("\r\nCore  0 register dump:");
    for (int index = 0; index < 32; index++) {
        print(index % 4 ? "  " : "\r\n");
        print(names[index]);
        print_word(": 0x", registers[index]);
    }
    print("\r\n\r\nStack memory:");
    for (unsigned *word = (unsigned *)registers[2], count = 0; count < 256; count++, word++) {
        if (count % 8 == 0) print_word("\r\n", (unsigned)word), print(":");
        print_word(" 0x", *word);
    }
    print("\r\n\r\n");
    POWER = POWER_OFF;
}

__asm__(".section .start, \"ax\"\n"
        "la t0, trap; csrw mtvec, t0; li sp, 0x80100000; li ra, 0; j app_main\n"
        ".align 2\n"
        "trap: la tp, registers\n"
        ".irp n,1,2,3,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
        "sw x\\n, 4 * \\n(tp)\n"
        ".endr\n"
        "csrr t0, mepc; sw t0, 0(tp); li sp, 0x80200000; j report\n"
        ".text");
