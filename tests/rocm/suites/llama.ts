// llama.cpp continues a text with a real model, as its CPU back end does.
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cachePath, type Suite, type Trial } from "../trial.ts";
import { toGguf } from "./gguf.ts";

const MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";
const TOKENS = 6;

/** Each has one clear continuation, so that rounding does not decide between two tokens. */
const PROMPTS = ["The capital of France is", "One, two, three, four,", "Monday, Tuesday, Wednesday,", "A B C D E F"];

async function download(name: string): Promise<Buffer> {
  const url = `https://huggingface.co/${MODEL}/resolve/main/${name}`;
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${url} gives status ${response.status}`);
  return Buffer.from(await response.arrayBuffer());
}

export async function quantizedModel(trial: Pick<Trial, "gpu" | "inRoot">): Promise<string> {
  const path = cachePath(`models/${MODEL}-q8_0.gguf`);
  if (existsSync(path)) return path;
  const [config, tokenizer, weights] = await Promise.all(
    ["config.json", "tokenizer.json", "model.safetensors"].map(download),
  );
  const partial = `${path}.${trial.gpu}`;
  writeFileSync(`${partial}.bf16`, toGguf(JSON.parse(`${config}`), JSON.parse(`${tokenizer}`), weights));
  const { status, output } = await trial.inRoot(["llama-quantize", `${partial}.bf16`, partial, "q8_0"]);
  rmSync(`${partial}.bf16`);
  if (status !== 0) throw new Error(output);
  renameSync(partial, path);
  return path;
}

export const llama: Suite = {
  name: "llama",
  packages: ["llama.cpp-tools", "libggml0-backend-hip"],
  gpus: ["mi250x", "w7900"],
  async run(trial) {
    const model = await quantizedModel(trial);
    for (const prompt of trial.sample(PROMPTS, () => "text")) {
      const options = `-m ${model} -n ${TOKENS} -c 256 -t 1 --temp 0 --no-warmup -no-cnv --simple-io`.split(" ");
      const written = join(trial.folder, "text");
      const complete = (...device: string[]) => [
        "sh",
        "-c",
        '"$@" >"$0"',
        written,
        "llama-completion",
        ...options,
        "-p",
        prompt,
        ...device,
      ];
      await trial.inRoot(complete("--device", "none"));
      const expected = readFileSync(written, "utf8");
      const { isLate } = await trial.run(complete("--device", "ROCm0", "-ngl", "99"));
      const actual = readFileSync(written, "utf8");
      const agrees = actual === expected && actual.trim().length > prompt.length;
      trial.verdicts.set(actual.trim(), isLate ? "unfinished" : agrees ? "passed" : "failed");
    }
  },
};
