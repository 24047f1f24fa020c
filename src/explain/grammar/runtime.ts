import { hex } from "../../base/text.ts";
import { hipVersionOf, RELEASES } from "../../hip/releases.ts";
import type { FaultAccess, FaultFacts, FaultSource, LogEvent } from "../events.ts";
import { numberOf, PAGE } from "./text.ts";

/** One message of the ROCr, HIP or OpenMP runtime. */
export interface Rule {
  start: RegExp;
  /** Matches once the message is whole. Until then the next line may be the rest of it. */
  whole?: RegExp;
  read(text: string): LogEvent | undefined;
}

const QUEUE_ERRORS: Record<string, string> = {
  "0x29": "MEMORY_APERTURE_VIOLATION",
  "0x2a": "ILLEGAL_INSTRUCTION",
  "0x2b": "MEMORY_FAULT",
  "0x2d": "OUT_OF_REGISTERS",
  "0x1003": "INVALID_ALLOCATION",
  "0x1008": "OUT_OF_RESOURCES",
  "0x1009": "INVALID_PACKET_FORMAT",
  "0x100d": "INCOMPATIBLE_ARGUMENTS",
  "0x100f": "INVALID_ISA",
  "0x1016": "EXCEPTION",
};

const WAVE_SIGNALS: Record<string, string> = {
  MEMORY_VIOLATION: "SIGSEGV",
  ILLEGAL_INSTRUCTION: "SIGILL",
  ASSERT_TRAP: "SIGABRT",
};

const ADDRESS = /(?:address|addr:)\s+(\(nil\)|0x[0-9a-f]{1,16}(?:,[0-9a-f]{3})*|[0-9A-F]{16})(.{0,2})/i;

const field = (text: string, pattern: RegExp): string | undefined => pattern.exec(text)?.[1];
const fault = (source: FaultSource, facts: FaultFacts): LogEvent => ({ type: "fault", source, facts });

/** An address that was cut off or abridged (`0x7f4d...`) is left out: a part of one is a wrong one. */
function addressOf(text: string): string | undefined {
  const [, digits, after] = ADDRESS.exec(text) ?? [];
  if (digits === undefined || /^(?:\.\.|…|\w)/.test(after)) return undefined;
  if (digits === "(nil)") return "0x0";
  const value = BigInt(`0x${digits.replace(/^0x|,/gi, "")}`);
  // At the end of a line, only an address of full length cannot have been longer.
  const looksWhole = after.trim() !== "" || (value >= 2n ** 44n && value % BigInt(PAGE) === 0n);
  return looksWhole ? hex(value) : undefined;
}

function reasonOf(text: string): { reason?: string; access?: FaultAccess } {
  const reason = field(text, /(?:Reasons? ?:|node id \d+ :)\s*([A-Za-z][\w ,()-]{2,200})/i)?.trim();
  if (reason && /^Writ|, Write access/.test(reason)) return { reason, access: "write" };
  return reason && /Execute access/i.test(reason) ? { reason, access: "execute" } : { reason };
}

function queueErrorOf(text: string): FaultFacts {
  const number = field(text, /(?:code|status): ?(0x[0-9a-f]+)/i)?.toLowerCase();
  const named = field(text, /(HSA_STATUS_ERROR\w*)/);
  const error = named ?? (number && QUEUE_ERRORS[number] && `HSA_STATUS_ERROR_${QUEUE_ERRORS[number]}`);
  const known = Object.keys(QUEUE_ERRORS).find((code) => error === `HSA_STATUS_ERROR_${QUEUE_ERRORS[code]}`);
  const freeMegabytes = numberOf(field(text, /Available Free mem ?: ?(\d{1,9}) MB/));
  return { error, code: known ?? number, freeMegabytes, queue: field(text, /Queue (?:at )?(0x[0-9a-f]+) /i) };
}

const nodeOf = (text: string) => numberOf(field(text, /node(?:-| id )(\d{1,4})/i));
const targetOf = (text: string) =>
  field(text, /\b(gfx[0-9a-f]{3,4}(?::(?:sramecc|xnack)[+-])*|gfx[\d-]+-generic)(?![\w.])/);
const targetEvent = (type: "code-wanted" | "code-bundled", text: string): LogEvent | undefined => {
  const target = targetOf(text);
  return target === undefined ? undefined : { type, target };
};

const RULES: Rule[] = [
  {
    start: /[Mm]emory access fault by GPU \d+ \(agent/,
    whole: /Reasons: \w/,
    read: (text) => fault("openmp", { address: addressOf(text), ...reasonOf(text) }),
  },
  {
    start: /[Mm]emory\s+[Aa]ccess\s+[Ff]ault\s+by\s+GPU/,
    whole: /^.{0,40}node-\d+.{0,60}\bon address (?:0x[0-9a-f,]+|\(nil\)).{0,60}Reason: [^.]+\./i,
    read: (text) => fault("runtime", { node: nodeOf(text), address: addressOf(text), ...reasonOf(text) }),
  },
  {
    start: /Memory exception on virtual address/,
    read: (text) => fault("thunk", { node: nodeOf(text), address: addressOf(text), ...reasonOf(text) }),
  },
  {
    start: /\[GPU Memory Error\] Addr/,
    read: (text) => fault("openmp", { address: addressOf(text), ...reasonOf(text) }),
  },
  {
    start: /Memory Fault Error/,
    whole: /^Memory Fault Error(?! ?\[)|\]\s*$/,
    read(text) {
      const kernel = field(text, /kernel: (.+)\]/);
      return fault("hip", {
        host: field(text, /host: ([\w.-]+),/),
        device: numberOf(field(text, /GPU index: (\d+)/)),
        address: addressOf(text),
        kernel: kernel === "<unknown>" ? undefined : kernel,
      });
    },
  },
  {
    start: /HW Exception by GPU|Memory critical error by agent/,
    read: (text) => fault("hardware", { node: nodeOf(text), address: addressOf(text), ...reasonOf(text) }),
  },
  {
    start: /(?:Queue \S{1,20} )?[Aa]borting with (?:error ?:|status:)/,
    whole: /HSA_STATUS_ERROR\w*:.*code: ?0x\w+|status: 0x\w+/i,
    read(text) {
      const facts = queueErrorOf(text);
      return facts.error || /^Queue 0x/.test(text) ? fault("queue-abort", facts) : undefined;
    },
  },
  {
    start: /Queue at 0x[0-9a-f]+ inactivated due to async error/,
    whole: /HSA_STATUS_ERROR/,
    read: (text) => fault("queue-abort", queueErrorOf(text)),
  },
  {
    start: /HSA_STATUS_ERROR_(?:MEMORY_FAULT|MEMORY_APERTURE_VIOLATION|ILLEGAL_INSTRUCTION|EXCEPTION)\b/,
    read: (text) => fault("mention", { error: queueErrorOf(text).error }),
  },
  {
    // ROCm's debug agent prints every wave, and those that did nothing wrong with no reason or with another.
    start: /wave_\d+: pc=0x[0-9a-f]+ .{0,2000}?\(stopped, reason: (?:MEMORY_VIOLATION|ILLEGAL_INSTRUCTION|ASSERT_TRAP)/,
    read: (text) =>
      fault("debugger", {
        kernel: field(text, /^\S+ \S+ (?:\(kernel_code_entry=\S+ )?<(.+)>(?:,|\)? \(stopped)/),
        signal: WAVE_SIGNALS[field(text, /stopped, reason: (\w+)/) ?? ""],
      }),
  },
  {
    start: /Device-side assertion `/,
    read: (text) => fault("mention", { assertion: field(text, /`(.{1,500})' failed/) }),
  },
  {
    start: /0x[0-9a-f]{1,16}, 0x[0-9a-f]{1,16}, (?:System|VRAM|Scratch|LDS|Non-HSA)\b/,
    read(text) {
      const [base, size, memory] = text.split(/,? /);
      return { type: "neighbour", base: Number(base), size: Number(size), memory };
    },
  },
  {
    start: /Unable to find code object for all current devices/,
    read: () => ({ type: "code-missing", fatal: true }),
  },
  {
    start: /Cannot find CO in the bundle/,
    whole: /for ISA:? \S*gfx\w{3}/,
    read(text) {
      const [binary, isa = ""] = text.split(/\s+for ISA/);
      return { type: "code-missing", fatal: false, target: targetOf(isa), binary: field(binary, /bundle +(\S.*)/) };
    },
  },
  {
    start: /No compatible code objects found/,
    read: (text) => ({ type: "code-missing", fatal: true, target: targetOf(text) }),
  },
  {
    start: /(?:rocBLAS|rocblaslt) error: (?:Cannot read|Could not load) .{0,300}?TensileLibrary/,
    whole: /gfx\w{3}/,
    read: (text) => ({
      type: "code-missing",
      fatal: true,
      binary: text.startsWith("rocBLAS") ? "rocBLAS" : "hipBLASLt",
      target: targetOf(field(text, /(?:GPU arch|TensileLibrary_lazy_)(.{0,5}gfx[0-9a-f]+)/) ?? ""),
    }),
  },
  {
    start: /has no device code compatible with HIP arch/,
    read: () => ({ type: "code-missing", fatal: true, binary: "a kernel of ggml" }),
  },
  {
    start: /Error: Attempting to use hipBLASLt on an? unsupported architecture/,
    read: () => ({ type: "code-missing", fatal: true, binary: "hipBLASLt" }),
  },
  {
    start: /msg="amdgpu (?:\[\d+\] gfx\w+ )?is not supported/,
    read: (text) => ({ type: "code-missing", fatal: false, binary: "ollama", target: targetOf(text) }),
  },
  {
    // Up to ROCm 5, the first launch crashes here.
    start: / in hip::FatBinaryInfo::AddDevProgram/,
    read: () => ({ type: "code-missing", fatal: true, implied: true }),
  },
  {
    start: /Kokkos::View ERROR: /,
    read: (text) => fault("mention", { assertion: text.slice(0, 500) }),
  },
  { start: /amdgcn-amd-amdhsa--gfx\S{3,30} - \[Not Found\]/, read: (text) => targetEvent("code-wanted", text) },
  { start: /amdgcn-amd-amdhsa--gfx\S{3,30} - \[code object/, read: (text) => targetEvent("code-bundled", text) },
  { start: /^\s*amdgcn-amd-amdhsa--gfx\S{3,30}\s*$/, read: (text) => targetEvent("code-wanted", text) },
  { start: /Missing CO for these ISAs/, read: () => ({ type: "code-missing", fatal: false }) },
  { start: /continue parsing remaining modules/, read: () => ({ type: "code-skipped" }) },
  {
    start:
      /:\d{1,8}\] (?:\*\*\* Process received signal|Signal: Abort)|[Pp]rocess \d{1,10} \([^)]{1,20}\) of user \d+ terminated abnormally with signal 6/,
    read: (text) => ({ type: "aborted", pid: Number(field(text, /(\d+)/)) }),
  },
  { start: /\bsrun: |\bslurmstepd: /, read: () => ({ type: "launcher", name: "srun" }) },
  { start: /Test command: |\d Test +#\d/, read: () => ({ type: "launcher", name: "ctest" }) },
  {
    start: /HIP Version: \d+\.\d+\.\d{5}\b.{0,30}Direct Dispatch/,
    read(text) {
      const [major, minor, build] = text.match(/\d+/g)?.map(Number) ?? [];
      const release = RELEASES.find(({ hipVersion }) => hipVersion === hipVersionOf(major, minor, build));
      return release && { type: "release", name: release.name };
    },
  },
  {
    start: /HIP Library Path: \S*\/rocm-\d+\.\d+\.\d+\//,
    read: (text) => ({ type: "release", name: field(text, /rocm-(\d+\.\d+\.\d+)/) ?? "" }),
  },
];

const ANY_START = new RegExp(RULES.map((rule) => `(${rule.start.source})`).join("|"), "g");

/** Cuts a line at the start of each message in it: processes that share a terminal print into each other's lines. */
export function findMessages(text: string): { rule: Rule; index: number; text: string }[] {
  const found: { rule: Rule; index: number; text: string }[] = [];
  ANY_START.lastIndex = 0;
  for (let match = ANY_START.exec(text); match; match = ANY_START.exec(text)) {
    const last = found.at(-1);
    // A status name is a message only where it is not part of one.
    if (last?.rule.whole && match[0].startsWith("HSA_STATUS")) continue;
    if (last) last.text = last.text.slice(0, match.index - last.index);
    const rule = RULES[match.findIndex((group, index) => index > 0 && group !== undefined) - 1];
    found.push({ rule, index: match.index, text: text.slice(match.index, match.index + 4096) });
  }
  return found;
}
