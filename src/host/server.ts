// Accepts the processes of a run, and lets go of each when it ends.
import { closeSync, openSync, readSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { system } from "../os/system.ts";
import { Channel } from "./channel.ts";
import { describeProcess, Fate, signalName, signalOf } from "./fate.ts";
import { Link, type LinkContext } from "./link.ts";
import { CHANNEL_BYTES, ProtocolError } from "./protocol.ts";
import { SysfsOverlay } from "./sysfs/overlay.ts";

/** Node versions disagree on the length of an abstract address, except when it fills sun_path. */
const NAME_BYTES = 107;

function randomName(): string {
  // Loading node:crypto would cost more than all the rest of this file.
  const bytes = Buffer.alloc(16);
  const source = openSync("/dev/urandom", "r");
  readSync(source, bytes);
  closeSync(source);
  return `hipsan-${bytes.toString("hex")}`.padEnd(NAME_BYTES, "-");
}

export interface ServerEvents {
  /** There may be something new to do. */
  wake(): void;
  note(text: string): void;
  /** hipsan itself cannot go on. */
  fail(error: unknown): void;
}

/** Its socket is abstract, so there is no file to leave behind. Other users' processes are turned away. */
export class Server {
  readonly socketName = randomName();
  /** The process whose end the user hears of anyway. */
  mainPid: number | undefined;
  /** Set once hipsan is killing the processes itself. */
  expectsDeaths = false;
  connections = 0;
  private readonly sockets = new Map<Link, Socket>();
  private readonly ending = new Set<Promise<void>>();
  private readonly listener = createServer((socket) => this.accept(socket));
  private readonly sysfs: SysfsOverlay;

  constructor(
    private readonly context: LinkContext,
    private readonly events: ServerEvents,
  ) {
    this.listener.on("error", events.fail).listen({ path: `\0${this.socketName}`, exclusive: true });
    this.sysfs = new SysfsOverlay(context.machine, this.socketName, events.fail);
  }

  get links(): Link[] {
    return [...this.sockets.keys()];
  }

  /** Takes waiting calls, and returns whether there were any. */
  poll(): boolean {
    let busy = false;
    for (const link of this.sockets.keys()) {
      try {
        if (link.poll()) busy = true;
      } catch (error) {
        if (!(error instanceof ProtocolError)) throw error;
        this.expel(link, error);
      }
    }
    return busy;
  }

  /** Asks for the doorbell, or no longer. Returns whether a call is already waiting. */
  setAsleep(asleep: boolean): boolean {
    let waiting = false;
    for (const { channel } of this.sockets.keys()) {
      channel.setAsleep(asleep);
      waiting ||= channel.hasMessage;
    }
    return waiting;
  }

  /** The machine must keep running until this settles. */
  async close(): Promise<void> {
    this.listener.close();
    this.sysfs.close();
    for (const socket of this.sockets.values()) socket.destroy();
    await Promise.all(this.ending);
    this.context.descriptors.close();
  }

  private accept(socket: Socket): void {
    const { arena } = this.context.machine;
    const { fd } = (socket as unknown as { _handle: { fd: number } })._handle;
    const pid = system().peerOfSameUser(fd);
    const offset = pid > 0 ? arena.allocate(CHANNEL_BYTES) : undefined;
    socket.on("error", () => {});
    if (offset === undefined) {
      if (pid > 0) this.events.note(`process ${pid} cannot connect, because the machine's memory is full`);
      socket.destroy();
      return;
    }
    this.connections++;
    const link = new Link(pid, new Channel(arena, offset), this.context);
    const fate = new Fate(pid);
    this.sockets.set(link, socket);
    const ended: Promise<void> = new Promise((resolve) => socket.on("data", this.events.wake).on("close", resolve))
      .then(async () => {
        const end = fate.learn();
        this.tellFate(link, end);
        const exited = link.saidGoodbye || (typeof end === "number" && !signalOf(end));
        if (link.process) link.process.cutShort = !exited || this.expectsDeaths;
        this.sockets.delete(link);
        const released = link.end();
        this.events.wake();
        await released;
        arena.free(offset, CHANNEL_BYTES);
        this.ending.delete(ended);
        this.events.wake();
      })
      .catch(this.events.fail);
    this.ending.add(ended);
    system().sendDescriptor(fd, arena.fd, offset);
    this.events.wake();
  }

  private tellFate({ process, pid, saidGoodbye }: Link, fate: ReturnType<Fate["learn"]>): void {
    // A process that the machine has halted has its finding.
    if (!process || process.fault || pid === this.mainPid || this.expectsDeaths || fate === "alive") return;
    if (typeof fate === "number" && signalOf(fate)) {
      this.events.note(`${describeProcess(process)} was killed by ${signalName(signalOf(fate))}`);
    } else if (!saidGoodbye && fate !== 0) {
      const status = fate === "unknown" ? "" : ` with status ${fate >> 8}`;
      this.events.note(`${describeProcess(process)} ended abruptly${status}`);
    }
  }

  /** The process ends by itself at its next call. */
  private expel(link: Link, error: ProtocolError): void {
    const socket = this.sockets.get(link);
    this.sockets.delete(link);
    socket?.destroy();
    this.context.machine.findings.add({
      kind: "unsupported",
      place: `channel ${link.pid}`,
      process: link.process,
      describe: () => ({
        message: `process ${link.pid} has overwritten the memory through which it calls hipsan: ${error.message}`,
        help: "look for a stray write in host code, with AddressSanitizer for one",
        sites: [],
      }),
    });
  }
}
