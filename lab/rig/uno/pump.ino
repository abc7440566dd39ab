// Answers each line. With WATCHDOG it never gets that far, and restarts for ever.
#include <avr/wdt.h>

void setup() {
  Serial.begin(57600);
  Serial.println("pump " VERSION);
#ifdef WATCHDOG
  wdt_enable(WDTO_250MS);
  for (;;) {}
#endif
  Serial.println("READY");
}

void loop() {
  if (Serial.available()) Serial.println("got " + Serial.readStringUntil('\n'));
}
