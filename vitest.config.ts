import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

// `--mode long` selects the suites that are too slow for `npm test`; each has an npm script of its own.
export default defineConfig(({ mode }) => ({
  test: {
    globalSetup: "tests/support/build.ts",
    // The default leaves one core idle, which on two doubles the time.
    maxWorkers: availableParallelism(),
    include: [mode === "long" ? "tests/**/*.long.ts" : "tests/**/*.test.ts"],
    testTimeout: mode === "long" ? 3_600_000 : 180_000,
    hookTimeout: mode === "long" ? 3_600_000 : 180_000,
  },
}));
