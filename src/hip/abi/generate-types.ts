// Writes types.generated.ts: `npm run generate:types -- INCLUDE5 INCLUDE6 INCLUDE7 PYTHON`. The first three are folders
// that hold the `hip` headers of each soname (5.2, 6.2 and 7.2). The last holds AMD's package rocm-bindings-hip for the
// newest release, whose enumerators are added. The compiler confirms every size and offset.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";

const words = (list: string): string[] => list.trim().split(/\s+/);

/** By soname. An older soname lists only the structs that it lays out otherwise, which get the suffix V5 or V6. */
const STRUCTS: Record<number, string[]> = {
  5: words("hipDeviceProp_t HIP_MEMCPY3D hipMemAllocationProp"),
  6: words("HIP_MEMSET_NODE_PARAMS"),
  7: words(`hipDeviceProp_tR0600 hipFuncAttributes hipPointerAttribute_t hipLaunchParams hipFunctionLaunchParams
    hipLaunchConfig_t HIP_LAUNCH_CONFIG hipLaunchAttribute hipStreamBatchMemOpParams
    hipPitchedPtr hipExtent hipMemcpy3DParms hipMemcpy3DPeerParms hipMemcpy3DBatchOp hip_Memcpy2D HIP_MEMCPY3D
    hipMemLocation hipMemAccessDesc hipMemPoolProps hipMemAllocationProp
    hipKernelNodeParams hipMemsetParams hipHostNodeParams hipMemAllocNodeParams hipBatchMemOpNodeParams
    hipGraphInstantiateParams hipChannelFormatDesc HIP_ARRAY_DESCRIPTOR HIP_ARRAY3D_DESCRIPTOR
    hipResourceDesc hipResourceViewDesc hipTextureDesc HIP_RESOURCE_DESC HIP_RESOURCE_VIEW_DESC HIP_TEXTURE_DESC
    textureReference`),
};
const ENUMS = words(`hipError_t hipDeviceAttribute_t hipLimit_t hipPointer_attribute hipLaunchAttributeID
  hipStreamBatchMemOpType hipGraphNodeType hipJitOption hipJitInputType hipArray_Format hipChannelFormatKind
  hipResourceType`);

/** The part of clang's syntax tree that is read. */
interface Node {
  id: string;
  kind: string;
  name?: string;
  tagUsed?: string;
  isBitfield?: boolean;
  value?: string;
  type?: { qualType: string };
  decl?: { id: string };
  inner?: Node[];
}

/** A C type as an expression of ../struct.ts. `fields` are those of a struct or union, with their offsets. */
interface Shape {
  source: string;
  size: number;
  alignment: number;
  fields?: [name: string, offset: number, shape: Shape][];
}

const scalar = (name: string, size: number): Shape => ({ source: `"${name}"`, size, alignment: size });
const SCALARS: [RegExp, Shape][] = [
  [/\*/, scalar("ptr", 8)],
  [/^size_t$/, scalar("size", 8)],
  [/^(uint64_t|(unsigned )?long long)$/, scalar("u64", 8)],
  [/^int$/, scalar("int", 4)],
  [/^(uint32_t|unsigned int|enum .*)$/, scalar("uint", 4)],
  [/^unsigned short$/, scalar("u16", 2)],
  [/^(_Bool|bool|(unsigned )?char)$/, scalar("u8", 1)],
  [/^float$/, scalar("float", 4)],
];
const alignUp = (value: number, step: number): number => Math.ceil(value / step) * step;
const INCLUDES = "#include <stdbool.h>\n#include <stddef.h>\n#include <hip/hip_runtime_api.h>\n";

class Headers {
  private readonly byId = new Map<string, Node>();
  private readonly byName = new Map<string, Node>();

  constructor(private readonly folder: string) {
    const index = (node: Node): void => {
      if (node.inner) this.byId.set(node.id, node);
      if (node.inner && node.kind === "RecordDecl") this.byName.set(`${node.tagUsed} ${node.name}`, node);
      if (node.kind === "TypedefDecl" && node.name) this.byName.set(node.name, node);
      node.inner?.forEach(index);
    };
    index(JSON.parse(this.compile("", "-Xclang", "-ast-dump=json")));
  }

  /** Throws unless the compiler agrees. */
  checked(name: string): Shape {
    const type = this.byName.has(name) ? name : `struct ${name}`;
    const shape = this.shapeOf(type);
    const offsets = shape.fields?.map(([field, offset]) => `offsetof(${type}, ${field}) == ${offset}`) ?? [];
    this.compile([`sizeof(${type}) == ${shape.size}`, ...offsets].map((it) => `_Static_assert(${it}, "");`).join("\n"));
    return shape;
  }

  enumerators(name: string): [string, number][] {
    const declaration =
      this.declarationOf(this.byName.get(name)) ?? [...this.byId.values()].find((it) => it.name === name);
    const given = (node: Node): string | undefined => node.value ?? (node.inner && given(node.inner[0]));
    let value = -1;
    return (declaration?.inner ?? [])
      .filter(({ kind }) => kind === "EnumConstantDecl")
      .map((node) => {
        value = Number(given(node) ?? value + 1);
        return [node.name ?? "", value];
      });
  }

  private compile(code: string, ...flags: string[]): string {
    const options = ["-x", "c", "-w", "-fsyntax-only", "-D__HIP_PLATFORM_AMD__", `-I${this.folder}`, ...flags, "-"];
    return execFileSync("clang-22", options, { input: INCLUDES + code, encoding: "utf8", maxBuffer: 2 ** 28 });
  }

  /** The struct, union or enum that a typedef names. */
  private declarationOf(node: Node | undefined): Node | undefined {
    if (node?.decl) return this.byId.get(node.decl.id);
    return node?.inner && this.declarationOf(node.inner[0]);
  }

  /** `unnamed` is the struct or union that was declared just before. */
  private shapeOf(type: string, field = "", unnamed?: Node): Shape {
    const [, element, length] = /^(.*?)\[(\d+)\]$/.exec(type) ?? [];
    if (element) {
      const { source, size, alignment } = this.shapeOf(element);
      const ofBytes = /name$/i.test(field) ? `text(${length})` : `bytes(${length})`;
      return { source: size === 1 ? ofBytes : `array(${source}, ${length})`, size: size * Number(length), alignment };
    }
    if (unnamed && /\((unnamed|anonymous)/.test(type)) return this.recordShape(unnamed);
    const known = SCALARS.find(([pattern]) => pattern.test(type));
    if (known) return known[1];
    if (type === "dim3") return this.shapeOf("uint32_t[3]");
    const node = this.byName.get(type);
    if (!node) throw new Error(`there is no type ${type}`);
    if (node.kind === "RecordDecl") return this.recordShape(node);
    if (node.type?.qualType.includes("*")) return this.shapeOf("*");
    const declaration = this.declarationOf(node);
    if (declaration?.kind === "EnumDecl") return this.shapeOf("uint32_t");
    return declaration?.kind === "RecordDecl" ? this.recordShape(declaration) : this.shapeOf(node.type?.qualType ?? "");
  }

  private recordShape({ inner = [], tagUsed }: Node): Shape {
    // The only struct of bit fields, hipDeviceArch_t, fits one word.
    if (inner.some(({ isBitfield }) => isBitfield)) return this.shapeOf("uint32_t");
    const fields: NonNullable<Shape["fields"]> = [];
    let [end, alignment] = [0, 1];
    for (const [at, { kind, name, type }] of inner.entries()) {
      if (kind !== "FieldDecl" || !type) continue;
      const unnamed = inner.slice(0, at).findLast((node) => node.kind === "RecordDecl");
      const shape = this.shapeOf(type.qualType.replace(/^const /, ""), name, unnamed);
      const offset = tagUsed === "union" ? 0 : alignUp(end, shape.alignment);
      for (const [own, within, part] of name ? [[name, 0, shape] as const] : (shape.fields ?? [])) {
        if (!/reserved|^pad$/i.test(own) || own === "reservedSharedMemPerBlock")
          fields.push([own, offset + within, part]);
      }
      end = Math.max(end, offset + shape.size);
      alignment = Math.max(alignment, shape.alignment);
    }
    const size = alignUp(end, alignment);
    const members = fields.map(([name, offset, { source }]) => `${name}: [${offset}, ${source}]`);
    return { source: `laidOut(${size}, ${alignment}, { ${members.join(", ")} })`, size, alignment, fields };
  }
}

function laterEnumerators(folder: string): Record<string, Record<string, number>> {
  const code = `import json, sys, rocm.bindings.hip as hip
print(json.dumps({name: {key: int(value) for key, value in getattr(hip, name).__members__.items()} for name in sys.argv[1:]}))`;
  return JSON.parse(execFileSync("python3", ["-c", code, ...ENUMS], { cwd: folder, encoding: "utf8" }));
}

const [five, six, seven, python] = process.argv.slice(2);
if (!python) throw new Error("name the three folders of headers, and the folder of Python bindings");
const headers: Record<number, Headers> = { 5: new Headers(five), 6: new Headers(six), 7: new Headers(seven) };
const later = laterEnumerators(python);

const structs = Object.entries(STRUCTS).flatMap(([soname, names]) =>
  names.map((name) => {
    const { source } = headers[Number(soname)].checked(name);
    return `export const ${name}${soname === "7" ? "" : `V${soname}`} = ${source};`;
  }),
);
const enums = ENUMS.map((name) => {
  // The markers at the ends of ranges move as enumerators are added.
  const isMarker = (key: string): boolean => /(Begin|End|TypeCount|Range|Tbd|AttributeMax)$/.test(key);
  const values = new Map(headers[7].enumerators(name).filter(([key]) => !isMarker(key)));
  for (const [key, value] of Object.entries(later[name]).filter(([key]) => !isMarker(key))) {
    if ((values.get(key) ?? value) !== value) throw new Error(`${key} has changed its value`);
    values.set(key, value);
  }
  return `export const ${name} = {\n${[...values].map(([key, value]) => `  ${key}: ${value},\n`).join("")}} as const;`;
});
const heading = `// Generated by generate-types.ts from HIP's headers and AMD's Python bindings. Do not edit.
import { array, bytes, laidOut, text } from "../struct.ts";`;
writeFileSync("src/hip/abi/types.generated.ts", `${[heading, ...structs, ...enums].join("\n\n")}\n`);
