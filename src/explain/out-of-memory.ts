// PyTorch's account of its memory tells a full GPU from one that only seems so.
import type { Reading } from "./verdict.ts";

const FIGURES = [
  /[Tt]ried to allocate ([\d.]+) (\w+)/,
  /total capac\w+ of ([\d.]+) (\w+)/,
  /of which ([\d.]+) (\w+) is free/,
  /([\d.]+) (\w+) allowed;/,
  /([\d.]+) (\w+) is allocated by PyTorch/,
  /([\d.]+) (\w+) is reserved by PyTorch but unallocated/,
];
/** Some programs print the account over several lines. */
export const MEMORY_FIGURE = new RegExp(FIGURES.map(({ source }) => source).join("|"));
/** No card that ROCm supports has so little. */
const CARVE_OUT = 2 * 2 ** 30;

export function readMemoryAccount(text: string): Reading {
  const [wanted, total, free, allowed, own, cached] = FIGURES.map((pattern) => {
    const [, number, unit = ""] = pattern.exec(text) ?? [];
    return { bytes: Number(number) * 1024 ** ("KMGT".indexOf(unit[0]) + 1), text: `${number} ${unit}` };
  });
  if (Number.isNaN(wanted.bytes + total.bytes + free.bytes)) return {};
  const notes = [`it asked for ${wanted.text}, with ${free.text} of ${total.text} free.`];
  if (allowed.bytes < total.bytes && wanted.bytes < free.bytes) {
    return {
      what: `the process reached its own limit of ${allowed.text}, though the GPU had room`,
      notes,
      help: "raise the limit, or find who set it: torch.cuda.set_per_process_memory_fraction lasts for the rest of the process.",
    };
  }
  if (total.bytes <= CARVE_OUT) {
    return {
      notes: [...notes, "so little is usually the share that the BIOS gives an integrated GPU."],
      help: "if there is another GPU, choose it with HIP_VISIBLE_DEVICES; otherwise raise that share.",
    };
  }
  if (wanted.bytes < free.bytes / 2) {
    return {
      what: "an allocation failed, though the GPU had room for it",
      notes,
      help: "suspect a limit of the driver or the host, such as on the number of mappings, or another process that held the memory for a moment.",
    };
  }
  if (wanted.bytes > total.bytes) notes.push("that is more than the whole GPU: check the shape that it comes from.");
  else if (cached.bytes > wanted.bytes)
    notes.push(`PyTorch holds ${cached.text} unused, in pieces: PYTORCH_ALLOC_CONF=expandable_segments:True may help.`);
  if (own.bytes + cached.bytes + free.bytes < total.bytes * 0.75)
    notes.push(`PyTorch's tensors take only ${own.text}: much of the GPU is held by something else.`);
  return { notes };
}
