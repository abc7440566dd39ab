/* The CMSDK UART of QEMU's mps2-an385. */
#define UART ((volatile unsigned *)0x40004000)
enum { DATA, STATE, CTRL, BAUDDIV = 4 };

static inline void put(char byte) {
    while (UART[STATE] & 1) {}
    UART[DATA] = byte;
}

static inline unsigned get(void) {
    while (!(UART[STATE] & 2)) {}
    return UART[DATA] & 0xFF;
}

static inline void print(const char *text) {
    while (*text) put(*text++);
}
