import type { Readings } from "./readings.ts";

/** A spreadsheet would run a cell that begins like a formula. As in src/readings/csv.rs. */
function asText(name: string): string {
  if (name === "time") return "device time";
  // Where the semicolon is the separator, it would begin a cell of its own.
  const text = (/^[\s;]*[=+\-@]/.test(name) ? `'${name}` : name).replaceAll(/[;\p{Cc}]/gu, " ");
  return /[,"]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** Times count from the first point. The values of one read fill its rows from the top, in their order. */
export function csvOf({ series, first }: Readings): string {
  const lines = [["time", ...series.map(({ name }) => asText(name))].join(",")];
  const places = series.map((one) => ({ one, read: 0 }));
  for (;;) {
    const time = Math.min(...places.map(({ one, read }) => one.times[read] ?? Infinity));
    if (time === Infinity) return `${lines.join("\n")}\n`;
    const columns = places.map((place) => {
      const { one, read } = place;
      if (one.times[read] !== time) return [];
      place.read++;
      return one.values.slice(one.startOf(read), one.startOf(read + 1));
    });
    const seconds = (time - first).toFixed(4);
    const rows = Math.max(...columns.map((values) => values.length));
    for (let row = 0; row < rows; row++) {
      lines.push(`${seconds},${columns.map((values) => values[row] ?? "").join(",")}`);
    }
  }
}
