import { describe, expect, test } from "vitest";
import { atomicSnippets } from "./atomics.ts";
import { bufferSnippets } from "./buffers.ts";
import { dotSnippets } from "./dots.ts";
import { MATRIX_REGISTERS, productSnippets } from "./products.ts";
import { checkSnippets, gpuNamed } from "./snippets.ts";
import { transferSnippets } from "./transfers.ts";

export function testMemoryAndDots(names: string[], env = {}) {
  describe.for(names)("%s", (name) => {
    test.for([
      ["loads and stores", transferSnippets, 150],
      ["atomics", atomicSnippets, 250],
      ["bounded and typed buffer accesses", bufferSnippets, 100],
      ["dot products", dotSnippets, 10],
    ])("%s do what the manuals say", async ([, snippetsOf, atLeast]) => {
      const gpu = gpuNamed(name);
      const snippets = snippetsOf(gpu);
      expect(snippets.length).toBeGreaterThan(atLeast);
      await checkSnippets(gpu, snippets, 16, env);
    });
  });
}

/** With the number of matrix opcodes that each target has. */
export function testProducts(targets: Record<string, number>) {
  test.for(Object.entries(targets))("%s: all %d matrix opcodes give the host's products", async ([name, count]) => {
    const gpu = gpuNamed(name);
    const snippets = productSnippets(gpu);
    expect(new Set(snippets.map(({ code }) => /v_s?[mw]\w+/.exec(code)[0].replace("_scale", ""))).size).toBe(count);
    await checkSnippets(gpu, snippets, MATRIX_REGISTERS);
  });
}
