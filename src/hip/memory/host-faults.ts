// The program's own accesses to device addresses that are not mapped in it, and to pages that are watched.

import { isDeviceAlias } from "../../machine/memory/allocation.ts";
import { diagnoseNow, explainAddress } from "../../machine/memory/bad-address.ts";
import { SEQUELS } from "../../machine/memory/host-view/program.ts";
import { reportMisuse } from "../../machine/memory/misuse.ts";
import { nameSpan } from "../../machine/memory/span.ts";
import type { Stream } from "../../machine/stream.ts";
import { type CallTable, defineValue } from "../call.ts";
import { handleOfStream } from "../streams.ts";

const GO_ON = 0;
const FATAL = 1;
const REHEARSE = 2;

/** As `tell` in native/client/watch.c fills them in. Any other fault has only the first two. */
const WORDS = "ptr bool size uint ptr uint bool uint uint uint ptr";

export const hostFaultCalls: CallTable = {
  hipsanHostFault: defineValue(WORDS, (call, address, write, ...watched) => {
    const { process, thread, stack } = call;
    const [bytes, value, instruction, place, isNewPlace, watchLapses, scan, sequel, premise] = watched;
    if (bytes > 0) {
      let answer = GO_ON;
      const rehearse = (word: Uint8Array, stream: Stream): void => {
        // A `struct premise` of native/client/client.h.
        const precedesNull = stream.kind === "null" || stream.kind === "blocking";
        const place = [handleOfStream(call, stream), Number(precedesNull), stream.context.ordinal, thread.ordinal];
        call.program.memory.write(
          premise,
          Buffer.concat([word, new Uint8Array(BigUint64Array.from(place, BigInt).buffer)]),
        );
        answer = REHEARSE;
      };
      const access = { address, write, bytes, value, instruction, place, isNewPlace, watchLapses, scan };
      call.machine.events.emit("hostAccessed", call, {
        ...access,
        sequel: SEQUELS[sequel],
        rehearse: premise ? rehearse : undefined,
      });
      return answer;
    }
    const diagnosis = diagnoseNow(process, address, 1);
    if (diagnosis.type !== "inside") {
      const misuse = explainAddress(process, `the host ${write ? "wrote" : "read"}`, diagnosis, BigInt(address), 1);
      reportMisuse({ name: "an access by the host", thread, stack }, misuse);
    } else if (isDeviceAlias(diagnosis.span)) {
      const { span } = diagnosis;
      reportMisuse(
        { name: "an access by the host", thread, stack },
        {
          kind: "invalid-address",
          message: `the host used the GPUs' address for ${nameSpan(span)}`,
          help: "the pointer from hipHostGetDevicePointer is for kernels and copies. On the host, use the one that was registered.",
          spans: [span],
        },
      );
    }
    return FATAL;
  }),
};
