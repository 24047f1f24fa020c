// Unix sockets in the abstract namespace, which leave no file behind.
import type { Server, Socket } from "node:net";
import { system } from "./system.ts";

/** Node versions disagree on the length of an abstract address, except when it fills sun_path. */
const NAME_BYTES = 107;

export const abstractName = (name: string): string => `hipsan-${name}`.padEnd(NAME_BYTES, "-");

export const descriptorOf = (socket: Socket | Server): number =>
  (socket as unknown as { _handle: { fd: number } })._handle.fd;

/** The process at the other end, or -1 if it is another user's. */
export const peerOf = (socket: Socket): number => system().peerOfSameUser(descriptorOf(socket));
