import { type Code, flattened, I32, when } from "../wasm/code.ts";
import { i32, i64 } from "../wasm/ops.ts";
import type { Frame } from "./frame.ts";
import type { ShadowRules, ValueShadow } from "./hooks.ts";
import { LaneLoop } from "./lane-loop.ts";
import { sgprOffset, vgprOffset } from "./layout.ts";
import { indexedDistance, uniformLeaf } from "./leaves.ts";
import { type Node, ORIGINS, reachable, UNWRITTEN } from "./node.ts";
import type { Run, Write } from "./run.ts";
import { Scope } from "./scope.ts";

const REPORT_SIGNATURE = { params: [I32, I32, I32, I32, I32] } as const;

/** A decision's unwritten bits: whether it has any, their origin, and the two halves of the mask of their lanes. */
interface Check {
  offset: number;
  nodes: [fails: Node, origin: Node, lanesLow: Node, lanesHigh: Node];
}

/** All that a run's code has to do. */
export interface RunWork extends Pick<Run, "exec" | "condition"> {
  vectorWrites: Write[];
  uniformWrites: Write[];
  checks: Check[];
}

/** `condition` is the i32 that the run's branch tests, which holds until the next run starts. */
export interface EmittedRun {
  code: Code;
  condition?: Code;
}

type ShadowOf = (value: Node) => ValueShadow;

function withShadows(writes: Write[], shadowOf: ShadowOf | undefined): Write[] {
  if (!shadowOf) return writes;
  return writes.flatMap((write): Write[] => {
    const { unwritten, origin } = shadowOf(write.value);
    return [write, { ...write, plane: UNWRITTEN, value: unwritten }, { ...write, plane: ORIGINS, value: origin }];
  });
}

function checksOf(run: Run, shadowOf: ShadowOf): Check[] {
  const checks = run.decisions.map(({ value, offset }): Check => {
    const { unwritten, origin } = shadowOf(value);
    const isCondition = value.type === "bool";
    const lanes = isCondition ? run.currentExec : unwritten;
    const nodes = [isCondition ? unwritten : unwritten.ne(0), origin, lanes.low(), lanes.high()];
    return { offset, nodes: nodes.map((node) => run.graph.add(node)) as Check["nodes"] };
  });
  return checks.filter(({ nodes }) => nodes[0].bits !== 0);
}

function storeUniform({ index, plane, value, offset, lane }: Write, scope: Scope, frame: Frame): Code {
  const base = frame.baseOf(lane ? "vgpr" : "sgpr", index, plane);
  if (lane)
    return i32.store(
      i64.add(base, i64.extendU(i32.shl(scope.scalar(lane), i32.const(2)))),
      vgprOffset(index),
      scope.scalar(value),
    );
  if (!offset) return i32.store(base, sgprOffset(index), scope.scalar(value));
  return i32.store(
    i64.add(base, indexedDistance("sgpr", index, scope.scalar(offset), scope)),
    sgprOffset(0),
    scope.scalar(value),
  );
}

/** For the code of one run. */
export function newScope(frame: Frame): Scope {
  frame.releaseTemporaries();
  const { fn, environment, temporary } = frame;
  return new Scope({ fn, environment, temporary, leaf: (node, inner) => uniformLeaf(node, inner, frame) });
}

/** `moreStores` run once all registers have been read. */
export function emitWork(work: RunWork, scope: Scope, frame: Frame, moreStores: Code): EmittedRun {
  const { vectorWrites, uniformWrites, checks, exec, condition } = work;
  const results = uniformWrites.flatMap(({ value, offset, lane }) => [value, offset ?? lane ?? value]);
  results.push(...checks.flatMap(({ nodes }) => nodes));
  if (condition) results.push(condition);

  const needed = reachable([...results, ...vectorWrites.map(({ value }) => value)]);
  // Single lanes are read before the loop overwrites them, and the clock once for all lanes.
  scope.evaluate(needed.filter(({ kind, varying }) => (kind === "lane" && !varying) || kind === "clock"));
  const reductions = needed.filter(({ kind }) => kind === "ballot" || kind === "maximum");
  if (vectorWrites.length + reductions.length > 0)
    new LaneLoop(frame, scope, vectorWrites, reductions).emit(exec as Node);
  scope.evaluate(results);

  const stores = uniformWrites.map((write) => storeUniform(write, scope, frame));
  const reports = checks.map(({ offset, nodes }) => {
    const [fails, ...details] = nodes.map((node) => scope.scalar(node));
    const { fn, environment, wave } = frame;
    const { decided } = environment.shadowRules as ShadowRules;
    return when(
      fails,
      fn.module.call(decided, REPORT_SIGNATURE, i32.wrap(wave), frame.instructionAt(offset), ...details),
    );
  });
  return {
    code: flattened([scope.statements, moreStores, stores, reports]),
    condition: condition && scope.scalar(condition),
  };
}

export function emitRun(run: Run, frame: Frame): EmittedRun {
  const scope = newScope(frame);
  const shadowOf = frame.variant.tracking ? frame.environment.shadowRules?.derive(run.graph) : undefined;
  const { exec, condition } = run;
  const vectorWrites = withShadows([...run.vectorWrites.values()], shadowOf);
  const uniformWrites = withShadows([...run.scalarWrites.values(), ...run.laneWrites], shadowOf);
  const checks = shadowOf ? checksOf(run, shadowOf) : [];
  return emitWork({ vectorWrites, uniformWrites, checks, exec, condition }, scope, frame, []);
}
