// Decides which series share a vertical scale: those whose changes all show on it.

/** The part of a shared scale that a series must span. Less will do to stay, so that lanes do not flicker. */
const SHARE_TO_JOIN = 0.2;
const SHARE_TO_STAY = 0.08;

export interface Range {
  least: number;
  most: number;
}

/** What shows of a series. */
export interface Extent extends Range {
  name: string;
  unit: string;
}

export interface Scale<Member extends Extent = Extent> extends Range {
  members: Member[];
}

function rangeOf(ranges: Range[]): Range {
  return {
    least: Math.min(...ranges.map(({ least }) => least)),
    most: Math.max(...ranges.map(({ most }) => most)),
  };
}

/** `earlier` are the scales of the last drawing. */
export function scalesOf<Member extends Extent>(extents: Member[], earlier: Scale[]): Scale<Member>[] {
  const earlierScaleOf = (name: string) =>
    earlier.find(({ members }) => members.some((one) => one.name === name));
  const groups: Member[][] = [];
  for (const extent of extents) {
    const before = earlierScaleOf(extent.name);
    const suits = (group: Member[]) => {
      const joined = [...group, extent];
      const { least, most } = rangeOf(joined);
      const isStaying = before !== undefined && group.every(({ name }) => earlierScaleOf(name) === before);
      const needed = (most - least) * (isStaying ? SHARE_TO_STAY : SHARE_TO_JOIN);
      // A constant has no changes to show.
      return joined.every(
        (one) => one.unit === extent.unit && (one.most === one.least || one.most - one.least >= needed),
      );
    };
    const group = groups.find(suits);
    if (group) group.push(extent);
    else groups.push([extent]);
  }
  return groups.map((members) => Object.assign(rangeOf(members), { members }));
}

/** With room above and below, also for a constant. */
export function padded({ least, most }: Range): Range {
  const margin = Math.max((most - least) * 0.08, Math.abs(most) * 1e-12);
  const room = least === most ? Math.abs(most) * 0.05 || 1 : margin;
  return { least: least - room, most: most + room };
}

/** Round values in the range: about `count`, and at least two. */
export function ticksIn({ least, most }: Range, count: number): number[] {
  const rough = (most - least) / Math.max(count, 2);
  const power = 10 ** Math.floor(Math.log10(rough));
  const countOf = (step: number) => Math.floor(most / step) - Math.ceil(least / step) + 1;
  const steps = [10, 5, 2, 1].map((factor) => factor * power);
  const step =
    steps.findLast((one) => one >= rough && countOf(one) >= 2) ?? steps.find((one) => countOf(one) >= 2);
  if (step === undefined || !Number.isFinite(countOf(step))) return [];
  return Array.from({ length: countOf(step) }, (_, index) => (Math.ceil(least / step) + index) * step);
}
