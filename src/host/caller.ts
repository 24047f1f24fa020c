import type { HostThread } from "../machine/process.ts";
import type { Channel } from "./channel.ts";
import { ProtocolError, Reply } from "./protocol.ts";

/** One thread of a program, as the transport sees it. Once the process has ended, whatever waits on it rejects. */
export class Caller {
  /** Made at its first real call: service threads that only call back are none of the machine's business. */
  thread: HostThread | undefined;
  private readonly awaited: { resolve(result: number): void; reject(error: Error): void }[] = [];
  private gone: Error | undefined;

  constructor(
    private readonly channel: Channel,
    private readonly slot: number,
  ) {}

  get isCallingBack(): boolean {
    return this.awaited.length > 0;
  }

  /** The thread must be waiting in a call. */
  callBack(functionAddress: number, [first, second, third]: readonly number[]): Promise<number> {
    if (this.gone) return Promise.reject(this.gone);
    this.channel.flushOrders();
    this.channel.reply(this.slot, Reply.callBack, functionAddress, first, second, third);
    return new Promise((resolve, reject) => this.awaited.push({ resolve, reject }));
  }

  answered(result: number): void {
    const callback = this.awaited.pop();
    if (!callback) throw new ProtocolError("an answer that nothing asked for");
    callback.resolve(result);
  }

  return(value: number, layoutAddress: number, epoch: number): void {
    if (this.gone) return;
    this.channel.reply(this.slot, Reply.return, value, layoutAddress, epoch, this.thread?.lastError);
  }

  abandon(reason: Error): void {
    this.gone = reason;
    for (const { reject } of this.awaited.splice(0)) reject(reason);
  }
}
