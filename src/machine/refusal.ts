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

/** A "no" to a question that programs ask in their normal course, which earns no warning. */
export class Absence extends Refusal {}

/** A refusal whose cause has a finding of its own, and so needs no warning. */
export class ReportedRefusal extends Refusal {}

/** Fails the call with hipErrorNotSupported and an `unsupported` finding. The message names the gap. */
export class UnsupportedCall extends Error {}
