import { installChecks } from "../checks/install.ts";
import { MainLoop } from "../host/main-loop.ts";
import { type RunOptions, settingsOf } from "../host/options.ts";
import { Machine as Hardware } from "../machine/machine.ts";
import { findFreeable, freeAfterDevice } from "../machine/memory/free.ts";
import type { MemoryHandle } from "../machine/memory/virtual.ts";
import type { Context } from "../machine/process.ts";
import type { Finding, Report } from "../report/finding.ts";
import { Reporter, type ReportOptions, type TextOutput } from "../report/reporter.ts";
import { loadCode } from "./code.ts";
import { checkedAccess, wholePages, wrapDevice } from "./device.ts";
import { Driver, wholeNumber } from "./driver.ts";
import type { Access, Code, Device, PhysicalMemory } from "./types.ts";

/** Each means what it does for `run`. */
export interface MachineOptions
  extends Pick<RunOptions, "gpus" | "gpu" | "check" | "leakCheck" | "seed" | "threads" | "deadlockGrace">,
    Omit<ReportOptions, "errorExitcode"> {
  /** Where the text report goes; standard error by default. */
  output?: TextOutput;
}

const NO_CALLS = { poll: () => false, setAsleep: () => false };

/** Virtual GPUs for TypeScript to drive: the runtime that programs reach under `run`, with the same checks. */
export class Machine {
  readonly devices: readonly Device[];
  readonly #driver: Driver;
  readonly #reporter: Reporter;
  readonly #loop: MainLoop;
  readonly #running: Promise<void>;
  #closed: Promise<Report> | undefined;

  constructor(options: MachineOptions = {}) {
    const settings = settingsOf(options);
    const reporter = new Reporter(options, options.output);
    reporter.mainPid = process.pid;
    const hardware = new Hardware({
      ...settings.machine,
      seed: settings.firstSeed,
      onFinding: (finding) => reporter.add(finding),
      suspicions: reporter,
      onNote: (note) => reporter.note(note),
    });
    installChecks(hardware);
    this.#reporter = reporter;
    this.#driver = new Driver(hardware);
    this.devices = this.#driver.process.contexts.map((context) => wrapDevice(this.#driver, context));
    this.#loop = new MainLoop(hardware);
    this.#running = this.#loop.run(NO_CALLS);
  }

  /** So far, in the order found. */
  get findings(): readonly Finding[] {
    return this.#reporter.findings;
  }

  /** From a program, a library, an offload bundle or a code object, given as a path or as its bytes. */
  loadCode(source: string | Uint8Array): Code {
    return loadCode(this.#driver, source);
  }

  /** Waits for the device that the memory was allocated on. */
  async free(address: number): Promise<void> {
    const isPinned = this.#driver.process.space.map.at(wholeNumber("the address", address))?.kind === "pinned";
    const call = this.#driver.call(isPinned ? "hipHostFree" : "hipFree");
    await freeAfterDevice(call, findFreeable(call, address, isPinned ? "host" : "device"));
  }

  /** Addresses with no memory. */
  reserve(bytes: number): number {
    return this.#virtual.reserve(this.#driver.call("hipMemAddressReserve"), wholePages(bytes));
  }

  /** No device may use a new mapping before `setAccess`. */
  map(address: number, bytes: number, memory: PhysicalMemory): void {
    const handle = this.#driver.take<MemoryHandle>("physical memory", memory);
    this.#virtual.map(this.#driver.call("hipMemMap"), ...range(address, bytes), handle);
  }

  setAccess(address: number, bytes: number, device: Device, access: Access): void {
    const grant: [Context, Access] = [this.#driver.take<Context>("device", device), checkedAccess(access)];
    this.#virtual.setAccess(this.#driver.call("hipMemSetAccess"), ...range(address, bytes), [grant]);
  }

  async unmap(address: number, bytes: number): Promise<void> {
    await this.#virtual.unmap(this.#driver.call("hipMemUnmap"), ...range(address, bytes));
  }

  unreserve(address: number, bytes: number): void {
    this.#virtual.freeAddresses(this.#driver.call("hipMemAddressFree"), ...range(address, bytes));
  }

  /** Finishes the queued work, gives back all memory and threads, and writes the reports. */
  close(): Promise<Report> {
    this.#closed ??= this.#shutDown();
    return this.#closed;
  }

  get #virtual() {
    return this.#driver.process.space.virtual;
  }

  async #shutDown(): Promise<Report> {
    const { machine, process } = this.#driver;
    const queued = process.contexts.flatMap((context) => context.outstanding());
    if (!process.fault) await machine.scheduler.wait(this.#driver.call("hipDeviceSynchronize"), queued);
    await machine.endProcess(process);
    this.#loop.stop();
    await this.#running;
    await machine.close();
    return this.#reporter.finish();
  }
}

const range = (address: number, bytes: number): [number, number] => [
  wholeNumber("the address", address),
  wholeNumber("bytes", bytes, 1),
];
