// Shows instruments the code that waves reach, each part once.
import { withAnswers } from "../flow/answers.ts";
import { listFrom } from "../flow/listing.ts";
import type { Arena } from "./arena.ts";
import { variantOf } from "./code-cache.ts";
import { having, type Instrument } from "./instrument.ts";
import type { Launch } from "./launch.ts";

export class Studies {
  private readonly students;
  /** By code object, a bit for each dword that starts an instruction which has been shown. */
  private readonly shown = new Map<number, Uint8Array>();

  constructor(
    private readonly arena: Arena,
    instruments: readonly Instrument[],
  ) {
    this.students = having(instruments, "study");
  }

  /** True if an instrument rules rows out. */
  ofKernel(launch: Launch, waveSize: 32 | 64, entry: number, mode: number): boolean {
    return this.show(launch, waveSize, entry, mode, true);
  }

  /** For a position that a wave is about to go on from. */
  reach(launch: Launch, waveSize: 32 | 64, position: number, mode: number): void {
    const dword = position >>> 2;
    const bits = this.shown.get(launch.image.codeId);
    if (bits && !((bits[dword >>> 3] >> (dword & 7)) & 1)) this.show(launch, waveSize, 4 * dword, mode, false);
  }

  private show(launch: Launch, waveSize: 32 | 64, entry: number, mode: number, isKernel: boolean): boolean {
    const { image } = launch;
    if (this.students.length === 0) return false;
    const listing = listFrom({ ...variantOf(this.arena, image, waveSize, false), mode }, entry);
    const bits = this.shown.get(image.codeId) ?? new Uint8Array(Math.ceil(image.size / 32));
    this.shown.set(image.codeId, bits);
    for (const { offset } of listing.lines) bits[offset >>> 5] |= 1 << ((offset >>> 2) & 7);
    const study = (): boolean[] => this.students.map((student) => student.study(listing, launch, isKernel));
    return withAnswers(listing, study).includes(true);
  }
}
