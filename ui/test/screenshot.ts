// Takes the README's picture: an agent and a person on real Linux.
import { fileURLToPath } from "node:url";
import { benchTest } from "./bench/bench.ts";

const PICTURE = fileURLToPath(new URL("../../docs/screenshot.png", import.meta.url));

benchTest("the screenshot", async (bench) => {
  const call = await bench.linuxBoard();
  const tab = await bench.openTab();
  await tab.page.emulateMedia({ colorScheme: "dark" });
  await tab.page.setViewportSize({ width: 1200, height: 720 });
  await tab.button("Fit").click();
  await tab.says("#status-size", /^1\d\d×/);
  for (const command of ["clear", "uname -sr", "free -m", "ip link show eth0", "ls --color /"]) {
    await call("serial_send", { command });
  }
  await tab.enter("cat /proc/tty/driver/serial | head -2");
  await tab.shows(/uart:16550A/);
  void call("serial_wait_send", { wait_for: "link is up", send_data: "ip addr" });
  await tab.page.keyboard.type("modprobe virtio_net");
  await tab.shows(/virtio_net/);
  await tab.says("#status-doing", /typing/);
  await tab.page.screenshot({ path: PICTURE });
});
