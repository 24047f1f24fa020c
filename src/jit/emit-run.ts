import { type Code, flattened, I32, when } from "../wasm/code.ts";
import { i32, i64 } from "../wasm/ops.ts";
import { Definedness } from "./definedness.ts";
import type { Frame } from "./frame.ts";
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

function withShadows(writes: Write[], definedness: Definedness | undefined): Write[] {
  if (!definedness) return writes;
  return writes.flatMap((write): Write[] => {
    const { unwritten, origin } = definedness.of(write.value);
    return [write, { ...write, plane: UNWRITTEN, value: unwritten }, { ...write, plane: ORIGINS, value: origin }];
  });
}

function checksOf(run: Run, definedness: Definedness): Check[] {
  const checks = run.decisions.map(({ value, offset }): Check => {
    const { unwritten, origin } = definedness.of(value);
    const isCondition = value.type === "bool";
    const lanes = isCondition ? run.currentExec : unwritten;
    const nodes = [isCondition ? unwritten : unwritten.ne(0), origin, lanes.low(), lanes.high()];
    return { offset, nodes: nodes.map((node) => run.graph.add(node)) as Check["nodes"] };
  });
  return checks.filter(({ nodes }) => nodes[0].bits !== 0);
}

function storeUniform({ index, plane, value, offset, lane }: Write, scope: Scope, frame: Frame): Code {
  const base = frame.base(plane);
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

/** The run's code, and the i32 that its branch tests, which holds until the next run starts. */
export function emitRun(run: Run, frame: Frame): { code: Code; condition?: Code } {
  frame.releaseTemporaries();
  const { fn, environment, temporary } = frame;
  const definedness = frame.variant.tracking ? new Definedness(run.graph) : undefined;
  const vectorWrites = withShadows([...run.vectorWrites.values()], definedness);
  const uniformWrites = withShadows([...run.scalarWrites.values(), ...run.laneWrites], definedness);
  const checks = definedness ? checksOf(run, definedness) : [];

  const results = uniformWrites.flatMap(({ value, offset, lane }) => [value, offset ?? lane ?? value]);
  results.push(...checks.flatMap(({ nodes }) => nodes));
  if (run.condition) results.push(run.condition);

  const scope = new Scope({ fn, environment, temporary, leaf: (node, inner) => uniformLeaf(node, inner, frame) });
  const needed = reachable([...results, ...vectorWrites.map(({ value }) => value)]);
  // Single lanes are read before the loop overwrites them, and the clock once for all lanes.
  scope.evaluate(needed.filter(({ kind, varying }) => (kind === "lane" && !varying) || kind === "clock"));
  const reductions = needed.filter(({ kind }) => kind === "ballot" || kind === "maximum");
  if (vectorWrites.length + reductions.length > 0)
    new LaneLoop(frame, scope, vectorWrites, reductions).emit(run.exec as Node);
  scope.evaluate(results);

  const stores = uniformWrites.map((write) => storeUniform(write, scope, frame));
  const reports = checks.map(({ offset, nodes }) => {
    const [fails, ...details] = nodes.map((node) => scope.scalar(node));
    return when(
      fails,
      fn.module.call(
        environment.undefinedBranch,
        REPORT_SIGNATURE,
        i32.wrap(frame.wave),
        i32.const(offset),
        ...details,
      ),
    );
  });
  return {
    code: flattened([scope.statements, stores, reports]),
    condition: run.condition && scope.scalar(run.condition),
  };
}
