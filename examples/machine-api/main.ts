// Maps one block of physical memory for two GPUs, runs a kernel on each, and gets a finding.
// Run it with `npm run example:api`.
import { Machine } from "hipsan";

const LENGTH = 16;
const BYTES = 4096;

const machine = new Machine({ gpus: 2 });
const [first, second] = machine.devices;
// apply_window(float* signal, const float* window, float level) sets signal[i] = level * window[i].
const applyWindow = machine.loadCode("examples/demo/demo").kernel("apply_window");

// Each GPU gets an address of its own for the same bytes. The second may only read them.
const memory = first.createMemory(BYTES);
const [forFirst, forSecond] = [machine.reserve(BYTES), machine.reserve(BYTES)];
machine.map(forFirst, BYTES, memory);
machine.map(forSecond, BYTES, memory);
machine.setAccess(forFirst, BYTES, first, "read-write");
machine.setAccess(forSecond, BYTES, second, "read");

const window = first.malloc(4 * LENGTH);
first.nullStream.write(
  window,
  Float32Array.from({ length: LENGTH }, (_, index) => index),
);
first.nullStream.launch(applyWindow, { grid: 1, block: LENGTH, args: [forFirst, window, Float32Array.of(2)] });

const result = second.malloc(4 * LENGTH);
second.nullStream.wait(first.nullStream.record());
second.nullStream.launch(applyWindow, { grid: 1, block: LENGTH, args: [result, forSecond, Float32Array.of(5)] });
console.log(`GPU 1 computed ${new Float32Array(await second.nullStream.read(result, 4 * LENGTH)).join(" ")}`);

// The bug: GPU 1 writes through its read-only mapping.
second.nullStream.launch(applyWindow, { grid: 1, block: LENGTH, args: [forSecond, result, Float32Array.of(1)] });

const { findings } = await machine.close();
console.log(`found: ${findings.map(({ kind }) => kind).join(", ")}`);
