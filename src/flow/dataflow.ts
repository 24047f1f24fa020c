// Which registers a step reads and writes.
import type { Wave } from "../isa/step.ts";
import { Value, type ValueType } from "../isa/value.ts";

const unknown = (type: ValueType): Value => new Value("leaf", type, []);

/** Every write is taken to depend on every read. */
export class Dataflow implements Wave {
  readonly scalarReads = new Set<number>();
  readonly vectorReads = new Set<number>();
  /** Vector registers of which any lane may be read. */
  readonly crossLaneReads = new Set<number>();
  readonly scalarWrites = new Set<number>();
  readonly vectorWrites = new Set<number>();
  /** Vector registers of which one lane is written. */
  readonly laneWrites = new Set<number>();
  readonly maskWrites = new Set<number>();
  readsClock = false;
  /** It picks registers by a run-time index. */
  opaque = false;

  constructor(private readonly waveSize: number) {}

  sgpr(index: number): Value {
    this.scalarReads.add(index);
    return unknown("i32");
  }

  setSgpr(index: number): void {
    this.scalarWrites.add(index);
  }

  vgpr(index: number): Value {
    this.vectorReads.add(index);
    return unknown("i32");
  }

  setVgpr(index: number): void {
    this.vectorWrites.add(index);
  }

  laneBit(index: number): Value {
    for (let word = 0; word < this.waveSize / 32; word++) this.scalarReads.add(index + word);
    return unknown("bool");
  }

  setLaneMask(index: number): void {
    for (let word = 0; word < this.waveSize / 32; word++) {
      this.scalarWrites.add(index + word);
      this.maskWrites.add(index + word);
    }
  }

  vgprOfLane(index: number): Value {
    this.crossLaneReads.add(index);
    return unknown("i32");
  }

  setVgprOfLane(index: number): void {
    this.laneWrites.add(index);
  }

  clock(): Value {
    this.readsClock = true;
    return unknown("i64");
  }

  private readonly indexed = (): Value => {
    this.opaque = true;
    return unknown("i32");
  };
  readonly indexedVgpr = this.indexed;
  readonly setIndexedVgpr = this.indexed;
  readonly indexedSgpr = this.indexed;
  readonly setIndexedSgpr = this.indexed;

  readonly laneId = (): Value => unknown("i32");
  readonly computeUnit = this.laneId;
  readonly waveInGroup = this.laneId;
  readonly codeBase = (): Value => unknown("i64");
}
