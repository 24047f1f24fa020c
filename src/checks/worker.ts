// What a worker thread starts with.
import type { InstrumentMaker } from "../exec/instrument.ts";
import { runWorker } from "../exec/worker.ts";
import { CHECKS } from "./install.ts";

runWorker((name) => CHECKS.get(name)?.instrument as InstrumentMaker);
