// What the hipsan of each rank and the job's machine tell each other, as lines of JSON.
import type { Socket } from "node:net";
import type { ReportFile } from "../../report/files.ts";
import type { Report } from "../../report/finding.ts";
import type { RunOptions } from "../options.ts";
import type { Ending } from "../supervised.ts";

/** The machine's process finds the job's listening socket here. */
export const LISTENER_DESCRIPTOR = 3;

/** Its one argument. */
export interface Charter {
  command: readonly string[];
  options: RunOptions;
  ranksHere: number;
}

export type FromRank =
  | { type: "join"; rank: number; files: ReportFile[] }
  | { type: "started"; pid: number }
  | { type: "ended"; ending: Ending };

export type FromMachine =
  | { type: "start"; socketName: string; pid: number }
  | { type: "signal"; name: NodeJS.Signals }
  /** `status` is what the findings so far call for. */
  | { type: "text"; text: string; status?: number }
  /** The last rank to leave gets the report. */
  | { type: "leave"; status: number; report?: Report };

export class Wire<In, Out> {
  constructor(
    readonly socket: Socket,
    receive: (message: In) => void,
  ) {
    // A broken connection closes too, and both ends act on that.
    socket.on("error", () => {});
    let unread = "";
    socket.setEncoding("utf8").on("data", (text: string) => {
      const lines = text.split("\n");
      lines[0] = unread + lines[0];
      unread = lines.pop() as string;
      for (const line of lines) receive(JSON.parse(line));
    });
  }

  send(message: Out): void {
    this.socket.write(`${JSON.stringify(message)}\n`);
  }
}
