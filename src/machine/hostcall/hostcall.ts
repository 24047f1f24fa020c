// What a running kernel can ask of the host: printf, which assert uses too, and memory for its malloc.
import { type Call, callSite } from "../call.ts";
import type { Machine } from "../machine.ts";
import type { Context } from "../process.ts";
import { allocateForKernel, createHeapState, freeForKernel } from "./device-heap.ts";
import { PacketBuffer } from "./packets.ts";
import { Printer } from "./printer.ts";

const SERVICE_PRINTF = 2;
const SERVICE_DEVICE_MEMORY = 3;
const MIN_PACKETS = 16;

interface Resources {
  /** Any kernel with an assert needs a buffer, so they are kept between launches. */
  idle: PacketBuffer[];
  heap?: number;
}

/** One launch's line to the host. */
export class HostcallSession {
  readonly #call: Call;
  readonly #context: Context;
  readonly #resources: Resources;
  readonly #buffer: PacketBuffer;
  #printer?: Printer;

  constructor(call: Call, context: Context, resources: Resources, buffer: PacketBuffer) {
    this.#call = call;
    this.#context = context;
    this.#resources = resources;
    this.#buffer = buffer;
  }

  /** For `hidden_hostcall_buffer`. */
  get bufferAddress(): number {
    return this.#buffer.address;
  }

  /** For `hidden_heap_v1`. */
  get heapAddress(): number {
    this.#resources.heap ??= createHeapState(this.#call, this.#context);
    return this.#resources.heap;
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
  }

  #answer(service: number, slot: BigUint64Array): void {
    if (service === SERVICE_PRINTF) {
      this.#printer ??= new Printer();
      this.#printer.accept(slot);
    } else if (service !== SERVICE_DEVICE_MEMORY) {
      this.#refuse(service);
    } else if (slot[0] === 0n) {
      slot[0] = BigInt(allocateForKernel(this.#call, this.#context, Number(slot[1])));
    } else {
      freeForKernel(this.#call, this.#context, Number(slot[0]));
    }
  }

  #refuse(service: number): void {
    const { process } = this.#context;
    const purpose = { 1: " (calling a host function)", 4: " (reports of device AddressSanitizer)" }[service] ?? "";
    process.machine.findings.add({
      kind: "unsupported",
      place: `hostcall ${service}`,
      process,
      describe: () => ({
        message: `hostcall service ${service}${purpose} is not implemented`,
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
    const resources = this.#resources.get(context) ?? { idle: [] };
    this.#resources.set(context, resources);
    // One more than can be taken, since a wave that finds the free stack empty does not look again.
    const packets = Math.max(MIN_PACKETS, 2 ** Math.ceil(Math.log2(waves + 1)));
    const index = resources.idle.findIndex((buffer) => buffer.packets >= packets);
    const buffer = index < 0 ? createBuffer(call, context, packets) : resources.idle.splice(index, 1)[0];
    return new HostcallSession(call, context, resources, buffer);
  }
}

function createBuffer(call: Call, context: Context, packets: number): PacketBuffer {
  const { space, machine } = context.process;
  const bytes = PacketBuffer.bytesFor(packets);
  const { low, block } = space.allocate(call, { kind: "runtime", context, bytes, name: "the hostcall buffer" });
  return new PacketBuffer(machine.arena.bytes(block.offset, bytes), low, packets);
}
