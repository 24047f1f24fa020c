import { test } from "vitest";
import { scratchFolder } from "../support/scratch.ts";
import { killAtRandom } from "./kills.ts";

const folder = scratchFolder();

test("200 kills at random moments leave no orphan, hang or half-written report", () => killAtRandom(folder, 200));
