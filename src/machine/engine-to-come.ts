// Keeps the build whole until src/exec/engine.ts lands. Delete it then.
import type { Arena } from "../exec/arena.ts";
import type { EngineHost, EngineOptions, Execution, Launch } from "../exec/launch.ts";
import { Refusal } from "./refusal.ts";

export class Engine {
  // biome-ignore lint/complexity/noUselessConstructor: it has the real one's shape
  constructor(_arena: Arena, _host: EngineHost, _options: EngineOptions) {}
  start(_launch: Launch): Execution {
    throw new Refusal("NotSupported", "the engine has not landed");
  }
  invalidate(): void {}
  async wait(): Promise<void> {}
  async close(): Promise<void> {}
}
