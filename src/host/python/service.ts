// Answers python/_hipsan/host.py. A connection carries one line of JSON each way. It has nothing to do with HIP's channel,
// so asking makes no process a user of the GPUs.
import { createServer, type Socket } from "node:net";
import { createInterface } from "node:readline";
import { peerOf } from "../../os/sockets.ts";
import { type TestContext, Tests } from "./tests.ts";

interface Request {
  note?: string;
  /** With the kinds of finding that the test expects. */
  startTest?: string[];
  takeFindings?: "more" | "last";
}

export interface PythonContext extends TestContext {
  note(text: string): void;
  fail(error: unknown): void;
}

export class PythonService {
  private readonly listener = createServer((socket) => this.accept(socket));
  private readonly tests: Tests;

  constructor(
    socketName: string,
    private readonly context: PythonContext,
  ) {
    this.tests = new Tests(context);
    this.listener.on("error", context.fail).listen({ path: `\0${socketName.slice(0, -1)}p`, exclusive: true });
  }

  close(): void {
    this.listener.close();
  }

  private accept(socket: Socket): void {
    const pid = peerOf(socket);
    socket.on("error", () => {}).unref();
    if (pid < 0) socket.destroy();
    else {
      createInterface({ input: socket })
        .on("error", () => {})
        .once("line", (line) => {
          this.answer(pid, line).then(
            (reply) => socket.end(`${JSON.stringify(reply)}\n`),
            () => socket.destroy(),
          );
        });
    }
  }

  private async answer(pid: number, line: string): Promise<unknown> {
    const { note, startTest, takeFindings }: Request = JSON.parse(line);
    if (Array.isArray(startTest)) return this.tests.start(pid, startTest);
    if (takeFindings) return this.tests.takeFindings(pid, takeFindings === "last");
    if (typeof note === "string") this.context.note(note);
    return true;
  }
}
