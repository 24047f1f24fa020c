import type { Emit, FaultFacts, LogLine, Speaker } from "../events.ts";
import { dispatchOf, speakerOf } from "./text.ts";

const NAME = /Kernel Name: (\S.*)|Kernel '(omp target .{1,1000})'\s*$/;
const QUEUE = /VGPU(?:=|\(0x).{0,100}?HWq=(0x[0-9a-f]+)|VGPU\(\S{1,20}\) (?:Queue\(\S{1,20}\) )?hang analysis/;
const FIELD = /Dispatch Header ?=|grid=\[|private_seg_size=|kernel_obj=|completion_signal=|rptr=\d/;

/** Reads the lines with which ROCm 7 describes the packet at the head of a queue that has failed. */
export class QueueDumpGrammar {
  private open?: { facts: FaultFacts; at: LogLine; speaker: Speaker; confirmed: boolean };

  constructor(private readonly emit: Emit) {}

  /** Returns whether the line was part of a dump. */
  read(text: string, at: LogLine): boolean {
    const name = NAME.exec(text);
    const queue = name ? null : QUEUE.exec(text);
    const lead = name ?? queue;
    if (lead) {
      const facts = this.open?.facts;
      if (facts?.dispatch || (name && facts?.kernel)) this.flush();
      this.open ??= { facts: {}, at, speaker: speakerOf(text.slice(0, lead.index)), confirmed: false };
      if (name) this.open.facts.kernel = (name[1] ?? name[2]).trim();
      else this.open.facts.queue = queue?.[1];
      this.open.confirmed ||= queue !== null;
      return true;
    }
    if (!this.open) return false;
    if (!FIELD.test(text)) {
      // OpenMP names its one launched kernel just before the fault; profilers print "Kernel Name" too, with no packet.
      this.open.confirmed ||= /emory access fault by GPU|borting with error/.test(text);
      if (text.trim() !== "") this.flush();
      return false;
    }
    const { facts } = this.open;
    facts.dispatch = { ...facts.dispatch, ...dispatchOf(text) };
    facts.kernel ??= /\bkernel(?:_name)?=(\S.*)/.exec(text)?.[1];
    this.open.confirmed = true;
    return true;
  }

  flush(): void {
    const { open } = this;
    this.open = undefined;
    if (open?.confirmed) this.emit({ type: "fault", source: "queue-dump", facts: open.facts }, open.at, open.speaker);
  }
}
