/* A FreeRTOS program on newlib, with a heartbeat and a command line. With BROKEN it misuses a queue as it starts. */
#include <stdio.h>
#include <string.h>

#include "FreeRTOS.h"
#include "queue.h"
#include "task.h"
#include "uart.h"

extern char __bss_start__, __bss_end__;
void vPortSVCHandler(void), xPortPendSVHandler(void), xPortSysTickHandler(void);

int _write(int file, const char *text, int length) {
    for (int at = 0; at < length; at++) {
        if (text[at] == '\n') put('\r');
        put(text[at]);
    }
    return length;
}

void vApplicationIdleHook(void) { __asm__("wfi"); }

/* It beats until the first key comes. */
static char next_key(void) {
    static int has_had_key;
    for (int ticks = 0; !(UART[STATE] & 2); ticks++) {
        if (!has_had_key && HEARTBEAT && ticks % 10 == 0) printf("READY %d\n", ticks / 10);
        vTaskDelay(1);
    }
    has_had_key = 1;
    return UART[DATA];
}

static void serve(void *unused) {
#ifdef BROKEN
    xQueueReceive(NULL, NULL, 0);
#endif
    puts("up and READY");
    for (char line[80];;) {
        printf(HEARTBEAT ? "" : "pump> ");
        int length = 0;
        for (char key; (key = next_key()) != '\r' && length < 79;) put(line[length++] = key);
        printf("\ngot %.*s\n", length, line);
    }
}

void reset(void) {
    memset(&__bss_start__, 0, &__bss_end__ - &__bss_start__);
    UART[BAUDDIV] = 16;
    UART[CTRL] = 3;
    /* QEMU looks for input that is waiting only when this register is read. */
    if (!(UART[STATE] & 2)) (void)UART[DATA];
    setvbuf(stdout, NULL, _IONBF, 0);
    printf("pump version %c\n", 'a' + VERSION % 26);
    xTaskCreate(serve, "serve", 1024, NULL, 1, NULL);
    vTaskStartScheduler();
}

__attribute__((section(".vectors"), used)) static void (*const vectors[16])(void) = {
    (void (*)(void))0x20010000, reset, [11] = vPortSVCHandler, [14] = xPortPendSVHandler, xPortSysTickHandler,
};
