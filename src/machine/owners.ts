// The machine is a tree whose parts point back at what they belong to: an operation at its stream, a stream at its
// context, and so on up. Imports go only from an owner to its parts. So a part names its owner through this file, and
// can hold the pointer but not construct one or call into its module. Each owner adds its own type below.
//
//   call < operation < graph < capture < stream < process < memory/ < launches, scheduler < machine

// biome-ignore lint/suspicious/noEmptyInterface: the owners fill it in
export interface Owners {}

export type Stream = Owners["stream"];
export type HostThread = Owners["thread"];
export type Context = Owners["context"];
export type Process = Owners["process"];
export type AddressSpace = Owners["space"];
export type Machine = Owners["machine"];
