import { PAGE_BYTES } from "../../exec/arena.ts";
import type { Region } from "../../exec/launch.ts";
import { alignUp } from "../../exec/range-allocator.ts";
import type { Call } from "../call.ts";
import type { Device } from "../device.ts";
import type { Context, Process } from "../process.ts";
import { Refusal } from "../refusal.ts";
import { AddressMap } from "./address-map.ts";
import {
  type Allocation,
  type BackedAllocation,
  type Block,
  isBacked,
  isDeviceAlias,
  isHostMemory,
  isOwnedByProgram,
  keepCall,
} from "./allocation.ts";
import { grainAt } from "./grain.ts";
import { type Access, Grants } from "./grants.ts";
import type { Extent } from "./host-view/own-memory.ts";
import type { HostSide } from "./host-view/program.ts";
import type { Cell } from "./host-view/slabs.ts";
import { PageMap } from "./host-view/stores.ts";
import { HostView } from "./host-view/view.ts";
import { Loans } from "./loans.ts";
import { Parts } from "./parts.ts";
import type { Account } from "./physical.ts";
import { inDeviceWindow, Zones } from "./placement.ts";
import { Pools } from "./pools.ts";
import { type SpanKind, sizeOf } from "./span.ts";
import { VirtualMemory } from "./virtual.ts";

declare module "../owners.ts" {
  interface Owners {
    space: InstanceType<typeof AddressSpace>;
  }
}

export interface AllocationRequest {
  kind: "device" | "pinned" | "managed" | "runtime";
  context: Context;
  /** More than 0. */
  bytes: number;
  flags?: number;
  /** For runtime memory, what findings call it: "the kernel arguments". */
  name?: string;
}

export interface View {
  kind: SpanKind;
  context: Context;
  low: number;
  /** More than 0. */
  bytes: number;
  /** Where `low` lies in the block; 0 unless given. */
  offset?: number;
  name?: string;
  flags?: number;
  /** Unless given: for device memory and variables the device and its peers, for the rest all devices. */
  grants?: Grants;
}

const OPEN = Grants.forAll("read-write");
/** For code and constants. */
export const READ_ONLY = Grants.forAll("read");

/** The device addresses of one process. */
export class AddressSpace {
  readonly map = new AddressMap<Allocation>();
  readonly zones: Zones;
  readonly pools: Pools = new Pools(this);
  readonly virtual: VirtualMemory = new VirtualMemory(this);
  readonly parts: Parts;
  readonly loans: Loans;
  readonly pageMap: PageMap;
  private readonly peers = new Map<Context, Grants>();
  /** None for a process that the `Machine` API made. */
  hostView: HostView | undefined;

  constructor(readonly process: Process) {
    const taken = { memory: this.map.memory.live, reservations: this.map.reservations.live };
    this.zones = new Zones(process.deviceWindow, taken, process.id);
    this.parts = new Parts(process);
    this.loans = new Loans(process);
    this.pageMap = new PageMap(process.pid);
  }

  get host(): HostSide | undefined {
    return this.hostView?.host;
  }

  get hostIsAlive(): boolean {
    return !this.process.ended && this.hostView?.own.exists !== false;
  }

  /** Whether the program has ordinary memory there. */
  isPageable(address: number, bytes = 1): boolean {
    return !inDeviceWindow(this.process, address) && this.host?.memory.isReadable(address, bytes) === true;
  }

  attachHost(host: HostSide): void {
    const { machine, id, pid, isIdleHelper } = this.process;
    this.hostView = new HostView(host, {
      pid,
      arena: machine.arena,
      slabWindow: this.zones.slabs,
      variant: id,
      isIdleHelper,
      makeBlock: machine.memory.standIn,
      note: (text) => machine.options.onNote?.(text),
    });
    if (this.process.environment.HSA_XNACK === "1") host.serveUpdates();
  }

  /** New memory at a new address. Its bytes start at `block.offset` in the arena. */
  allocate(call: Call, { kind, context, bytes, flags, name }: AllocationRequest): BackedAllocation {
    const { block, low } =
      kind === "runtime"
        ? { low: this.place(bytes), block: this.process.machine.memory.create(bytes, undefined, false) }
        : this.obtain(bytes, kind === "device" ? context.device : kind);
    return this.expose(call, block, { kind, context, low, bytes, flags, name });
  }

  /** A new block, and the address at which to expose it. */
  obtain(bytes: number, account: Account): { block: Block; low: number } {
    let cell: Cell | undefined;
    const block = this.process.machine.memory.allocate(bytes, account, () => {
      cell = this.hostView?.cellFor(bytes);
      return cell;
    });
    try {
      return { block, low: cell?.low ?? this.place(bytes) };
    } catch (error) {
      this.process.machine.memory.drop(block);
      throw error;
    }
  }

  /** The bytes of an allocation, which may be another process's, at a new address. */
  alias(call: Call, source: BackedAllocation, view: Pick<View, "kind" | "context" | "grants">): BackedAllocation {
    const bytes = sizeOf(source);
    const inPage = source.low % PAGE_BYTES;
    const low = this.place(inPage + bytes) + inPage;
    return this.expose(call, source.block, { ...view, low, bytes, offset: source.offset });
  }

  /** An address, aligned to 2 MiB, around which nothing else will be put. */
  place(bytes: number): number {
    const low = this.zones.place(bytes);
    if (low === undefined) throw new Refusal("OutOfMemory", "the process has run out of device addresses");
    return low;
  }

  /** Makes part of a block usable at an address, and holds the block until `release`. */
  expose(call: Call, block: Block, view: View): BackedAllocation {
    const isSecondView = view.kind === "mapping" || view.kind === "ipc" || (view.kind === "device" && block.origin);
    const limit = isSecondView && this.hostView?.limit;
    if (limit) this.process.machine.memory.refuseOverLimit(view.bytes, limit);
    const allocation = this.add(call, block, view);
    this.process.machine.memory.hold(block);
    block.views.push(allocation);
    block.origin ??= allocation;
    this.hostView?.offer(allocation);
    return allocation;
  }

  add<B extends Block | undefined>(call: Call, block: B, view: View): Allocation & { block: B } {
    const { kind, context, low, bytes, name, offset = 0, flags = 0 } = view;
    const onDevice = kind === "device" || kind === "variable";
    const home = block?.home ?? (onDevice ? context.device : undefined);
    const allocation = {
      kind,
      low,
      high: low + bytes,
      gpu: home && this.numberOf(home),
      name,
      made: keepCall(call),
      ended: undefined,
      context,
      block,
      offset,
      grants: view.grants ?? (onDevice ? this.peersOf(context) : OPEN),
      flags,
      openedByCopy: false,
      shownToHost: false,
      tenancy: undefined,
    };
    this.map.add(allocation);
    return allocation;
  }

  /** Ends an allocation at once. Without a call, its addresses are not remembered. */
  release(allocation: Allocation, call?: Call): void {
    const views = allocation.block?.views ?? [];
    if (allocation.kind === "registered" && views[0] === allocation) {
      for (const alias of views.slice(1)) this.release(alias, call);
    }
    this.end(allocation, call);
    if (allocation.tenancy) allocation.tenancy.vacatedBy ??= allocation.ended;
    if (isBacked(allocation)) this.withdraw(allocation);
    this.loans.follow(allocation);
  }

  /** The half of `release` that the host's later calls see. */
  end(allocation: Allocation, call?: Call): void {
    if (call) this.map.end(allocation, keepCall(call));
    else this.map.forget(allocation);
    if (allocation.kind === "pool" && isBacked(allocation)) this.hostView?.hide(allocation);
  }

  /** The half that kernels see. */
  withdraw(allocation: BackedAllocation): void {
    const { block } = allocation;
    const { machine } = this.process;
    // What the program has stored through this view outlives it.
    if (block.holders > 1) machine.events.emit("viewEnding", allocation);
    this.hostView?.hide(allocation);
    block.views.splice(block.views.lastIndexOf(allocation), 1);
    machine.events.emit("regionsChanged");
    machine.memory.drop(block);
  }

  /** How this process numbers a device, or the machine does if the process cannot see it. */
  numberOf(device: Device): number {
    return this.process.contextOf(device)?.ordinal ?? device.index;
  }

  /** Who may use the context's ordinary memory. */
  peersOf(context: Context): Grants {
    let grants = this.peers.get(context);
    if (!grants) {
      grants = Grants.only(context.device);
      this.peers.set(context, grants);
    }
    return grants;
  }

  /** Lets `user` at the ordinary memory of `owner`, or shuts it out again. */
  setPeerAccess(call: Call, user: Context, owner: Context, enabled: boolean): void {
    const grants = this.peersOf(owner);
    if ((grants.get(user.device) !== "none") === enabled) {
      const [status, state] = enabled
        ? ["PeerAccessAlreadyEnabled", "already has"]
        : ["PeerAccessNotEnabled", "has no"];
      throw new Refusal(status, `GPU ${user.ordinal} ${state} access to GPU ${owner.ordinal}`);
    }
    grants.set(user.device, enabled ? "read-write" : "none", keepCall(call));
    grants.tolerate();
    this.process.machine.events.emit("regionsChanged");
  }

  /** What the program has asked for. */
  accessOf(allocation: Allocation, device: Device): Access {
    const access = allocation.grants.get(device);
    return access === "none" && allocation.kind === "pool" ? this.peersOf(allocation.context).get(device) : access;
  }

  /** Whether real hardware would let the device in although the program has not asked for that. */
  tolerates({ kind, grants, context, openedByCopy }: Allocation, device: Device): boolean {
    if (kind !== "device" && kind !== "pool") return false;
    return openedByCopy || grants.tolerates(device) || this.peersOf(context).tolerates(device);
  }

  /** What kernels and running copies find at an address, which for pool memory may not be what the host's calls do. */
  current(address: number): BackedAllocation | undefined {
    const { live, former } = this.map.memory;
    const candidate = live.below(address);
    const known = candidate && address < usableEnd(candidate) ? candidate : former.below(address);
    const tenancy = known?.tenancy;
    const allocation = tenancy ? tenancy.tenant : known;
    if (!allocation || (tenancy ? tenancy.vacatedBy : allocation.ended)) return undefined;
    return address < usableEnd(allocation) && isBacked(allocation) ? allocation : undefined;
  }

  /**
   * With the memory check off, this is as lax as hardware: whole pages, and peers that are let in by accident.
   * `moment` says which sub-allocations count: see `momentOf`.
   */
  resolve(device: Device, address: number, moment = 0): Region | undefined {
    const allocation = this.current(address);
    if (!allocation)
      return this.process.xnack && !inDeviceWindow(this.process, address)
        ? this.hostView?.own.pageableRegion(address)
        : undefined;
    const exact = this.process.machine.options.checks.has("memory");
    const high = exact ? allocation.high : usableEnd(allocation);
    const access = !exact && this.tolerates(allocation, device) ? "read-write" : this.accessOf(allocation, device);
    if (address >= high || access === "none") return undefined;
    const { block, low } = allocation;
    const region: Region = {
      low,
      high,
      writable: access === "read-write",
      block: block.id,
      blockOffset: block.offset,
      blockSize: block.size,
      offset: block.offset + allocation.offset,
      hasShadow: block.hasShadow,
      hostVisible: isHostMemory(allocation),
      isShared: block.home !== device || block.views.length > 1 || (grainAt(block, 0) ?? "coarse") !== "coarse",
    };
    if (this.parts.divides(allocation, moment)) {
      const part = this.parts.at(address, moment);
      if (!part) return undefined;
      region.low = Math.max(low, part.low);
      region.high = Math.min(high, part.high);
      region.isPart = true;
    }
    if (allocation.kind === "registered") {
      const extent = this.extentAt(allocation, address);
      region.low = Math.max(region.low, extent.low);
      region.high = Math.min(region.high, extent.high);
      if (extent.shift !== undefined) [region.remotePid, region.remoteShift] = [this.process.pid, extent.shift];
    }
    region.offset += region.low - low;
    // Where the two addresses are one, only a program that never asked is known to use the host's.
    const mayBeTranslated = isDeviceAlias(allocation) || (device.model.integrated && allocation.wasTranslated);
    if (allocation.kind === "registered" && !mayBeTranslated && !this.process.xnack) region.isHostAddress = true;
    if (allocation.kind === "runtime") region.internal = true;
    return region;
  }

  extentAt(allocation: BackedAllocation, address: number): Extent {
    return allocation.kind === "registered" && this.hostView
      ? this.hostView.own.extentAt(allocation, address)
      : allocation;
  }

  /** Stops following which of a block's bytes have been written. */
  takeAsWritten(block: Block): void {
    if (!block.hasShadow) return;
    block.hasShadow = false;
    this.process.machine.events.emit("regionsChanged");
  }

  /** What hipDeviceReset frees. Code, variables and the runtime's own memory stay. */
  reset(context: Context, call: Call): void {
    for (const allocation of this.map.memory.live.values()) {
      if (allocation.context === context && isOwnedByProgram(allocation)) this.release(allocation, call);
    }
    this.pools.close(context);
    for (const [owner, grants] of this.peers) if (owner !== context) grants.set(context.device, "none");
  }

  /** Lets go of everything, when the process has ended. */
  close(): void {
    this.hostView?.close();
    this.hostView = undefined;
    for (const allocation of this.map.memory.live.values()) if (!isDeviceAlias(allocation)) this.release(allocation);
    this.pools.close();
    this.virtual.close();
    this.pageMap.close();
  }
}

/** Where hardware stops an overrun: at the end of the page, for memory that has its pages to itself. */
function usableEnd({ kind, high }: Allocation): number {
  return kind === "variable" || kind === "runtime" || kind === "registered" ? high : alignUp(high, PAGE_BYTES);
}
