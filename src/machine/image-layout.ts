import type { Outline } from "../code/outline.ts";

const MAX_PADDING = 4096;

/** Virtual addresses of a code object that a kernel may use. */
export interface ImagePart {
  low: number;
  high: number;
  writable: boolean;
  /** Mangled; absent for code and for data that has no symbol. */
  variable?: string;
}

/**
 * Splits a code object into its variables, each exact to the byte, and the rest. The padding between variables belongs
 * to neither, wherever we can tell that it is padding: constants such as strings have no symbols, and nor have the
 * file-local variables of stripped code.
 */
export function imageParts(code: Outline): ImagePart[] {
  const { segments } = code;
  // The compiler's one-byte id of the source file is no variable of the program's, and would hide overruns.
  const variables = code.variables.filter(({ name, size }) => size > 0 && !name.startsWith("__hip_cuid_"));
  const allNamed = code.sections.some(({ name }) => name === ".symtab");
  const sections = code.sections.filter(({ loaded, size }) => loaded && size > 0);
  const areas = sections.length > 0 ? sections : segments.map((it) => ({ ...it, name: "", size: it.memorySize }));
  const parts: ImagePart[] = [];
  let next = 0;
  let at = 0;
  for (const { name, address, size } of areas.toSorted((a, b) => a.address - b.address)) {
    const end = Math.min(address + size, code.imageSize);
    const writable = segments.some(
      (it) => it.writable && it.address <= address && address < it.address + it.memorySize,
    );
    const onlyVariables = allNamed && (name === ".bss" || name === ".data");
    const addGap = (high: number): void => {
      if (high > at && !(onlyVariables && high - at < MAX_PADDING)) parts.push({ low: at, high, writable });
    };
    at = Math.max(at, address);
    for (; next < variables.length && variables[next].address < end; next++) {
      const variable = variables[next];
      if (variable.address < at) continue;
      addGap(variable.address);
      at = variable.address + variable.size;
      // The host may set even a constant, and only the compiler keeps kernels from doing so.
      parts.push({ low: variable.address, high: at, writable: true, variable: variable.name });
    }
    addGap(end);
    at = Math.max(at, end);
  }
  return parts;
}
