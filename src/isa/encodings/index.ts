import type { Target } from "../instruction.ts";
import type { Encoding } from "./encoding.ts";
import { graphicsEncodings } from "./graphics.ts";
import { imageEncodings } from "./images.ts";
import { memoryEncodings } from "./memory.ts";
import { scalarEncodings } from "./scalar.ts";
import { vectorEncodings } from "./vector.ts";

/** A target's encodings. Where one prefix extends another, the longer stands first and wins. */
export const encodingsOf = (target: Target): Encoding[] => [
  ...vectorEncodings(target),
  ...scalarEncodings(),
  ...memoryEncodings(target),
  ...imageEncodings(target),
  ...graphicsEncodings(target),
];
