/** The machine's answer to a request that it will not carry out. */
export class Refusal extends Error {
  constructor(
    /** The name of a hipError_t, less "hipError": "InvalidValue". */
    readonly reason: string,
    /** Why, in words that fit after "hipFoo failed: ". */
    message: string,
  ) {
    super(message);
    this.name = "Refusal";
  }
}

/** Fails the call with hipErrorNotSupported and an `unsupported` finding. The message names the gap. */
export class UnsupportedCall extends Error {}
