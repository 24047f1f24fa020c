// Random sequences of calls and accesses, on the runtime and on a model: findings and bytes must agree at each step.
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Machine, type PhysicalMemory } from "../../../src/index.ts";
import { compile, root } from "../../support/compile.ts";
import { fuzzRuns } from "../../support/fuzz.ts";
import { type Handle, Model, PAGE, type Verdict } from "./model.ts";

const RESERVED_PAGES = 4;
const ACTIONS = {
  allocate: 3,
  free: 2,
  peer: 1,
  reserve: 1,
  unreserve: 1,
  create: 1,
  release: 1,
  map: 5,
  grant: 5,
  unmap: 2,
  poke: 8,
  peek: 8,
  write: 3,
  read: 5,
};

const steps = fc.array(
  fc.record({
    action: fc.oneof(...Object.entries(ACTIONS).map(([name, weight]) => ({ weight, arbitrary: fc.constant(name) }))),
    gpu: fc.nat(1),
    /** Picks among what has been made so far. */
    which: fc.nat(1000),
    kind: fc.constantFrom("device" as const, "pinned" as const, "managed" as const, "pool" as const),
    size: fc.constantFrom(1, 7, 100, PAGE, PAGE + 1),
    where: fc.constantFrom("first", "first", "first", "last", "last", "before", "after"),
    page: fc.nat(RESERVED_PAGES - 1),
    pages: fc.constantFrom(1, 1, 1, 2),
    access: fc.constantFrom("read-write" as const, "read-write" as const, "read" as const, "none" as const),
    value: fc.integer({ min: 1, max: 255 }),
  }),
  { minLength: 1, maxLength: 150, size: "max" },
);
type Step = (typeof steps extends fc.Arbitrary<infer T> ? T : never)[number];

/** The runtime and the model, side by side. */
class Pair {
  readonly machine = new Machine({ gpus: 2, check: ["memory"], threads: 1, output: { write: () => true } });
  readonly model = new Model();
  readonly handles: (Handle & { real: PhysicalMemory })[] = [];
  private readonly code;
  private readonly out = this.machine.devices[0].malloc(1, "pinned");
  private seen = new Map<string, number>();

  constructor(program: string) {
    this.code = this.machine.loadCode(program);
  }

  async run(step: Step): Promise<Verdict> {
    const verdict = await this.act(step);
    for (const device of this.machine.devices) await device.synchronize();
    const counts = new Map<string, number>();
    for (const { kind, count } of this.machine.findings) counts.set(kind, (counts.get(kind) ?? 0) + count);
    const raised = [...counts.keys()].filter((kind) => counts.get(kind) !== this.seen.get(kind));
    this.seen = counts;
    expect(raised, JSON.stringify(step)).toEqual(verdict ? [verdict] : []);
    return verdict;
  }

  private async act(step: Step): Promise<Verdict> {
    const { machine, model } = this;
    const { action, gpu, kind, size, access } = step;
    const device = machine.devices[gpu];
    const pick = <T>(list: T[]): T | undefined => list[step.which % list.length];
    const length = step.pages * PAGE;
    const reservation = pick(model.reservations);
    const page = reservation && reservation.low + step.page * PAGE;
    const handle = pick(this.handles.filter(({ held }) => held));
    const memory = pick(model.memories);

    if (action === "allocate") {
      model.add(kind, gpu, kind === "pool" ? device.nullStream.malloc(size) : device.malloc(size, kind), size);
    } else if (action === "peer" && !model.peers.has(`${gpu} ${1 - gpu}`)) {
      device.enablePeerAccess(machine.devices[1 - gpu]);
      model.peers.add(`${gpu} ${1 - gpu}`);
    } else if (action === "reserve" || (action === "map" && !page)) {
      model.reservations.push({ low: machine.reserve(RESERVED_PAGES * PAGE), size: RESERVED_PAGES * PAGE, live: true });
    } else if (action === "create" || (action === "map" && !handle)) {
      this.handles.push({ real: device.createMemory(length), size: length, bytes: new Map(), held: true });
    } else if (action === "release" && handle) {
      handle.real.release();
      handle.held = false;
    } else if (action === "map" && page && handle) {
      return attempt(model.map(page, length, handle), () => machine.map(page, length, handle.real));
    } else if (action === "grant" && page) {
      const verdict = model.changeMappings(page, length, (it) => it.access.splice(gpu, 1, access));
      return attempt(verdict, () => machine.setAccess(page, length, device, access));
    } else if (action === "unmap" && page) {
      const verdict = model.changeMappings(page, length, (it) => Object.assign(it, { live: false }));
      return attempt(verdict, () => machine.unmap(page, length));
    } else if (action === "unreserve" && reservation) {
      return attempt(model.unreserve(reservation), () => machine.unreserve(reservation.low, reservation.size));
    } else if (action === "free" && memory) {
      const address = memory.low + (step.where === "last" ? memory.size - 1 : 0);
      const inStream = memory.kind === "pool" && step.pages === 1;
      return attempt(model.free(address), () => (inStream ? device.nullStream.free(address) : machine.free(address)));
    } else if (["poke", "peek", "write", "read"].includes(action) && memory) {
      const offset = { first: 0, last: memory.size - 1, before: -1, after: memory.size }[step.where] ?? 0;
      const address = memory.low + offset;
      // Beside a reservation, which of its mappings takes the blame is a matter of taste.
      const isBeside =
        memory.kind === "mapping" && !model.reservations.some((it) => (address - it.low) >>> 0 < it.size);
      return isBeside ? undefined : this.access(step, address);
    }
    return undefined;
  }

  private async access({ action, gpu, value }: Step, address: number): Promise<Verdict> {
    const stream = this.machine.devices[gpu].nullStream;
    const byKernel = action === "poke" || action === "peek";
    const writes = action === "poke" || action === "write";
    const verdict = this.model.touch(address, writes, byKernel ? gpu : undefined);
    const memory = this.model.at(address);
    // A kernel's bad access does no harm. A copy into a closed mapping is reported, and carried out.
    const happens = memory && (!verdict || !byKernel);
    if (happens && writes) memory.bytes.set(address - memory.low, value);
    return attempt(verdict, async () => {
      const args = [address, writes ? value : this.out];
      if (byKernel) stream.launch(this.code.kernel(action), { grid: 1, block: 1, args });
      else if (writes) stream.write(address, Uint8Array.of(value));
      if (writes) return;
      const [byte] = new Uint8Array(await stream.read(byKernel ? this.out : address, 1));
      if (happens) expect(byte).toBe(memory.bytes.get(address - memory.low) ?? byte);
    });
  }
}

/** A call may be refused only if the model finds fault with it. */
async function attempt(verdict: Verdict, call: () => unknown): Promise<Verdict> {
  try {
    await call();
  } catch (error) {
    if (!verdict || (error as Error).name !== "Refusal") throw error;
  }
  return verdict;
}

test("the runtime agrees with the model", async () => {
  const program = await compile(join(root, "tests", "hip", "memory", "probe.hip"));
  const verdicts = new Set<Verdict>();
  const property = fc.asyncProperty(steps, async (sequence) => {
    const pair = new Pair(program);
    try {
      for (const step of sequence) verdicts.add(await pair.run(step));
    } finally {
      await pair.machine.close();
    }
  });
  await fc.assert(property, fuzzRuns(40));
  const kinds =
    "double-map invalid-address invalid-free invalid-mapping no-access out-of-bounds use-after-free wrong-device";
  expect([...verdicts].sort()).toEqual([...kinds.split(" "), undefined]);
});
