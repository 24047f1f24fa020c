// A run, split into the work that is done once for all rows and the work that is left for the loop over the lanes.
import type { Value } from "../../isa/value.ts";
import type { RunWork } from "../emit-run.ts";
import { hasVector } from "../liveness.ts";
import { leaf, type Node, reachable } from "../node.ts";
import type { Run, Write } from "../run.ts";
import { isWide } from "../vector-ops.ts";
import { Forms, redone } from "./forms.ts";
import { maskOf } from "./masks.ts";
import { type Kept, Registers } from "./registers.ts";

/** The run is right only if the i32 `strays` is 0 in every row. */
export interface Guard {
  /** The same whenever this code is planned. */
  name: string;
  strays: Node;
}

/** What running the code has shown. */
export interface Experience {
  /** Nearly every wave had all its lanes on in this run. */
  isMostlyFull(run: Run): boolean;
  /** The names of guards that failed too often. */
  distrusted: ReadonlySet<string>;
}

export class RowRun {
  readonly guards: Guard[] = [];
  /** The values of the loop's "staged" leaves. */
  readonly staged: Node[] = [];
  readonly rowWrites: Write[] = [];
  /** To be spread first: always, and unless all lanes are on. */
  readonly spreads: Kept[];
  readonly merges: Kept[] = [];
  readonly work: RunWork;
  private readonly forms: Forms;
  private readonly rewritten = new Map<Node, Node>();

  /** Takes `registers` past the run. The inactive lanes of `merged` ones are still to be read. */
  constructor(
    private readonly run: Run,
    registers: Registers,
    merged: bigint,
    private readonly experience: Experience,
  ) {
    const strideOf = (index: number) => registers.kept(index)?.stride;
    this.forms = new Forms(run.graph, strideOf, (node, strays) => this.assume(`${node.id}`, strays));
    const nodes = reachable(run.roots);
    for (const node of nodes) if (node.varying) this.forms.derive(node);

    const singleLanes = run.laneWrites.map(({ index }) => index);
    const readAcrossLanes = nodes.flatMap((node) => (node.kind === "lane" ? [node.leaf.index] : []));
    this.spreads = registers.spread([...singleLanes, ...readAcrossLanes]);
    for (const index of singleLanes) registers.putInLanes(index);
    this.work = this.rewrite(this.placeWrites(registers, merged, singleLanes));
  }

  /** Keeps what it can as rows, and returns the writes that are left to the loop. */
  private placeWrites(registers: Registers, merged: bigint, singleLanes: number[]): Write[] {
    const writes = [...this.run.vectorWrites.values()];
    const formOf = ({ index, value }: Write) =>
      Registers.canKeep(index) && !singleLanes.includes(index) ? this.forms.of(value) : undefined;
    const isMerged = ({ index }: Write): boolean => registers.isSet(index) && hasVector(merged, index);
    // Lanes that part ways are mostly given constants, so only an index is worth a guard.
    const isFull = writes.some((write) => isMerged(write) && formOf(write)?.stride) && this.assumeFull();
    const laneWise: Write[] = [];
    for (const write of writes) {
      const merges = !isFull && isMerged(write);
      const form = merges ? undefined : formOf(write);
      if (form) {
        this.rowWrites.push({ ...write, value: form.first as Node });
        registers.keep(write.index, form.stride);
        continue;
      }
      if (merges) this.merges.push(...registers.unspread([write.index]));
      registers.putInLanes(write.index);
      laneWise.push(write);
    }
    return laneWise;
  }

  private assume(about: string, strays: Value): boolean {
    const guard = { name: `${this.run.place}:${about}`, strays: this.run.graph.add(strays) };
    if (guard.strays.bits !== undefined) return guard.strays.bits === 0;
    if (this.experience.distrusted.has(guard.name)) return false;
    this.guards.push(guard);
    return true;
  }

  private assumeFull(): boolean {
    const { run } = this;
    const exec = run.exec as Node;
    const lanesOn = run.waveSize === 64 ? exec.low().and(exec.high()) : exec.low();
    return this.experience.isMostlyFull(run) && this.assume("full", lanesOn.not());
  }

  private rewrite(vectorWrites: Write[]): RunWork {
    const { run } = this;
    const rewrite = (write: Write): Write => ({
      ...write,
      value: this.inLoop(write.value),
      offset: write.offset && this.inLoop(write.offset),
      lane: write.lane && this.inLoop(write.lane),
    });
    return {
      vectorWrites: vectorWrites.map(rewrite),
      uniformWrites: [...run.scalarWrites.values(), ...run.laneWrites].map(rewrite),
      checks: [],
      exec: run.exec,
      condition: run.condition && this.inLoop(run.condition),
    };
  }

  /** The node, with all that has a form taken out of the loop. */
  private inLoop(root: Node): Node {
    const { rewritten, run } = this;
    const needed = (node: Node): readonly Node[] => {
      const replacement = rewritten.get(node) ?? this.replacement(node);
      if (replacement) rewritten.set(node, run.graph.add(replacement));
      return replacement ? [] : node.args;
    };
    for (const node of reachable([root], needed)) {
      if (rewritten.has(node)) continue;
      const args = node.args.map((arg) => rewritten.get(arg) as Node);
      const isSame = args.every((arg, index) => arg === node.args[index]);
      rewritten.set(node, isSame ? node : run.graph.add(redone(node, args)));
    }
    return rewritten.get(root) as Node;
  }

  private replacement(node: Node): Value | undefined {
    if (!node.varying && !node.late) return node;
    if (node.kind === "ballot") {
      const mask = maskOf(node.args[0], this.forms);
      return mask && leaf("rowBits", "i64", [mask]).and(this.run.exec as Node);
    }
    const form = node.varying ? this.forms.of(node) : undefined;
    const first = form?.first as Node;
    if (!form || (first.varying && isWide(node.type))) return undefined;
    const start = first.varying ? this.stage(first) : first;
    return form.stride === 0 ? start : leaf("ramp", "i32", [], form.stride).add(start);
  }

  private stage(value: Node): Value {
    if (!this.staged.includes(value)) this.staged.push(value);
    return leaf("staged", value.type, [], this.staged.indexOf(value));
  }
}
