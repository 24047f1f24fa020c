// Small kernels beside plain C++ loops.
import { interleaved, ONE_THREAD, program, type Race, race } from "./measure.ts";
import { heading, median, row } from "./table.ts";

const ALL = ["--check", "all"];
const TWO_THREADS = ["--threads", "2"];
const SETTINGS = {
  usual: { options: ONE_THREAD },
  none: { options: [...ONE_THREAD, "--check", "none"] },
  all: { options: [...ONE_THREAD, ...ALL] },
  shared: { options: TWO_THREADS },
  allShared: { options: [...TWO_THREADS, ...ALL] },
  threaded: { options: ONE_THREAD, env: { SECOND_THREAD: "1" } },
};
type Setting = keyof typeof SETTINGS;

const RATIOS = [
  ["default checks", "usual"],
  ["the program has a second thread", "threaded"],
  ["`--check none`", "none"],
  ["`--check all`", "all"],
] as const;
const SPEED_UPS = [
  ["speed-up with two threads", "usual", "shared"],
  ["the same with `--check all`", "all", "allShared"],
] as const;

export function kernelTable(source: string, names: string[], leftOut: Setting[] = []): void {
  const settings = (Object.keys(SETTINGS) as Setting[]).filter((setting) => !leftOut.includes(setting));
  const results = names.map((name) =>
    interleaved(settings, (setting) => race(SETTINGS[setting], program(source), name)),
  );
  const medians = (setting: Setting, field: keyof Race): number[] =>
    results.map((result) => median(result[setting].map((run) => run[field])));
  heading("times the plain C++ loop", names);
  for (const [label, setting] of RATIOS) if (settings.includes(setting)) row(label, medians(setting, "ratio"));
  for (const [label, one, two] of SPEED_UPS) {
    if (!settings.includes(two)) continue;
    const shared = medians(two, "deviceMs");
    const gains = medians(one, "deviceMs").map((ms, index) => ms / shared[index]);
    row(label, gains);
  }
  row("million wave instructions/s", medians("usual", "millionsPerSecond"));
}
