/** When the engine changes how it runs code. */
export const THRESHOLDS = {
  /** Compiling a unit again for speed costs about as much as running each of its instructions this often. */
  hotRuns: 1000,
  /** The guards of a kernel with rows are judged after this many waves. */
  wavesJudged: 2048,
  /**
   * For the main thread, and for all workers together. Each compiled unit takes one of the 65,000 mappings that Linux
   * allows a process, which the programs of a large test suite would use up.
   */
  compilations: 20_000,
};
