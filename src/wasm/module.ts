import { type Code, flattened, sized, unsigned, type WasmType } from "./code.ts";
import { coldModule } from "./features.ts";

/** Every module works on one shared memory of this size. */
export const MEMORY_BYTES = 2 ** 34;
const PAGES = MEMORY_BYTES / 65536;
const SHARED_MEMORY64: Code = [0x07, unsigned(PAGES), unsigned(PAGES)];
const HEADER = [0x00, 0x61, 0x73, 0x6d, 1, 0, 0, 0];

export interface Signature {
  params: readonly WasmType[];
  result?: WasmType;
}

/** A JavaScript function or another module's export. i64 values cross as bigints. */
export type Callee = (...args: never[]) => unknown;

export class Local {
  readonly get: Code;

  constructor(private readonly index: Code) {
    this.get = [0x20, index];
  }

  set(value: Code): Code {
    return [value, 0x21, this.index];
  }

  tee(value: Code): Code {
    return [value, 0x22, this.index];
  }
}

export class FunctionBuilder {
  readonly params: Local[];
  readonly localTypes: WasmType[] = [];

  constructor(
    readonly module: ModuleBuilder,
    readonly signature: Signature,
  ) {
    this.params = signature.params.map((_, index) => new Local(index));
  }

  local(type: WasmType): Local {
    return new Local(unsigned(this.params.length + this.localTypes.push(type) - 1));
  }
}

function name(text: string): Code {
  const bytes = [unsigned(text.length)];
  for (let at = 0; at < text.length; at++) bytes.push(text.charCodeAt(at) & 0x7f);
  return bytes;
}

const vector = (items: readonly Code[]): Code => [unsigned(items.length), items];
const section = (id: number, items: readonly Code[]): Code => [id, sized(vector(items))];
const MEMORY_IMPORT = flattened([name("env"), name("memory"), 2, SHARED_MEMORY64]);
const TABLE_IMPORT = flattened([name("env"), name("table"), 1, 0x70, 0, 0]);
const [FUNCTIONS, RUN, NAMES] = ["f", "run", "name"].map(name);

function isSame(a: Signature, b: Signature): boolean {
  if (a.result !== b.result || a.params.length !== b.params.length) return false;
  for (let at = 0; at < a.params.length; at++) if (a.params[at] !== b.params[at]) return false;
  return true;
}

const exported = new WeakSet<Callee>();

function link<F extends Callee>(module: WebAssembly.Module, imports: object): F {
  const run = new WebAssembly.Instance(module, imports as WebAssembly.Imports).exports.run as F;
  exported.add(run);
  return run;
}

type Forwarders = WeakMap<Callee, { signature: Signature; run: Callee }[]>;
const forwardersOn = new WeakMap<WebAssembly.Memory, Forwarders>();

/** V8 compiles a wrapper for each module that imports a JavaScript function, so only one module imports each. */
function inWebAssembly(callee: Callee, signature: Signature, memory: WebAssembly.Memory): Callee {
  if (exported.has(callee)) return callee;
  const forwarders: Forwarders = forwardersOn.get(memory) ?? new WeakMap();
  const known = forwarders.get(callee) ?? [];
  let run = known.find((it) => isSame(it.signature, signature))?.run;
  if (run) return run;
  const build = (fn: FunctionBuilder): Code => fn.module.call(callee, signature, ...fn.params.map(({ get }) => get));
  run = link(coldModule(new ModuleBuilder("forwarder", signature, build).bytes()), { f: [callee], env: { memory } });
  forwardersOn.set(memory, forwarders.set(callee, [...known, { signature, run }]));
  return run;
}

/** The bytes of a cold module that imports nothing but the memory. */
export class SavedModule {
  constructor(private readonly bytes: Uint8Array<ArrayBuffer>) {}

  instantiate<F extends Callee>(memory: WebAssembly.Memory): F {
    return link(coldModule(this.bytes), { env: { memory } });
  }
}

/** A module of one exported function. */
export class ModuleBuilder {
  private readonly types: Signature[] = [];
  private readonly callees: Callee[] = [];
  private readonly calleeTypes: number[] = [];
  private table?: WebAssembly.Table;
  private readonly body: Code;
  private readonly type: number;

  /** `label` names the function in profiles. A cold one may run only a few times. */
  constructor(
    private readonly label: string,
    signature: Signature,
    build: (fn: FunctionBuilder) => Code,
    private readonly isCold = false,
  ) {
    const fn = new FunctionBuilder(this, signature);
    const code = build(fn);
    this.body = [vector(fn.localTypes.map((type) => [1, type])), code, 0x0b];
    this.type = this.typeOf(signature);
  }

  call(callee: Callee, signature: Signature, ...args: Code[]): Code {
    // One JavaScript function can serve under several signatures.
    const type = this.typeOf(signature);
    const { callees, calleeTypes } = this;
    let index = callees.indexOf(callee);
    while (index >= 0 && calleeTypes[index] !== type) index = callees.indexOf(callee, index + 1);
    if (index < 0) {
      index = callees.push(callee) - 1;
      calleeTypes.push(type);
    }
    return [args, 0x10, unsigned(index)];
  }

  /** A module may use one table. */
  callIndirect(table: WebAssembly.Table, index: Code, signature: Signature, ...args: Code[]): Code {
    this.table = table;
    return [args, index, 0x11, unsigned(this.typeOf(signature)), 0];
  }

  /** Whether its bytes would make a `SavedModule`. */
  get importsOnlyMemory(): boolean {
    return this.callees.length === 0 && !this.table;
  }

  bytes(): Uint8Array<ArrayBuffer> {
    const types = this.types.map(({ params, result }) => [0x60, vector(params), vector(result ? [result] : [])]);
    const imports = this.calleeTypes.map((type, index): Code => [FUNCTIONS, name(`${index}`), 0, unsigned(type)]);
    imports.push(MEMORY_IMPORT);
    if (this.table) imports.push(TABLE_IMPORT);
    const own = unsigned(this.callees.length);
    return flattened([
      HEADER,
      section(1, types),
      section(2, imports),
      section(3, [unsigned(this.type)]),
      section(7, [[RUN, 0, own]]),
      section(10, [sized(this.body)]),
      [0, sized([NAMES, section(1, [[own, name(this.label)]])])],
    ]);
  }

  instantiate<F extends Callee>(memory: WebAssembly.Memory): F {
    const module = this.isCold ? coldModule(this.bytes()) : new WebAssembly.Module(this.bytes());
    const f = this.callees.map((callee, at) => inWebAssembly(callee, this.types[this.calleeTypes[at]], memory));
    return link(module, { f, env: { memory, table: this.table } });
  }

  private typeOf(signature: Signature): number {
    const { types } = this;
    for (let index = 0; index < types.length; index++) {
      if (types[index] === signature || isSame(types[index], signature)) return index;
    }
    return types.push(signature) - 1;
  }
}

/** Node 20 cannot make a 64-bit memory from JavaScript, but a module can export one. */
export function createMemory(): WebAssembly.Memory {
  const bytes = flattened([HEADER, section(5, [SHARED_MEMORY64]), section(7, [[name("memory"), 2, 0]])]);
  return new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports.memory as WebAssembly.Memory;
}
