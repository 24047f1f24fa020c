// Demangles with the C++ library that Node itself is linked against, so that no tool needs to be installed.
import { ffi } from "./ffi.ts";

type Demangler = (name: string) => string | null;

let demangler: Demangler | undefined;

function loadDemangler(): Demangler {
  const koffi = ffi();
  try {
    const ownedString = koffi.disposable("str");
    const call = koffi.load("libstdc++.so.6").func("__cxa_demangle", ownedString, ["str", "void*", "void*", "void*"]);
    return (name) => call(name, null, null, null);
  } catch {
    return () => null;
  }
}

/** Gives the name back as it is unless it is a valid mangled one. */
export function demangle(name: string): string {
  if (!name.startsWith("_Z")) return name;
  demangler ??= loadDemangler();
  // Before GCC 13 the library knows _Float16 only under its older code, as "half". Nor does it know how clang 18
  // marks an `auto` template parameter, by which generic kernels take the function that they run.
  return demangler(name) ?? demangler(name.replaceAll("DF16_", "Dh").replaceAll("TnDa", "")) ?? name;
}
