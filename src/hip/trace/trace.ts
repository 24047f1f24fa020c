// AMD_LOG_LEVEL=3: writes what the real runtime would, and no more, so that `hipsan explain` can be tried on known bugs.
import { closeSync, openSync, writeSync } from "node:fs";
import { hex } from "../../base/text.ts";
import type { BadAccess } from "../../exec/launch.ts";
import { LaunchTask } from "../../machine/launch-task.ts";
import type { Machine } from "../../machine/machine.ts";
import type { Operation } from "../../machine/operation.ts";
import type { Process } from "../../machine/process.ts";
import { driverNode } from "../../machine/topology.ts";
import { systemReason } from "../../os/text-file.ts";
import { wordAt } from "../arguments.ts";
import type { Call } from "../call.ts";
import { dispatch } from "../dispatch.ts";
import { pathIn } from "../modules.ts";
import { SUCCESS, statusName } from "../status.ts";
import { readArray } from "../struct.ts";
import { argumentMessages, callMessage, type Speaker, sourceFileOf, streamText, traceLine } from "./format.ts";

const INFO = 3;
/** The bits of AMD_LOG_MASK. */
const TOPICS = { api: 0x1, kernels: 0x80, start: 0x800, pools: 0x40000 };
/** Other calls, hipMemAddressReserve among them, leave their result off the return line. */
const SHOWS_RESULT =
  /^hip(?:Malloc(?:Managed|Pitch|Host)?|Host[AM]a?lloc|ExtMallocWithFlags|StreamCreate\w*|GetSymbolAddress)$/;
const FROM_POOL = /^hipMalloc(?:FromPool)?Async$/;
const PAGE_BYTES = 4096n;
const ADDRESS_LIMIT = 2n ** 48n;

const traces = new WeakMap<Machine, Map<Process, Trace>>();

function tracesOn(machine: Machine): Map<Process, Trace> {
  const known = traces.get(machine);
  if (known) return known;
  const byProcess = new Map<Process, Trace>();
  traces.set(machine, byProcess);
  machine.events.on("submitted", (operation) => byProcess.get(operation.stream.process)?.submitted(operation));
  machine.events.on("kernelEvent", (event, { operation }) => {
    if (event.type === "bad-access") byProcess.get(operation.stream.process)?.fault(event, operation);
  });
  machine.events.on("processEnded", (process) => {
    byProcess.get(process)?.close();
    byProcess.delete(process);
  });
  return byProcess;
}

/** As in ROCm, the process's id is added to the name. */
function openLogFile(process: Process): number | undefined {
  const { environment, pid, machine } = process;
  const name = environment.AMD_LOG_LEVEL_FILE;
  try {
    return name ? openSync(pathIn(process, `${name}_${pid}`), "w") : undefined;
  } catch (error) {
    machine.options.onNote?.(`cannot write ${name}_${pid} (${systemReason(error)}); the trace goes to standard error`);
    return undefined;
  }
}

export class Trace {
  private file: number | undefined;
  private readonly mask: number;
  /** Of the latest call. */
  private speaker: Speaker | undefined;
  private faulted = false;

  private constructor(
    private readonly process: Process,
    private readonly level: number,
  ) {
    this.file = openLogFile(process);
    this.mask = Number(process.environment.AMD_LOG_MASK || -1);
    tracesOn(process.machine).set(process, this);
  }

  /** Gives nothing unless the process's environment asks for a trace. */
  static of(process: Process): Trace | undefined {
    const level = Number.parseInt(process.environment.AMD_LOG_LEVEL ?? "", 10);
    return level >= INFO ? new Trace(process, level) : undefined;
  }

  /** Stands in for `dispatch`. */
  readonly dispatch: typeof dispatch = (call, entry, halves, at) => {
    if (entry.isHsa || !/^hip[A-Z]/.test(entry.name)) return dispatch(call, entry, halves, at);
    const speaker = { release: call.release, level: this.level, pid: this.process.pid, tid: call.thread.tid };
    if (!this.speaker) this.log(speaker, "start", "rocdevice.cpp", "Initializing HSA stack.");
    this.speaker = speaker;
    this.log(speaker, "api", sourceFileOf(entry.name), callMessage(call, entry, halves, at));
    const firstArgument = wordAt(halves, at);
    const returned = (status: number): number => {
      if (!entry.returnsValue && !call.process.ended) this.returned(speaker, call, status, firstArgument);
      return status;
    };
    const outcome = dispatch(call, entry, halves, at);
    return typeof outcome === "number" ? returned(outcome) : outcome.then(returned);
  };

  submitted({ task, call }: Operation): void {
    if (!(task instanceof LaunchTask) || !this.speaker) return;
    const speaker = { ...this.speaker, tid: call.thread.tid };
    const messages = argumentMessages(task, speaker.release, (address) => this.process.space.map.at(address));
    this.log(speaker, "kernels", "rocvirtual.cpp", ...messages, `ShaderName : ${task.kernel.metadata.name}`);
  }

  /** A real process ends at its first fault, and the hardware reports only the page. */
  fault({ space, address, access }: BadAccess, { stream }: Operation): void {
    if (space !== "global" || this.faulted || !this.speaker) return;
    this.faulted = true;
    const node = driverNode(stream.device);
    const page = address - (address % PAGE_BYTES);
    const reason =
      access === "execute" ? "Execute access to a page marked NX" : "Page not present or supervisor privilege";
    if (address < ADDRESS_LIMIT) {
      const where = page === 0n ? "(nil)" : hex(page);
      this.write(
        `Memory access fault by GPU node-${node} (Agent handle: ${hex(node)}) on address ${where}. Reason: ${reason}.\n`,
      );
    } else {
      const error = "HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION: the address is beyond every legal range. code: 0x29";
      this.write(
        traceLine(this.speaker, 0, "rocdevice.cpp", `Callback: Queue ${hex(stream.id)} aborting with error : ${error}`),
      );
    }
  }

  close(): void {
    if (this.file !== undefined) closeSync(this.file);
    this.file = undefined;
  }

  private returned(speaker: Speaker, { name, perThread, memory }: Call, status: number, out: number): void {
    const stored = status === SUCCESS && (SHOWS_RESULT.test(name) || FROM_POOL.test(name)) && memory.isReadable(out, 8);
    const [result] = stored ? readArray(memory, out, "ptr", 1) : [];
    let value = "";
    if (result !== undefined && FROM_POOL.test(name)) {
      this.log(speaker, "pools", "hip_mempool_impl.cpp", `Pool AllocMem: ${hex(result)}, (nil)`);
    } else if (result !== undefined) {
      value = name.startsWith("hipStream") ? streamText(result) : hex(result);
    }
    this.log(
      speaker,
      "api",
      sourceFileOf(name),
      `${name}${perThread ? "_spt" : ""}: Returned ${statusName(status)} : ${value}`,
    );
  }

  private log(speaker: Speaker, topic: keyof typeof TOPICS, file: string, ...messages: string[]): void {
    if (this.mask & TOPICS[topic]) this.write(messages.map((text) => traceLine(speaker, INFO, file, text)).join(""));
  }

  private write(text: string): void {
    try {
      if (this.file === undefined) this.process.print("stderr", Buffer.from(text));
      else writeSync(this.file, text);
    } catch (error) {
      this.process.machine.options.onNote?.(`cannot write the trace: ${systemReason(error)}`);
    }
  }
}
