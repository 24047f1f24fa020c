// rocBLAS and rocSPARSE keep their cases in a file of equal records, and take minutes to read it all.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { lightest, type Trial } from "./trial.ts";

export interface RecordFile {
  /** In the root. */
  path: string;
  headerBytes: number;
  recordBytes: number;
  functionOf(record: Buffer): string;
  /** The largest dimension, or Infinity for a case that is never taken. */
  sizeOf(record: Buffer): number;
  /** Exceeded only by functions that have no smaller case. */
  largest: number;
}

export const ROCM_ROOT = process.env.ROCM_ROOT ?? "/var/cache/rocm-root";

export const textAt = (record: Buffer, at: number): string => record.toString("latin1", at, record.indexOf(0, at));

/** The cases that the library's own developers run before each change. */
export const isQuick = (category: string): boolean => category === "quick" || category === "pre_checkin";

/** Writes a file with the sample's records alone. */
export function writeSample(trial: Trial, file: RecordFile, target: string): void {
  const { headerBytes, recordBytes, functionOf, sizeOf, largest } = file;
  const data = readFileSync(join(ROCM_ROOT, file.path));
  if ((data.length - headerBytes) % recordBytes !== 0) throw new Error(`${file.path} is not that of ROCm 7.2`);
  const usable: Buffer[] = [];
  for (let at = headerBytes; at < data.length; at += recordBytes) {
    const record = data.subarray(at, at + recordBytes);
    if (sizeOf(record) < Infinity && !functionOf(record).includes("bad_arg")) usable.push(record);
  }
  const small = lightest(usable, functionOf, sizeOf, largest);
  writeFileSync(target, Buffer.concat([data.subarray(0, headerBytes), ...trial.sample(small, functionOf)]));
}
