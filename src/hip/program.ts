// One process of the user's program, as handlers see it. src/host provides it.
import { hex } from "../base/text.ts";

/** Thrown by any access to addresses that the process has not mapped, or after its end. */
export class BadAddress extends Error {
  constructor(
    readonly address: number,
    readonly access: "read" | "write",
  ) {
    super(`cannot ${access} the program's memory at ${hex(address)}`);
  }
}

/** Usable at any time, in or out of a call. Each access is one system call, whatever its size. */
export interface ProgramMemory {
  read(address: number, length: number): Uint8Array;
  /** With `arena.bytes(...)` as the array, these two are the bulk copies. */
  readInto(address: number, target: Uint8Array): void;
  write(address: number, source: Uint8Array): void;
  /** Reads up to the terminating zero. */
  string(address: number): string;
  /** Whether both ends of the range can be read. */
  isReadable(address: number, length: number): boolean;
}

/** A bundle that a static constructor registered. There is one object for each. */
export interface FatBinary {
  /** What `__hipRegisterFatBinary` returned. */
  readonly handle: number;
  /** Where the bundle starts in the process. Its size is not known. */
  readonly address: number;
  /** If its code is in kpack archives: its number in its file. `address` is then that of the reference to them. */
  readonly packedUnit?: number;
}

/** There is one object for each registration. */
export interface RegisteredSymbol {
  readonly kind: "kernel" | "variable" | "texture" | "surface";
  readonly binary: FatBinary;
  /** Mangled, as in the code object. */
  readonly name: string;
  /** For variables. */
  readonly size: number;
}

/** What `__hipRegisterFatBinary`, `Function`, `Var`, `Texture` and `Surface` recorded. They have no handlers. */
export interface Registry {
  symbol(hostAddress: number): RegisteredSymbol | undefined;
  binary(handle: number): FatBinary | undefined;
  allBinaries(): FatBinary[];
}

export interface Program {
  /** 5, 6 or 7: the soname that it asked for, which decides struct layouts. */
  readonly abi: number;
  readonly memory: ProgramMemory;
  readonly registry: Registry;

  /** The address of a C string that lasts as long as the process. */
  constantString(text: string): number;
  /** Calls a C function of up to three integer arguments on a thread of the runtime's own. */
  callBack(functionAddress: number, args: number[]): Promise<number>;
  /** What `Call.giveDescriptor` was given, if `descriptor` is a copy of one that it made, in whichever process. */
  behindDescriptor(descriptor: number): object | undefined;

  /** Makes the next launch of every kernel wait for its answer again; see `Call.allowQueuing`. */
  revokeQueuing(): void;
}
