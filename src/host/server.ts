// Accepts the processes of a run, and lets go of each when it ends.
import { closeSync, openSync, readSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { constants } from "node:os";
import { setTimeout as after } from "node:timers/promises";
import { abstractName, descriptorOf, peerOf } from "../os/sockets.ts";
import { system } from "../os/system.ts";
import { Channel } from "./channel.ts";
import { describeProcess, Fate, signalName, signalOf } from "./fate.ts";
import { finishLeftovers } from "./leftovers.ts";
import { Link, type LinkContext } from "./link.ts";
import { CHANNEL_BYTES, ProtocolError } from "./protocol.ts";
import { SysfsOverlay } from "./sysfs/overlay.ts";

/** A process that has closed its socket rings no doorbell, and its end is not heard. */
const DETACHED_POLL_MS = 10;
/** In the greeting: the process must name hipsan as its tracer, since Yama lets only ancestors read it. */
const NAME_TRACER = 1;

function randomName(): string {
  // Loading node:crypto would cost more than all the rest of this file.
  const bytes = Buffer.alloc(16);
  const source = openSync("/dev/urandom", "r");
  readSync(source, bytes);
  closeSync(source);
  return abstractName(bytes.toString("hex"));
}

function refuse(socket: Socket, errno: number): void {
  socket.end(new Uint8Array(BigUint64Array.of(BigInt(errno)).buffer));
}

async function track(pending: Set<Promise<void>>, start: () => Promise<void>): Promise<void> {
  const work = start().finally(() => pending.delete(work));
  pending.add(work);
  await work;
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
  /** Processes that have gone, and whose work and memory have not. */
  private readonly leaving = new Set<Promise<void>>();
  private readonly listener = createServer((socket) => this.accept(socket).catch(this.events.fail));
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
    for (const link of this.sockets.keys()) if (this.pollLink(link)) busy = true;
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
    await Promise.allSettled(this.ending);
    this.context.descriptors.close();
  }

  private pollLink(link: Link): boolean {
    try {
      return link.poll();
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      this.expel(link, error);
      return false;
    }
  }

  private async accept(socket: Socket): Promise<void> {
    const { arena } = this.context.machine;
    const pid = peerOf(socket);
    socket.on("error", () => {});
    if (pid < 0) return refuse(socket, constants.errno.EACCES);
    const known = this.links.find((link) => link.pid === pid && link.channel.isReconnecting);
    if (known) return this.greet(known, socket);
    // A script's next command must find the memory of the last one free.
    if (this.leaving.size > 0) await Promise.allSettled(this.leaving);
    if (socket.destroyed || !this.listener.listening) return void socket.destroy();
    const offset = arena.allocate(CHANNEL_BYTES);
    if (offset === undefined) return refuse(socket, constants.errno.ENOMEM);
    this.connections++;
    const link = new Link(pid, new Channel(arena, offset), this.context);
    const fate = new Fate(pid);
    this.greet(link, socket);
    await track(this.ending, async () => {
      await this.outlast(link);
      await track(this.leaving, () => this.release(link, fate.learn()));
      arena.free(offset, CHANNEL_BYTES);
    });
    this.events.wake();
  }

  private greet(link: Link, socket: Socket): void {
    this.sockets.get(link)?.destroy();
    this.sockets.set(link, socket.on("data", this.events.wake));
    const isKeptOut = system().copyWithProcess(link.pid, 0, new Uint8Array(1), 1, 0) === -constants.errno.EPERM;
    const word = link.channel.offset + (isKeptOut ? NAME_TRACER : 0);
    system().sendDescriptor(descriptorOf(socket), this.context.machine.arena.fd, word);
    this.events.wake();
  }

  /** Settles when the process has ended or been replaced by exec. A closed socket alone does not mean that. */
  private async outlast(link: Link): Promise<void> {
    for (let socket = this.sockets.get(link); socket; socket = this.sockets.get(link)) {
      if (!socket.destroyed) await new Promise((closed) => socket.on("close", closed));
      if (!this.listener.listening || !link.isPresent()) return;
      this.events.wake();
      await after(DETACHED_POLL_MS);
    }
  }

  private async release(link: Link, end: ReturnType<Fate["learn"]>): Promise<void> {
    const { process } = link;
    const wasKilled = typeof end === "number" && signalOf(end) !== 0;
    this.tellFate(link, end);
    link.detach();
    // A process may make its last launches and end before hipsan has read them.
    while (this.sockets.has(link) && !this.expectsDeaths && this.pollLink(link));
    this.sockets.delete(link);
    this.events.wake();
    if (!process) return;
    const exited = link.saidGoodbye || (typeof end === "number" && !wasKilled);
    process.cutShort = !exited || this.expectsDeaths;
    process.hostEnd = this.expectsDeaths || (typeof end === "number" && end !== 0) ? "failed" : "left";
    const wasRunning = process.fault === undefined;
    const isChecked = await finishLeftovers(process, wasKilled, () => this.expectsDeaths);
    if (wasRunning && !isChecked && !this.expectsDeaths) {
      this.events.note(`${describeProcess(process)} left queued work that could not be finished, and so not checked`);
    }
    const released = this.context.machine.endProcess(process);
    this.events.wake();
    await released;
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
