// Binds native/standby.c.
import { ffi } from "./ffi.ts";
import { nativeFile } from "./system.ts";

export interface StandbyThread {
  standBy(node: string, script: string, journal: number): void;
  watchProgram(seconds: number, supervisor: number): void;
  startReporting(): void;
  finishReporting(status: number): void;
}

export function bindStandby(): StandbyThread {
  const library = ffi().load(nativeFile("libhipsan-system.so"));
  return {
    standBy: library.func("stand_by", "void", ["str", "str", "int"]),
    watchProgram: library.func("watch_program", "void", ["double", "int"]),
    startReporting: library.func("start_reporting", "void", []),
    finishReporting: library.func("finish_reporting", "void", ["int"]),
  };
}
