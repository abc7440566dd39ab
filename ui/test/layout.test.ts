import assert from "node:assert/strict";
import { mkdir, symlink } from "node:fs/promises";
import { join } from "node:path";
import { benchTest } from "./bench/bench.ts";
import { numbered, printed } from "./bench/device.ts";
import { eventually } from "./bench/eventually.ts";
import type { Tab } from "./bench/tab.ts";

async function box(
  tab: Tab,
  selector: string,
): Promise<{ x: number; y: number; width: number; height: number }> {
  return (await tab.page.locator(selector).boundingBox()) ?? assert.fail(`${selector} does not show`);
}

async function fillsItsPlace(tab: Tab): Promise<void> {
  await eventually(async () => {
    const spare = (await box(tab, "#stage")).height - (await box(tab, ".xterm-screen")).height;
    assert.ok(spare > 0 && spare < 48, `${spare} px are spare`);
  });
}

async function drag(tab: Tab, selector: string, right: number, down: number): Promise<void> {
  const { x, y, width, height } = await box(tab, selector);
  await tab.page.mouse.move(x + width / 2, y + height / 2);
  await tab.page.mouse.down();
  await tab.page.mouse.move(x + width / 2 + right, y + height / 2 + down);
  await tab.page.mouse.up();
}

benchTest(
  "the terminal fills its place as splitters and panels move, and that sends nothing",
  async (bench) => {
    const { device, tab } = await bench.silentDevice();
    const sizes = async () => [(await box(tab, "#stage")).height, (await box(tab, "#activity")).width];
    await fillsItsPlace(tab);
    const [height = 0, width = 0] = await sizes();
    await drag(tab, "#stage-share", 0, 100);
    await drag(tab, "#activity-share", -100, 0);
    await fillsItsPlace(tab);
    const dragged = await sizes();
    assert.deepEqual(
      [(dragged[0] ?? 0) - height, (dragged[1] ?? 0) - width].map((by) => Math.round(by / 10)),
      [10, 10],
    );
    await tab.page.reload();
    await eventually(async () => assert.deepEqual(await sizes(), dragged));

    await tab.button("Panels").click();
    await fillsItsPlace(tab);
    await tab.page.keyboard.type("x");
    await device.hasReceived("x");
  },
);

benchTest(
  "an agent's login keeps the person's size and scrollback, and leaves no set-up in sight",
  async (bench) => {
    const { device, tab } = await bench.shell();
    await tab.enter("echo first of all; seq 3000");
    await tab.shows(/3000\nboard\$/);
    await tab.button("Fit").click();
    await tab.says("#status-size", /^1\d\d×/);
    const { cols } = await tab.size();
    const call = await bench.uartist.mcpAgent();
    await call("serial_connect", { port: device.path, device: "shell" });
    const { output } = await call("serial_send", { command: "stty size" });
    await tab.says("#status-size", new RegExp(`^${cols}×${output?.split(" ")[0]}$`));
    assert.match(output ?? "", new RegExp(` ${cols}$`));
    await tab.shows(/3000\n(board\$\n)*board\$ stty size\n/);
    await tab.page.keyboard.press("Control+Shift+F");
    await tab.page.keyboard.insertText("first of all");
    await tab.shows(/^first of all$/m);
  },
);

benchTest(
  "after a reboot or a restart of uartist, the page says that the sizes may differ",
  async (bench) => {
    const { device, tab } = await bench.shell();
    const call = await bench.uartist.mcpAgent();
    await call("serial_connect", { port: device.path, device: "shell" });
    await tab.says("#status-size", /^200×/);
    assert.ok(await tab.page.locator("#banner").isHidden());
    async function warnsUntilSet(): Promise<void> {
      await tab.says("#banner", /another terminal size/);
      await tab.button("Set the size").click();
      await tab.page.locator("#banner").waitFor({ state: "hidden" });
      const { output } = await bench.uartist.agent("send", { command: "stty size" });
      assert.match(output ?? "", new RegExp(`^\\d+ ${(await tab.size()).cols}$`));
    }

    device.say("\r\n\r\nboard login: ");
    await tab.says("#status", /Login prompt/);
    await tab.enter("true");
    await warnsUntilSet();

    const { cols } = await tab.size();
    await bench.uartist.stop();
    await bench.uartist.start("--port", device.path);
    device.say("\r\nback again\r\n");
    await tab.shows(/back again/);
    await tab.says("#status-size", new RegExp(`^${cols}×`));
    await tab.enter("");
    await warnsUntilSet();
  },
);

benchTest("nothing overflows at 390, 1366 or 1920 px, and a phone's log can be read", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  const { page } = tab;
  device.say(printed(numbered(1, 50)));
  await tab.askFor("Everything");
  const reply = bench.uartist.agent("raw", { data: "x".repeat(300) });
  await tab.says("#approval-text", /xxx/);
  for (const [width, height] of [
    [1920, 1080],
    [1366, 650],
    [390, 844],
  ] as const) {
    await page.setViewportSize({ width, height });
    await fillsItsPlace(tab);
    const overflowing = await page
      .locator("body, header, #toolbar, .panel-head, #status, #approval, #log")
      .evaluateAll((parts) =>
        parts.filter((part) => part.scrollWidth > part.clientWidth).map((part) => part.id || part.tagName),
      );
    assert.deepEqual(overflowing, [], `at ${width} px`);
  }
  await tab.button("Deny").click();
  await reply;
  assert.ok((await box(tab, "#log .line:last-child span")).width > 250);
  await tab.button("Activity").click();
  assert.equal((await box(tab, "#timeline")).width, 390);
  await tab.button("More actions").click();
  assert.ok(await tab.button("Upload…").isVisible());
});

benchTest("tabs have labels of their own, and a link shows its port's tab, in sight", async (bench) => {
  await bench.uartist.start();
  const call = await bench.uartist.mcpAgent();
  const names = ["left", "middle", "right"];
  for (const name of names) {
    const device = await bench.plug();
    await mkdir(join(bench.folder, name));
    await symlink(device.path, join(bench.folder, name, "console"));
    await call("serial_connect", {
      port: join(bench.folder, name, "console"),
      web_port: bench.uartist.webPort,
    });
  }
  const tab = await bench.openTab({
    url: await bench.uartist.link("--port", join(bench.folder, "right/console")),
  });
  await tab.says(".tab bdi", /^left\/console\nmiddle\/console\nright\/console$/);
  await tab.says("[aria-current=true]", /^right/);
  await tab.page.setViewportSize({ width: 390, height: 844 });
  await eventually(async () => {
    const [strip, shown] = [await box(tab, "#tabs"), await box(tab, "[aria-current=true]")];
    assert.ok(shown.x >= strip.x && shown.x + shown.width <= strip.x + strip.width);
  });
});

benchTest("Activity stays at its newest entry when it moves under a wide terminal", async (bench) => {
  const { device, tab } = await bench.shell();
  const call = await bench.uartist.mcpAgent();
  await call("serial_connect", { port: device.path, device: "shell" });
  await tab.says("#status-size", /^200×/);
  for (const line of numbered(1, 8)) await call("serial_send", { command: `echo ${line}` });
  await tab.says(".entry", /line 8/);
  await tab.page.setViewportSize({ width: 1366, height: 650 });
  await fillsItsPlace(tab);
  await eventually(async () => {
    const [list, last] = [await box(tab, "#timeline"), await box(tab, ".entry:last-child")];
    assert.ok(list.height < 200 && last.y + last.height <= list.y + list.height);
  });
});
