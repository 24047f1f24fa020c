import { detached, hex } from "../../base/text.ts";
import type { Emit, FaultAccess, FaultFacts, FaultStatus, LogLine } from "../events.ts";
import { numberOf, PAGE } from "./text.ts";

/** The rows of a block, in the order that the driver prints them. */
const ROWS = [
  /\[((?:gfx|mm)hub)\d*\].{0,20} page fault \(src_id|GPU fault detected: \d+/,
  /(?:for process|in process| Process|information: process) (.{0,16}?) ?pid (\d{1,10}) thread (?:(.{1,16}?) pid \d)?/,
  /(?:in page starting at address|at page) (0x[0-9a-f]{16})\b|PROTECTION_FAULT_ADDR +(0x[0-9a-f]{8})\b/i,
  /VM_L2_PROTECTION_FAULT_STATUS\w*: ?(0x[0-9a-f]{8})\b/i,
  /Faulty UTCL2 client ID: (.{1,30}?) \(0x|VM fault \(0x\w+, vmid \d+.{0,60}, (read|write) from '(\w+)/,
];
const [HEADER, PROCESS, ADDRESS, STATUS, CLIENT] = ROWS.keys();
const ANY_ROW = new RegExp(ROWS.map((row) => row.source).join("|"), "i");
const PCI = /\b([0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.\d):/;
/** The graphics hub's client numbers that are the same from gfx9 on. */
const GFX_CLIENTS: Record<number, string> = {
  4: "CPF",
  5: "CPC",
  6: "CPG",
  7: "RLC",
  8: "TCP",
  9: "SQC (inst)",
  10: "SQC (data)",
};
const BATCH = 10_000;

export const pciIn = (text: string): string | undefined => PCI.exec(text)?.[1];

export function processIn(text: string): string | undefined {
  const [, name, pid] = ROWS[PROCESS].exec(text) ?? [];
  return name?.trim() ? detached(`pid ${pid} (${name.trim()})`) : undefined;
}

interface Row {
  step: number;
  text: string;
  pci?: string;
  at: LogLine;
}

interface Block {
  facts: FaultFacts;
  at: LogLine;
  step: number;
  hub?: string;
}

/** Reads the amdgpu driver's page fault blocks. Those of different GPUs interleave, and a journal may run backwards. */
export class DmesgGrammar {
  private rows: Row[] = [];
  private readonly open = new Map<string | undefined, Block>();

  constructor(private readonly emit: Emit) {}

  read(text: string, at: LogLine): boolean {
    if (!ANY_ROW.test(text)) return false;
    const kept = detached(text.slice(0, 1000));
    const pci = pciIn(kept) ?? this.rows.at(-1)?.pci;
    const step = ROWS.findIndex((row) => row.test(kept));
    if (step >= 0) this.rows.push({ step, text: kept, pci, at });
    if (this.rows.length >= BATCH) this.assemble();
    return true;
  }

  flush(): void {
    this.assemble();
    const blocks = [...this.open.values()].sort((a, b) => a.at.line - b.at.line);
    this.open.clear();
    for (const block of blocks) this.close(block);
  }

  private assemble(): void {
    if (runsBackwards(this.rows)) this.rows.reverse();
    for (const row of this.rows) {
      let block = this.open.get(row.pci);
      if (!block || row.step <= block.step) {
        if (block) this.close(block);
        block = { facts: { pci: row.pci }, at: row.at, step: row.step };
        this.open.set(row.pci, block);
      }
      block.step = row.step;
      for (const [step, pattern] of ROWS.entries()) {
        const match = pattern.exec(row.text);
        if (match) fill(block, step, match);
      }
    }
    this.rows = [];
  }

  private close({ facts, at, hub }: Block): void {
    // The driver names a process in other messages too, such as a ring timeout.
    if (hub === undefined && facts.address === undefined && facts.status === undefined) return;
    if (hub === "gfxhub" && facts.status) facts.client ??= GFX_CLIENTS[facts.status.clientId];
    this.emit({ type: "fault", source: "dmesg", facts }, at, {});
  }
}

function runsBackwards(rows: Row[]): boolean {
  const last = new Map<string | undefined, number>();
  let rising = 0;
  for (const { pci, step } of rows) {
    rising += Math.sign(step - (last.get(pci) ?? step));
    last.set(pci, step);
  }
  return rising < 0 && rows[0].step !== HEADER && rows.length > 2;
}

function fill(block: Block, step: number, match: RegExpExecArray): void {
  const { facts } = block;
  if (step === HEADER || match[2] === "read" || match[2] === "write") {
    facts.vmid ??= numberOf(/vm_?id[: ](\d+)\D/.exec(match.input)?.[1]);
    facts.pasid ??= numberOf(/pas_?id[: ](\d+)\D/.exec(match.input)?.[1]);
  }
  if (step === HEADER) {
    block.hub = match[1] ?? "";
  } else if (step === PROCESS) {
    facts.pid = Number(match[2]) || undefined;
    facts.process = match[1].trim() || undefined;
    facts.processThread = match[3]?.trim() || undefined;
  } else if (step === ADDRESS) {
    facts.address = hex(match[1] ? BigInt(match[1]) : Number(match[2]) * PAGE);
  } else if (step === STATUS) {
    facts.status = decodeStatus(Number(match[1]));
    facts.access = facts.status && accessOf(facts.status);
  } else if (step === CLIENT && match[2]) {
    facts.access = match[2] as FaultAccess;
    facts.client = match[3];
  } else if (step === CLIENT && facts.status) {
    facts.client = match[1];
  }
}

/** Zero means that an earlier block took the status, and all ones that the register could not be read. */
function decodeStatus(word: number): FaultStatus | undefined {
  if (word === 0 || word === 0xffffffff) return undefined;
  const bits = (first: number, count: number) => (word >>> first) & ((1 << count) - 1);
  return {
    word: `0x${word.toString(16).padStart(8, "0")}`,
    moreFaults: bits(0, 1) === 1,
    walkerError: bits(1, 3),
    permissionFaults: bits(4, 4),
    mappingError: bits(8, 1) === 1,
    clientId: bits(9, 9),
    write: bits(18, 1) === 1,
    atomic: bits(19, 1) === 1,
    vmid: bits(20, 4),
  };
}

function accessOf(status: FaultStatus): FaultAccess {
  if (status.write) return "write";
  return status.permissionFaults & 8 ? "execute" : "read";
}
