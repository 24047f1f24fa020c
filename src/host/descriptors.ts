// Descriptors that stand for something in the machine. Each is the writing end of a pipe: its inode names it in
// whichever process it is passed to, and the reading end, kept here, tells when the last copy has been closed.
import { constants, fstatSync, openSync, statSync } from "node:fs";
import { Socket } from "node:net";

const identity = ({ dev, ino }: { dev: number; ino: number }): string => `${dev} ${ino}`;

export class Descriptors {
  private readonly open = new Map<string, { meaning: object; pipe: Socket }>();

  /** Takes a copy of the reading end of a pipe that the process has just made. */
  watch(pid: number, readingEnd: number, meaning: object, onClosed: () => void): void {
    const fd = openSync(`/proc/${pid}/fd/${readingEnd}`, constants.O_RDONLY | constants.O_NONBLOCK);
    const key = identity(fstatSync(fd));
    const pipe = new Socket({ fd, readable: true, writable: false });
    this.open.set(key, { meaning, pipe });
    pipe.on("error", () => {}).on("close", () => this.open.delete(key) && onClosed());
    pipe.resume();
  }

  meaningOf(pid: number, descriptor: number): object | undefined {
    const status = statSync(`/proc/${pid}/fd/${descriptor}`, { throwIfNoEntry: false });
    return status && this.open.get(identity(status))?.meaning;
  }

  close(): void {
    for (const { pipe } of this.open.values()) pipe.destroy();
    this.open.clear();
  }
}
