/* Firmware that reads a sensor at the address SENSOR, and faults if nothing is there. */
#include "uart.h"

static inline unsigned read_register(unsigned address) {
    return *(volatile unsigned *)address;
}

__attribute__((noinline)) unsigned read_sensor(void) {
    return read_register(SENSOR) * 3;
}

__attribute__((section(".start"))) void app_main(void) {
    print("sensor firmware\r\n");
    print(read_sensor() == 1 ? "ODD\r\n" : "READY\r\n");
}
