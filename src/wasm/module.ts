import { ByteWriter, type Code, unsigned, type WasmType } from "./code.ts";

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

const name = (text: string): Code => [unsigned(text.length), [...Buffer.from(text, "latin1")]];
const vector = (items: readonly Code[]): Code => [unsigned(items.length), items];
const section = (items: readonly Code[]): ByteWriter => new ByteWriter().write(vector(items));

/** A module of one exported function. */
export class ModuleBuilder {
  private readonly typeIndexes = new Map<string, number>();
  private readonly types: Code[] = [];
  private readonly imports: { callee: Callee; type: number }[] = [];
  private table?: WebAssembly.Table;
  private readonly body = new ByteWriter();
  private readonly type: number;

  /** `label` names the function in profiles. */
  constructor(
    private readonly label: string,
    signature: Signature,
    build: (fn: FunctionBuilder) => Code,
  ) {
    const fn = new FunctionBuilder(this, signature);
    const code = build(fn);
    this.body.write([vector(fn.localTypes.map((type) => [1, type])), code, 0x0b]);
    this.type = this.typeOf(signature);
  }

  call(callee: Callee, signature: Signature, ...args: Code[]): Code {
    // One JavaScript function can serve under several signatures.
    const type = this.typeOf(signature);
    const index = this.imports.findIndex((entry) => entry.callee === callee && entry.type === type);
    return [args, 0x10, unsigned(index < 0 ? this.imports.push({ callee, type }) - 1 : index)];
  }

  /** A module may use one table. */
  callIndirect(table: WebAssembly.Table, index: Code, signature: Signature, ...args: Code[]): Code {
    this.table = table;
    return [args, index, 0x11, unsigned(this.typeOf(signature)), 0];
  }

  bytes(): Uint8Array<ArrayBuffer> {
    const imports: Code[] = this.imports.map(({ type }, index) => [name("f"), name(`${index}`), 0, unsigned(type)]);
    imports.push([name("env"), name("memory"), 2, SHARED_MEMORY64]);
    if (this.table) imports.push([name("env"), name("table"), 1, 0x70, 0, 0]);
    const own = unsigned(this.imports.length);
    const names = new ByteWriter().write([name("name"), 1]).writeSized(section([[own, name(this.label)]]));
    const out = new ByteWriter().write(HEADER);
    out.write(1).writeSized(section(this.types));
    out.write(2).writeSized(section(imports));
    out.write(3).writeSized(section([unsigned(this.type)]));
    out.write(7).writeSized(section([[name("run"), 0, own]]));
    out.write(10).writeSized(new ByteWriter().write(1).writeSized(this.body));
    return out.write(0).writeSized(names).bytes();
  }

  instantiate<F extends Callee>(memory: WebAssembly.Memory): F {
    const imports = { f: { ...this.imports.map(({ callee }) => callee) }, env: { memory, table: this.table } };
    const module = new WebAssembly.Module(this.bytes());
    return new WebAssembly.Instance(module, imports as unknown as WebAssembly.Imports).exports.run as F;
  }

  private typeOf({ params, result }: Signature): number {
    const key = `${params}:${result}`;
    let index = this.typeIndexes.get(key);
    if (index === undefined) {
      index = this.types.push([0x60, vector(params), vector(result ? [result] : [])]) - 1;
      this.typeIndexes.set(key, index);
    }
    return index;
  }
}

/** Node 20 cannot make a 64-bit memory from JavaScript, but a module can export one. */
export function createMemory(): WebAssembly.Memory {
  const out = new ByteWriter().write(HEADER);
  out.write(5).writeSized(section([SHARED_MEMORY64]));
  out.write(7).writeSized(section([[name("memory"), 2, 0]]));
  return new WebAssembly.Instance(new WebAssembly.Module(out.bytes())).exports.memory as WebAssembly.Memory;
}
