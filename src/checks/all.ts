// Each check, under its name.
export { deadlock } from "./deadlock/check.ts";
export { init } from "./init/check.ts";
export { leaks } from "./leaks/check.ts";
export { memory } from "./memory/check.ts";
export { misaligned } from "./misaligned/check.ts";
export { races } from "./races/check.ts";
export { streams } from "./streams/check.ts";
