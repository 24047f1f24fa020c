// Starts the program under native/supervisor.c, with the stand-ins in place of ROCm's libraries.
import { type ChildProcess, spawn } from "node:child_process";
import { constants } from "node:os";
import type { Duplex } from "node:stream";
import { orElse } from "../base/or-else.ts";
import { UserError } from "../base/user-error.ts";
import { hasLoadedHip } from "../machine/host-activity.ts";
import { familyOf } from "../os/proc.ts";
import { NATIVE_FOLDER, nativeFile } from "../os/system.ts";
import { isUnderNohup } from "./grace.ts";
import type { RepeatedInput } from "./input.ts";

/** What the program left running is given up once it has had no work for the GPUs at this many looks in a row. */
const IDLE_LOOKS = 8;
const LOOK_MS = 250;
/** Has the supervisor end and kill nothing. */
const LET_GO = 0;

export interface Placement {
  /** Defaults to this process's. */
  cwd?: string;
  env?: Record<string, string | undefined>;
  /** Descriptors for the program's three standard streams. By default it has this process's. */
  stdio?: [stdin: number | "ignore", stdout: number | "ignore", stderr: number | "ignore"];
  /** Further descriptors of this process that the program gets, under the same numbers. */
  descriptors?: readonly number[];
}

export interface Ending {
  /** Missing if the supervisor itself was killed. */
  waitStatus?: number;
  /** The errno, if the program could not be started. */
  failure?: number;
  /** Processes that outlived the program, and were killed. */
  stragglers: number;
}

export interface Watcher {
  onStarted(pid: number): void;
  /** Asked once the program has ended well: whether processes that it left running still have work for the GPUs. */
  isAtWork?(supervisorPid: number): boolean;
}

export interface Supervised {
  readonly supervisorPid?: number;
  /** More programs are yet to join. */
  readonly expectsMore?: boolean;
  /** Passes a signal to the program. SIGKILL reaches all its descendants too. */
  signal(name: NodeJS.Signals): void;
  /** Settles when no process is left that has to do with the run. */
  ended: Promise<Ending>;
}

export function startSupervised(
  command: readonly string[],
  socketName: string,
  { cwd, env = process.env, stdio, descriptors = [] }: Placement,
  input: RepeatedInput | undefined,
  { onStarted, isAtWork = () => false }: Watcher,
): Supervised {
  if (NATIVE_FOLDER.includes(":")) {
    throw new UserError(`LD_AUDIT cannot name a path with a colon; install hipsan elsewhere than ${NATIVE_FOLDER}`);
  }
  const audits = [nativeFile("libhipsan-audit.so"), ...(env.LD_AUDIT?.split(":") ?? [])];
  const [stdin, stdout, stderr] = stdio ?? [0, 1, 2];
  const others = Array.from({ length: Math.max(2, ...descriptors) - 2 }, (_, at) =>
    descriptors.includes(at + 3) ? at + 3 : "ignore",
  );
  const controlAt = 3 + others.length;
  const start = (source: number | "ignore" | "pipe"): ChildProcess =>
    spawn(
      nativeFile("hipsan-supervisor"),
      [String(controlAt), `LD_AUDIT=${[...new Set(audits)].join(":")}`, ...command],
      {
        cwd,
        env: {
          ...env,
          HIPSAN_SOCKET: socketName,
          HIPSAN_LIBRARIES: NATIVE_FOLDER,
          HIPSAN_NOHUP: isUnderNohup(env) ? "1" : undefined,
        },
        stdio: [source, stdout, stderr, ...others, "pipe"],
      },
    );
  const supervisor = input ? input.feed(start) : start(stdin);
  const control = supervisor.stdio?.[controlAt] as Duplex | undefined;
  if (!control) {
    supervisor.on("error", () => {});
    throw new UserError(`cannot start ${command[0]}: hipsan has too many open files; raise \`ulimit -n\``);
  }
  const ending: Ending = { stragglers: 0 };
  let isStopping = false;
  const signal = (name: NodeJS.Signals): void => {
    isStopping ||= !name.startsWith("SIGUSR");
    control.write(Uint8Array.of(constants.signals[name]));
  };
  /** A job that has not loaded HIP can do without the machine, and lives on as it would without hipsan. */
  const letGo = (pid: number): void => {
    const users = [...familyOf([pid])].filter(hasLoadedHip);
    ending.stragglers = users.filter((user) => orElse(false, () => process.kill(user, "SIGKILL"))).length;
    control.write(Uint8Array.of(LET_GO));
  };
  let looking: NodeJS.Timeout | undefined;
  let idleLooks = 0;
  const lookAtStragglers = (): void => {
    const [pid, endedWell] = [supervisor.pid as number, ending.waitStatus === 0 && !isStopping];
    idleLooks = endedWell && isAtWork(pid) ? 0 : idleLooks + 1;
    if (idleLooks !== IDLE_LOOKS) return;
    if (endedWell) letGo(pid);
    else signal("SIGKILL");
  };
  let unread = "";
  control.on("error", () => {});
  control.on("data", (text) => {
    const lines = (unread + text).split("\n");
    unread = lines.pop() ?? "";
    for (const [event, value] of lines.map((line) => line.split(" "))) {
      if (event === "started") onStarted(Number(value));
      else if (event === "failed") ending.failure = Number(value);
      else if (event === "ended") ending.waitStatus = Number(value);
      else ending.stragglers = Number(value);
    }
    if (ending.waitStatus !== undefined) looking ??= setInterval(lookAtStragglers, LOOK_MS);
  });
  return {
    supervisorPid: supervisor.pid,
    signal,
    ended: new Promise((resolve, reject) => {
      supervisor.on("error", (error) => reject(new UserError(`cannot start ${command[0]}: ${error.message}`)));
      supervisor.on("close", () => {
        clearInterval(looking);
        resolve(ending);
      });
    }),
  };
}
