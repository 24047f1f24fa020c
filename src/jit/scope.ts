// Turns nodes into statements. A value that is used once stays inside the expression that uses it; others get a local.
import { type Code, V128, type WasmType, when } from "../wasm/code.ts";
import type { FunctionBuilder, Local } from "../wasm/module.ts";
import { i32, i32x4, v128 } from "../wasm/ops.ts";
import type { Environment } from "./environment.ts";
import { eagerArguments, type Node, reachable } from "./node.ts";
import { pin, planPins, withLateLoads } from "./pins.ts";
import { repeatsScalarOperands, SCALAR_TYPE, scalarOperation } from "./scalar-ops.ts";
import {
  extractLane,
  isWide,
  joinLanes,
  type Lanes,
  splat,
  type VectorOperands,
  vectorConstant,
  vectorOperation,
} from "./vector-ops.ts";

const MAX_EXPRESSION_DEPTH = 24;

export interface ScopeContext {
  fn: FunctionBuilder;
  environment: Environment;
  temporary(type: WasmType): Local;
  /** The code of a leaf: one scalar, or one vector. */
  leaf(node: Node, scope: Scope): Code;
  /** The mask of the active lanes among the four, unless all are. */
  activeLanes?: Code;
  limitsPressure?: boolean;
}

interface Emitted {
  parts: Code[];
  /** How deeply its expression nests; 0 once it is in locals. */
  depth: number;
}

/** The words of a constant, low first. */
function constantWords(node: Node): number[] | undefined {
  if (node.bits !== undefined) return [node.type === "bool" ? -node.bits : node.bits];
  if (node.operator === "bitcast") return constantWords(node.args[0]);
  const isPair = node.operator === "pack" && node.args.every((arg) => arg.bits !== undefined);
  return isPair ? node.args.map((arg) => arg.bits as number) : undefined;
}

/** A straight stretch of code. It may use what the scopes around it have put in locals. */
export class Scope implements VectorOperands {
  readonly statements: Code[] = [];
  readonly environment: Environment;
  private readonly emitted = new Map<Node, Emitted>();
  private readonly splats = new Map<Node, Code>();

  constructor(
    private readonly context: ScopeContext,
    private readonly parent?: Scope,
  ) {
    this.environment = context.environment;
  }

  /** Puts the roots in locals, so that later stores cannot change them. */
  evaluate(roots: readonly Node[]): void {
    const uses = new Map<Node, number>(roots.map((root) => [root, 2]));
    let nodes = reachable(roots, (node) => (this.find(node) ? [] : eagerArguments(node))).filter(
      (node) => !this.find(node),
    );
    for (const node of nodes) for (const arg of eagerArguments(node)) uses.set(arg, (uses.get(arg) ?? 0) + 1);
    if (this.context.limitsPressure) nodes = withLateLoads(nodes);
    const pins = this.context.limitsPressure ? planPins(nodes, roots) : undefined;
    for (const node of nodes) {
      for (const pinned of pins?.get(node) ?? []) this.statements.push(this.inLocals(pinned).map(pin));
      const parts =
        node.operator === "usually"
          ? this.guarded(node)
          : node.varying
            ? this.vectorCode(node)
            : [this.scalarCode(node)];
      if (constantWords(node)) {
        this.emitted.set(node, { parts, depth: 0 });
        continue;
      }
      const depth = 1 + Math.max(0, ...node.args.map((arg) => this.emitted.get(arg)?.depth ?? 0));
      this.emitted.set(node, { parts, depth });
      // A later call may use an expression again, when a single lane that it reads has been overwritten.
      const isFleeting = node.kind === "lane" && !node.varying;
      if ((uses.get(node) as number) > 1 || depth > MAX_EXPRESSION_DEPTH || isFleeting) this.inLocals(node);
    }
    for (const root of roots) this.inLocals(root);
  }

  /** For code that may not run. */
  inner(): Scope {
    return new Scope(this.context, this);
  }

  /** Gives a uniform node a value that was worked out elsewhere. */
  define(node: Node, code: Code): void {
    this.emitted.set(node, { parts: [this.keep(code, SCALAR_TYPE[node.type])], depth: 0 });
  }

  /** The same for a node that has a value for each lane. */
  defineLanes(node: Node, lanes: Lanes): void {
    this.emitted.set(node, { parts: lanes.map((part) => this.keep(part)), depth: 0 });
  }

  scalar(node: Node): Code {
    return this.parts(node)[0];
  }

  once(node: Node): Lanes {
    return node.varying ? this.parts(node) : this.kept(node);
  }

  kept(node: Node): Lanes {
    if (node.varying) return this.inLocals(node);
    const vector = this.splatOf(node);
    return isWide(node.type) ? [vector, vector] : [vector];
  }

  keep(code: Code, type: WasmType = V128): Code {
    const local = this.context.temporary(type);
    this.statements.push(local.set(code));
    return local.get;
  }

  private find(node: Node): Emitted | undefined {
    const own = this.emitted.get(node);
    if (own) return own;
    const outer = this.parent?.find(node);
    return outer?.depth === 0 ? outer : undefined;
  }

  private parts(node: Node): Code[] {
    return (this.find(node) as Emitted).parts;
  }

  private inLocals(node: Node): Code[] {
    const emitted = this.find(node) as Emitted;
    if (emitted.depth > 0) {
      emitted.parts = emitted.parts.map((part) => this.keep(part, node.varying ? V128 : SCALAR_TYPE[node.type]));
      emitted.depth = 0;
    }
    return emitted.parts;
  }

  private splatOf(node: Node): Code {
    for (let scope: Scope | undefined = this; scope; scope = scope.parent) {
      const known = scope.splats.get(node);
      if (known) return known;
    }
    const words = constantWords(node);
    const constant = words && vectorConstant(this.environment, words[0], words.at(-1), words[0], words.at(-1));
    if (constant && this.parent) return constant;
    const vector = this.keep(constant ?? splat(node.type, this.scalar(node)));
    this.splats.set(node, vector);
    return vector;
  }

  private scalarCode(node: Node): Code {
    if (node.operator === "leaf") return this.context.leaf(node, this);
    const operands = node.args.map((arg) => (repeatsScalarOperands(node) ? this.inLocals(arg) : this.parts(arg))[0]);
    return scalarOperation(node, operands, this.context.fn, this.environment);
  }

  private vectorCode(node: Node): Lanes {
    if (node.operator === "leaf") return [this.context.leaf(node, this)];
    const lanes = vectorOperation(node, this);
    if (lanes) return lanes;
    const inputs = node.args.map((arg) => this.inLocals(arg));
    const operandsOf = (lane: number) =>
      node.args.map((arg, index) => (arg.varying ? extractLane(arg.type, inputs[index], lane) : inputs[index][0]));
    return joinLanes(
      node.type,
      [0, 1, 2, 3].map((lane) => scalarOperation(node, operandsOf(lane), this.context.fn, this.environment)),
    );
  }

  private guarded(node: Node): Code[] {
    const [condition, shortcut, general] = node.args;
    const partsOf = (scope: Scope, value: Node) => (node.varying ? scope.once(value) : [scope.scalar(value)]);
    const shortParts = partsOf(this, shortcut);
    const results = shortParts.map(() => this.context.temporary(node.varying ? V128 : SCALAR_TYPE[node.type]));
    const assign = (parts: Code[]) => results.map((local, index) => local.set(parts[index]));

    const { activeLanes } = this.context;
    let holds = this.parts(condition)[0];
    if (condition.varying) holds = i32x4.bitmask(activeLanes ? v128.andNot(activeLanes, holds) : holds);
    const rare = this.inner();
    rare.evaluate([general]);
    const generalParts = partsOf(rare, general);
    const [usual, unusual] = [assign(shortParts), [rare.statements, assign(generalParts)]];
    if (!condition.varying) this.statements.push(when(holds, usual, unusual));
    else this.statements.push(when(activeLanes ? i32.eqz(holds) : i32.eq(holds, i32.const(15)), usual, unusual));
    return results.map((local) => local.get);
  }
}
