// A kernel's blocks as text: each stretch of instructions, and then what the JIT makes of it.
import { hex } from "../base/text.ts";
import { decode } from "../isa/decode.ts";
import type { Instruction, Operand } from "../isa/instruction.ts";
import { EXEC, M0, MODE, SCC, VCC } from "../isa/registers.ts";
import { type Node, reachable } from "./node.ts";
import { type Block, type Item, positionOf, type Variant } from "./region.ts";
import { Run } from "./run.ts";

const NAMES = {
  [VCC]: "vcc",
  [VCC + 1]: "vcc_hi",
  [M0]: "m0",
  [EXEC]: "exec",
  [EXEC + 1]: "exec_hi",
  [SCC]: "scc",
  [MODE]: "mode",
};

const scalarName = (index: number): string => NAMES[index] ?? `s${index}`;

function operandText(operand: Operand): string {
  if (operand.kind === "special") return operand.name;
  if (operand.kind !== "sgpr" && operand.kind !== "vgpr") return String(operand.value);
  const { kind, index, count } = operand;
  if (kind === "sgpr" && index in NAMES) return scalarName(index);
  return kind[0] + (count === 1 ? index : `[${index}:${index + count - 1}]`);
}

const instructionText = ({ mnemonic, operands, partner }: Instruction): string =>
  `${mnemonic} ${operands.map(operandText).join(", ")}${partner ? ` :: ${instructionText(partner)}` : ""}`.trim();

/** A node that is used twice gets a line and a name of its own. */
function runText(run: Run): string[] {
  const results = [
    ...[...run.scalarWrites.values()].map(({ index, value }) => ({ name: scalarName(index), value })),
    ...[...run.vectorWrites.values(), ...run.laneWrites].map(({ index, value }) => ({ name: `v${index}`, value })),
    ...(run.condition ? [{ name: "branch", value: run.condition }] : []),
  ];
  const nodes = reachable(results.map(({ value }) => value));
  const uses = [...nodes.flatMap(({ args }) => args), ...results.map(({ value }) => value)];
  const isShared = (node: Node): boolean => node.args.length > 0 && uses.indexOf(node) !== uses.lastIndexOf(node);
  const spell = (node: Node): string => {
    if (node.operator === "const") return String(node.detail);
    const name =
      node.kind === "sgpr"
        ? scalarName(node.leaf.index)
        : node.kind === "vgpr"
          ? `v${node.leaf.index}`
          : (node.kind ?? node.operator);
    return node.args.length > 0 ? `${name}(${node.args.map(refer).join(", ")})` : name;
  };
  const refer = (node: Node): string => (isShared(node) ? `t${node.id}` : spell(node));
  return [
    ...nodes.filter(isShared).map((node) => `t${node.id} = ${spell(node)}`),
    ...results.map(({ name, value }) => `${name} = ${refer(value)}`),
  ];
}

function itemText(item: Item): string[] {
  if (item instanceof Run) return ["run", ...runText(item).map((line) => `  ${line}`)];
  const { kind, ...fields } = item.step;
  const shown = Object.entries(fields).filter(
    ([name, value]) =>
      (name !== "scope" || value !== 0) && value !== undefined && value !== false && typeof value !== "function",
  );
  return [[kind, ...shown.map(([name, value]) => `${name}=${JSON.stringify(value).replaceAll('"', "")}`)].join(" ")];
}

export function describeBlock(block: Block, { code, target, waveSize }: Variant): string[] {
  const lines = [`block ${hex(positionOf(block.place))}`];
  let offset = positionOf(block.place) & ~3;
  const listUpTo = (end: number): void => {
    while (offset < end) {
      const instruction = decode(target, waveSize, code, offset);
      lines.push(`  ${hex(offset)}  ${instruction ? instructionText(instruction) : "unknown"}`);
      offset += instruction?.size ?? 4;
    }
  };
  const starts = block.items.map((item) => (item instanceof Run ? positionOf(item.place) : item.offset));
  block.items.forEach((item, index) => {
    listUpTo(Math.max(starts[index + 1] ?? block.exitOffset + 1, starts[index] + 1));
    lines.push(...itemText(item).map((line, at) => `    ${at === 0 ? "=>" : "  "} ${line}`));
  });
  listUpTo(block.exitOffset + 1);
  return lines;
}
