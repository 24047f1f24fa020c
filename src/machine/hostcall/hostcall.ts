// What a running kernel can ask of the host: printf, which assert uses too, and memory for its malloc.
import type { CodeObject } from "../../code/code-object.ts";
import { type Call, callSite } from "../call.ts";
import type { Machine } from "../owners.ts";
import type { Context } from "../process.ts";
import { allocateForKernel, createHeapState, freeForKernel } from "./device-heap.ts";
import { PacketBuffer } from "./packets.ts";
import { PrintBuffer } from "./print-buffer.ts";
import { Printer } from "./printer.ts";

const SERVICE_PRINTF = 2;
const SERVICE_DEVICE_MEMORY = 3;
const OTHER_SERVICES: Record<number, string> = {
  1: "calling a host function from a kernel",
  4: "reporting from device AddressSanitizer",
};
const MIN_PACKETS = 16;
const BUFFER_FULL = `a kernel filled its printf buffer of ${PrintBuffer.BYTES / 2 ** 20} MiB, so lines may be missing`;

interface Resources {
  /** Any kernel with an assert needs a buffer, so they are kept between launches. */
  idle: PacketBuffer[];
  idlePrintBuffers: PrintBuffer[];
  heap?: number;
}

/** One launch's line to the host. */
export class HostcallSession {
  readonly #call: Call;
  readonly #context: Context;
  readonly #resources: Resources;
  readonly #buffer: PacketBuffer;
  #printer?: Printer;
  #buffered?: { buffer: PrintBuffer; code: CodeObject };

  constructor(call: Call, context: Context, resources: Resources, buffer: PacketBuffer) {
    this.#call = call;
    this.#context = context;
    this.#resources = resources;
    this.#buffer = buffer;
  }

  static provides(kind: string): boolean {
    return ["hidden_hostcall_buffer", "hidden_heap_v1", "hidden_printf_buffer"].includes(kind);
  }

  /** The value of a hidden argument of a kernel in `code`. */
  argument(kind: string, code: CodeObject): number {
    if (kind === "hidden_hostcall_buffer") return this.#buffer.address;
    if (kind === "hidden_heap_v1") {
      this.#resources.heap ??= createHeapState(this.#call, this.#context);
      return this.#resources.heap;
    }
    const buffer = this.#resources.idlePrintBuffers.pop() ?? createPrintBuffer(this.#call, this.#context);
    this.#buffered = { buffer, code };
    return buffer.address;
  }

  /** The kernel's latest message for standard error: the text of a failed assertion. */
  get lastError(): string | undefined {
    return this.#printer?.lastError;
  }

  /** Call at each interrupt. The waves that asked spin until this has run. */
  serve(): void {
    this.#buffer.serve((service, slot) => this.#answer(service, slot));
    this.#printer?.flush((stream, bytes) => this.#context.process.print(stream, bytes));
  }

  /** A launch that was `stopped` may have left packets anywhere. */
  close(stopped: boolean): void {
    if (stopped) this.#buffer.reset();
    this.#resources.idle.push(this.#buffer);
    if (!this.#buffered) return;
    const { buffer, code } = this.#buffered;
    const printer = new Printer();
    const outcome = buffer.drain(code.printfFormats, (stream, message) => !stopped && printer.add(stream, message));
    printer.flush((stream, bytes) => this.#context.process.print(stream, bytes));
    this.#resources.idlePrintBuffers.push(buffer);
    if (outcome === "full") this.#context.process.machine.options.onNote?.(BUFFER_FULL);
    if (outcome === "unreadable" && !stopped) this.#refuse("OpenCL's printf");
  }

  #answer(service: number, slot: BigUint64Array): void {
    if (service === SERVICE_PRINTF) {
      this.#printer ??= new Printer();
      this.#printer.accept(slot);
    } else if (service !== SERVICE_DEVICE_MEMORY) {
      this.#refuse(OTHER_SERVICES[service] ?? `hostcall service ${service}`);
    } else if (slot[0] === 0n) {
      slot[0] = BigInt(allocateForKernel(this.#call, this.#context, Number(slot[1])));
    } else {
      freeForKernel(this.#call, this.#context, Number(slot[0]));
    }
  }

  #refuse(what: string): void {
    const { process } = this.#context;
    process.machine.findings.add({
      kind: "unsupported",
      place: what,
      process,
      describe: () => ({
        message: `${what} is not implemented`,
        sites: [callSite(this.#call, "launch")],
      }),
    });
  }
}

export class Hostcalls {
  readonly #resources = new WeakMap<Context, Resources>();

  constructor(machine: Machine) {
    machine.events.on("contextReset", (context) => this.#resources.delete(context));
  }

  /** `waves` is the most that the launch has under way at once. */
  open(call: Call, context: Context, waves: number): HostcallSession {
    const resources = this.#resources.get(context) ?? { idle: [], idlePrintBuffers: [] };
    this.#resources.set(context, resources);
    // One more than can be taken, since a wave that finds the free stack empty does not look again.
    const packets = Math.max(MIN_PACKETS, 2 ** Math.ceil(Math.log2(waves + 1)));
    const index = resources.idle.findIndex((buffer) => buffer.packets >= packets);
    const buffer = index < 0 ? createBuffer(call, context, packets) : resources.idle.splice(index, 1)[0];
    return new HostcallSession(call, context, resources, buffer);
  }
}

function allocate(call: Call, context: Context, bytes: number, name: string): [bytes: Uint8Array, address: number] {
  const { space, machine } = context.process;
  const { low, block } = space.allocate(call, { kind: "runtime", context, bytes, name });
  return [machine.arena.bytes(block.offset, bytes), low];
}

function createBuffer(call: Call, context: Context, packets: number): PacketBuffer {
  return new PacketBuffer(...allocate(call, context, PacketBuffer.bytesFor(packets), "the hostcall buffer"), packets);
}

function createPrintBuffer(call: Call, context: Context): PrintBuffer {
  return new PrintBuffer(...allocate(call, context, PrintBuffer.BYTES, "the printf buffer"));
}
