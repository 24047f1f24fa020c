import { Session } from "node:inspector";

interface Chunk {
  lines: string[];
}

/** A module in WebAssembly's text format, by V8's own disassembler. */
export function disassemble(bytes: Uint8Array<ArrayBuffer>): string[] {
  const session = new Session();
  // A session in its own thread answers at once.
  const ask = (method: string, params?: object) => {
    let answer: { streamId?: string; chunk?: Chunk } = {};
    session.post(`Debugger.${method}`, params, (error, result) => {
      if (error) throw error;
      answer = result ?? {};
    });
    return answer;
  };
  session.connect();
  let scriptId: string | undefined;
  session.on("Debugger.scriptParsed", ({ params }) => {
    if (params.url.startsWith("wasm:")) scriptId = params.scriptId;
  });
  ask("enable");
  new WebAssembly.Module(bytes);
  const { streamId, chunk } = ask("disassembleWasmModule", { scriptId });
  let lines: string[] = [];
  for (
    let next = chunk;
    next?.lines.length;
    next = streamId ? ask("nextWasmDisassemblyChunk", { streamId }).chunk : undefined
  ) {
    lines = lines.concat(next.lines);
  }
  session.disconnect();
  return lines;
}
