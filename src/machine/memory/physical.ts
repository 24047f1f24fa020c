import { totalmem } from "node:os";
import { byteCount } from "../../base/text.ts";
import { type Arena, PAGE_BYTES } from "../../exec/arena.ts";
import type { Engine } from "../../exec/engine.ts";
import { alignUp } from "../../exec/range-allocator.ts";
import type { Device } from "../device.ts";
import { Refusal } from "../refusal.ts";
import type { Block } from "./allocation.ts";
import type { BlockMaker } from "./host-view/own-memory.ts";
import type { Cell } from "./host-view/slabs.ts";

interface Hardware {
  readonly arena: Arena;
  readonly devices: readonly Device[];
  readonly engine: Pick<Engine, "expectData">;
  readonly options: { onNote?(note: string): void };
}

/** Of a heap that holds the data too. */
const KEPT_FOR_CODE = 2 ** 28;

const REMEDIES = {
  addresses: "raise `ulimit -v`; addresses take no memory until they are used",
  files: "raise `ulimit -f`, or make it soft; the memory is a sparse file, which takes no disk",
  "bounds checks": "start Node with --no-wasm-bounds-checks, or use the command `hipsan run`",
};

/** Whose memory an allocation uses up. */
export type Account = Device | "pinned" | "managed";

/** The blocks of the whole machine. A block lives from when it is made until its last holder lets go. */
export class PhysicalMemory {
  /** In bytes, of all that programs have allocated so far. */
  largestBlock = 0;
  private readonly blocks = new Map<number, Block>();
  private readonly used = new Map<Account, number>();
  private readonly hostBytes = totalmem();
  private lastId = 0;
  private readonly notedLimits = new Set<string>();

  constructor(private readonly hardware: Hardware) {}

  /** A live block, by `Region.block`. Its `origin` tells its story. */
  block(id: number): Block | undefined {
    return this.blocks.get(id);
  }

  /** Memory that a program asks for: zeroed, with no holder yet. `cut` may find the room, if the account has any. */
  allocate(bytes: number, account: Account, cut?: () => Cell | undefined): Block {
    const { arena, engine } = this.hardware;
    const size = alignUp(bytes, PAGE_BYTES);
    const home = typeof account === "string" ? undefined : account;
    if (size > this.leftIn(account)) {
      throw new Refusal("OutOfMemory", `${byteCount(bytes)} is more than the ${home ? "device" : "machine"} has left`);
    }
    const cell = cut?.();
    const offset = cell?.offset ?? arena.allocateData(size) ?? this.refuseOverLimit(bytes, this.dataLimit);
    this.charge(account, size);
    engine.expectData(size);
    this.largestBlock = Math.max(this.largestBlock, size);
    return this.register(offset, size, home, home !== undefined, () => {
      this.charge(account, -size);
      if (cell) cell.giveBack();
      else arena.free(offset, size);
    });
  }

  /** The same for code and the runtime's own needs. No account pays, so kernels run on a GPU that is full. */
  create(bytes: number, home: Device | undefined, hasShadow: boolean): Block {
    const { arena } = this.hardware;
    const size = alignUp(bytes, PAGE_BYTES);
    const offset =
      arena.allocate(size) ?? this.refuseOverLimit(bytes, "hipsan's limit of 11 GiB for code and kernel arguments");
    return this.register(offset, size, home, hasShadow, () => arena.free(offset, size));
  }

  /** For memory that is the program's own. */
  readonly standIn: BlockMaker = (offset, size, giveBack) => this.register(offset, size, undefined, false, giveBack);

  /** The same bytes under a new identity, so that nothing known of earlier accesses carries over. */
  relet(storage: Block): Block {
    this.hold(storage);
    return this.register(storage.offset, storage.size, storage.home, true, () => this.drop(storage));
  }

  hold(block: Block): void {
    block.holders++;
  }

  drop(block: Block): void {
    if (--block.holders > 0) return;
    this.blocks.delete(block.id);
    block.giveBack();
  }

  /** What can really be allocated, so that programs which size their buffers by it fit. */
  freeOn(device: Device): number {
    const { arena } = this.hardware;
    return Math.min(this.leftIn(device), Math.max(0, arena.largestData - (arena.isVast ? 0 : KEPT_FOR_CODE)));
  }

  /** Fails a request that real hardware would have met, and tells the user so, once for each limit. */
  refuseOverLimit(bytes: number, limit: string): never {
    if (!this.notedLimits.has(limit)) {
      this.notedLimits.add(limit);
      this.hardware.options.onNote?.(`a request for ${byteCount(bytes)} got hipErrorOutOfMemory because of ${limit}`);
    }
    throw new Refusal("OutOfMemory", `${byteCount(bytes)} does not fit in ${limit}`);
  }

  private get dataLimit(): string {
    const { dataBytes, limitedBy } = this.hardware.arena;
    const limit = `hipsan's limit of ${Math.floor(dataBytes / 2 ** 30)} GiB for the device, pinned and managed memory of a run`;
    return limitedBy ? `${limit}. To lift it, ${REMEDIES[limitedBy]}` : limit;
  }

  /** Pinned memory must fit in the host, and managed memory in the host and the devices together. */
  private leftIn(account: Account): number {
    const used = this.used.get(account) ?? 0;
    if (typeof account !== "string") return account.model.memoryBytes - used;
    const devices = account === "managed" ? this.hardware.devices : [];
    return devices.reduce((bytes, { model }) => bytes + model.memoryBytes, this.hostBytes) - used;
  }

  private charge(account: Account, bytes: number): void {
    this.used.set(account, (this.used.get(account) ?? 0) + bytes);
  }

  private register(
    offset: number,
    size: number,
    home: Device | undefined,
    hasShadow: boolean,
    giveBack: () => void,
  ): Block {
    const id = ++this.lastId;
    const block = { id, offset, size, home, giveBack, hasShadow, holders: 0, views: [], origin: undefined };
    this.blocks.set(id, block);
    return block;
  }
}
