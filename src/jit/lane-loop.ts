// The loop of a run: it takes four lanes at a time through all of the run's vector work, in WebAssembly locals.
import { brIf, type Code, I64, loop, V128, when } from "../wasm/code.ts";
import type { Local } from "../wasm/module.ts";
import { i32, i32x4, i64, v128 } from "../wasm/ops.ts";
import type { Frame } from "./frame.ts";
import { FIXED, ROW, VGPR_BYTES, vgprOffset } from "./layout.ts";
import {
  indexedDistance,
  type LaneGroup,
  laneMask,
  planeKey,
  type Snapshots,
  uniformLeaf,
  varyingLeaf,
} from "./leaves.ts";
import { eagerArguments, type Node, type Plane, reachable } from "./node.ts";
import { maskOfSixteen } from "./pins.ts";
import type { Write } from "./run.ts";
import { Scope } from "./scope.ts";

/** Up to this many operations, the loop's own bookkeeping matters, and a full mask gets an unrolled loop of its own. */
const SHORT_LOOP = 28;
/** Up to this many, it gets no loop at all. */
const TINY_LOOP = 5;
const SHIFTS = new Set(["shl", "shrU", "shrS"]);

/** A ballot's "not" is cheaper on the gathered bits. */
const isInverted = ({ kind, args }: Node): boolean => kind === "ballot" && args[0].operator === "not";
const gathered = (reduction: Node): Node => (isInverted(reduction) ? reduction.args[0] : reduction).args[0];

export class LaneLoop {
  private readonly roots: Node[];
  private readonly results: Map<Node, Local>;
  private readonly snapshots: Snapshots = new Map();
  private readonly cursors = new Map<number, { cursor: Local; base: Code }>();
  private readonly lane: Local;

  /** `reductions` are the "ballot" and "maximum" nodes that the code after the loop needs. */
  constructor(
    private readonly frame: Frame,
    private readonly outer: Scope,
    private readonly writes: Write[],
    reductions: Node[],
  ) {
    this.roots = [...writes.map(({ value }) => value), ...reductions.map(gathered)];
    this.results = new Map(reductions.map((node) => [node, frame.temporary(node.kind === "ballot" ? I64 : V128)]));
    this.lane = frame.temporary(I64);
  }

  /** Adds the loop to the outer scope, and gives that scope the reductions. */
  emit(execNode: Node): void {
    const { outer, frame } = this;
    const operations = this.hoistUniformWork(execNode);
    const exec = outer.scalar(execNode);
    this.takeSnapshots();
    let body = this.maskedLoop(exec);
    if (frame.hot && operations <= SHORT_LOOP)
      body = when(i64.eq(exec, frame.allLanes), this.fullLoop(operations), body);
    outer.statements.push(
      this.lane.set(i64.const(0)),
      [...this.cursors.values()].map(({ cursor, base }) => cursor.set(base)),
      [...this.results].map(([{ kind }, local]) => local.set(kind === "ballot" ? i64.const(0) : v128.const(0))),
      body,
    );
    for (const [node, local] of this.results) {
      const bits = isInverted(node) ? i64.xor(local.get, i64.const(-1)) : local.get;
      outer.define(node, node.kind === "ballot" ? i64.and(bits, exec) : this.largest(local.get));
    }
  }

  /** Returns a measure of the vector work that is left. */
  private hoistUniformWork(exec: Node): number {
    const varying = reachable(this.roots, (node) => (node.varying ? eagerArguments(node) : [])).filter(
      (node) => node.varying,
    );
    const asScalars = [exec, ...this.writes.flatMap(({ offset }) => offset ?? [])];
    const asVectors = this.roots.filter((root) => !root.varying);
    for (const node of varying) {
      eagerArguments(node).forEach((arg, index) => {
        const staysScalar = node.operator === "leaf" || (index === 1 && SHIFTS.has(node.operator));
        if (!arg.varying) (staysScalar ? asScalars : asVectors).push(arg);
      });
    }
    this.outer.evaluate([...asScalars, ...asVectors]);
    for (const node of asVectors) this.outer.kept(node);
    const cost = ({ operator, kind }: Node) =>
      operator === "usually" || operator === "call" ? SHORT_LOOP : kind === "lane" ? 8 : operator === "bitcast" ? 0 : 1;
    return varying.reduce((sum, node) => sum + cost(node), this.writes.length);
  }

  private takeSnapshots(): void {
    for (const node of reachable(this.roots, (node) => (node.varying ? node.args : []))) {
      if (node.kind !== "lane" || !node.varying) continue;
      const { index, plane } = node.leaf;
      const overwritten = this.writes.some((write) => this.frame.mayBeSame(write.index, index) || write.offset);
      if (!overwritten || this.snapshots.has(planeKey(index, plane))) continue;
      const address = FIXED.snapshots + VGPR_BYTES * this.snapshots.size;
      this.snapshots.set(planeKey(index, plane), address);
      const base = this.outer.keep(this.frame.baseOf("vgpr", index, plane), I64);
      for (let at = 0; at < 4 * this.frame.variant.waveSize; at += 16) {
        this.outer.statements.push(v128.store(address, at, v128.load(base, vgprOffset(index) + at)));
      }
    }
  }

  private cursor(index: number, plane: Plane): Code {
    const { frame, cursors } = this;
    const key = planeKey(frame.bankOf(index), plane);
    const entry = cursors.get(key) ?? { cursor: frame.temporary(I64), base: frame.baseOf("vgpr", index, plane) };
    cursors.set(key, entry);
    return entry.cursor.get;
  }

  private advance(lanes: number): Code {
    return [
      this.lane.set(i64.add(this.lane.get, i64.const(lanes))),
      [...this.cursors.values()].map(({ cursor }) => cursor.set(i64.add(cursor.get, i64.const(4 * lanes)))),
    ];
  }

  private evaluateGroup(extraLanes: number, activeLanes?: Code): Scope {
    const { frame } = this;
    const group: LaneGroup = { lane: this.lane.get, extraLanes, cursor: (index, plane) => this.cursor(index, plane) };
    const leaf = (node: Node, scope: Scope) =>
      node.varying ? varyingLeaf(node, scope, frame, group, this.snapshots) : uniformLeaf(node, scope, frame);
    const scope = new Scope(
      {
        fn: frame.fn,
        environment: frame.environment,
        temporary: frame.temporary,
        leaf,
        activeLanes,
        limitsPressure: frame.hot,
      },
      this.outer,
    );
    scope.evaluate(this.roots);
    for (const [{ kind, args }, local] of this.results) {
      if (kind !== "maximum") continue;
      const [value] = scope.kept(args[0]);
      scope.statements.push(local.set(i32x4.maxU(local.get, activeLanes ? v128.and(value, activeLanes) : value)));
    }
    return scope;
  }

  private stores(scope: Scope, extraLanes: number, activeLanes?: Code): Code {
    return this.writes.map(({ index, plane, value, offset }) => {
      let address = this.cursor(index, plane);
      if (offset)
        address = scope.keep(i64.add(address, indexedDistance("vgpr", index, scope.scalar(offset), scope)), I64);
      const at = vgprOffset(offset ? 0 : index) + 4 * extraLanes;
      const [lanes] = scope.kept(value);
      return v128.store(
        address,
        at,
        activeLanes ? i32x4.laneSelect(lanes, v128.load(address, at), activeLanes) : lanes,
      );
    });
  }

  /** `bitsOf` gives the bits of the lanes from `firstLane` on. */
  private gatherBallots(bitsOf: (bool: Node) => Code, firstLane: Code): Code {
    return [...this.results].map(([node, local]) =>
      node.kind === "ballot"
        ? local.set(i64.or(local.get, i64.shl(i64.extendU(bitsOf(gathered(node))), firstLane)))
        : [],
    );
  }

  private maskedLoop(exec: Code): Code {
    const { temporary } = this.frame;
    const [rest, four, active] = [temporary(I64), temporary(I64), temporary(V128)];
    const scope = this.evaluateGroup(0, active.get);
    const stores =
      this.writes.length > 0
        ? when(i64.eq(four.get, i64.const(15)), this.stores(scope, 0), this.stores(scope, 0, active.get))
        : [];
    const ballots = this.gatherBallots((bool) => i32x4.bitmask(scope.kept(bool)), this.lane.get);
    const work = [active.set(laneMask(four.get)), scope.statements, ballots, stores];
    return [
      rest.set(exec),
      loop((again) => [
        when(i32.wrap(four.tee(i64.and(rest.get, i64.const(15)))), work),
        this.advance(4),
        brIf(again, i64.ne(rest.tee(i64.shrU(rest.get, i64.const(4))), i64.const(0))),
      ]),
    ];
  }

  private row(extraLanes: number): Code {
    const scopes = Array.from({ length: ROW / 4 }, (_, index) => this.evaluateGroup(extraLanes + 4 * index));
    const groups = scopes.map((scope, index) => [scope.statements, this.stores(scope, extraLanes + 4 * index)]);
    const bitsOf = (bool: Node): Code =>
      maskOfSixteen(
        scopes.map((scope) => scope.kept(bool)),
        this.frame.temporary(V128),
      );
    return [groups, this.gatherBallots(bitsOf, i64.add(this.lane.get, i64.const(extraLanes)))];
  }

  private fullLoop(operations: number): Code {
    const { waveSize } = this.frame.variant;
    if (operations <= TINY_LOOP) return Array.from({ length: waveSize / ROW }, (_, index) => this.row(ROW * index));
    return loop((again) => [this.row(0), this.advance(ROW), brIf(again, i64.ne(this.lane.get, i64.const(waveSize)))]);
  }

  private largest(lanes: Code): Code {
    const pairs = this.outer.keep(i32x4.maxU(lanes, i32x4.shuffle(lanes, lanes, [2, 3, 0, 1])));
    return i32x4.extract(i32x4.maxU(pairs, i32x4.shuffle(pairs, pairs, [1, 0, 3, 2])), 0);
  }
}
