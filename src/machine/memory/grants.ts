import type { Call } from "../call.ts";
import type { Device } from "../device.ts";

export type Access = "none" | "read" | "read-write";

const bit = (device: Device): number => 1 << device.index;

/** Which devices the program has asked to let into some memory. Allocations that change together share one. */
export class Grants {
  /** Devices that real hardware lets in, asked for or not. */
  private tolerated = 0;
  private revoked = 0;
  /** The latest call that changed them. */
  changedBy: Call | undefined;

  private constructor(
    private readers: number,
    private writers: number,
  ) {}

  static forAll(access: Access): Grants {
    return new Grants(access === "none" ? 0 : -1, access === "read-write" ? -1 : 0);
  }

  static only(device: Device): Grants {
    return new Grants(bit(device), bit(device));
  }

  get(device: Device): Access {
    if (this.writers & bit(device)) return "read-write";
    return this.readers & bit(device) ? "read" : "none";
  }

  set(device: Device, access: Access, call?: Call): void {
    this.changedBy = call;
    if (access === "none") this.revoked |= this.readers & bit(device);
    this.readers = access === "none" ? this.readers & ~bit(device) : this.readers | bit(device);
    this.writers = access === "read-write" ? this.writers | bit(device) : this.writers & ~bit(device);
  }

  wasRevoked(device: Device): boolean {
    return (this.revoked & bit(device)) !== 0;
  }

  admitsAny(write: boolean): boolean {
    return (write ? this.writers : this.readers) !== 0;
  }

  /** Without a device, all of them. */
  tolerate(device?: Device): void {
    this.tolerated |= device ? bit(device) : -1;
  }

  tolerates(device: Device): boolean {
    return (this.tolerated & bit(device)) !== 0;
  }
}
