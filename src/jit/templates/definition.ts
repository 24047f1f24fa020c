// Makes the template of one form, or takes it from the cache on disk, where earlier runs of any program have left theirs.
import { liftAnywhere } from "../../isa/lift.ts";
import { EXEC } from "../../isa/registers.ts";
import { Notebook } from "../../os/notebook.ts";
import { type ModuleBuilder, SavedModule } from "../../wasm/module.ts";
import type { Environment } from "../environment.ts";
import { type ArithmeticStep, modeOf, positionOf, type Variant } from "../region.ts";
import { Run } from "../run.ts";
import { type Choices, generalised } from "./form.ts";
import { buildTemplate } from "./template.ts";

export interface Traits {
  hasLoop: boolean;
  writesExec: boolean;
}

/** A lifter has looked at a constant, so that each value is a form of its own. */
export const BY_VALUE = "by value";

/** Nothing if the form's instructions have to be compiled where they stand. */
type Verdict = Traits | typeof BY_VALUE | undefined;

/** A note holds the number of one. */
const VERDICTS: readonly Verdict[] = [
  { hasLoop: false, writesExec: false },
  { hasLoop: true, writesExec: false },
  { hasLoop: false, writesExec: true },
  { hasLoop: true, writesExec: true },
  BY_VALUE,
  undefined,
];

const notebook = new Notebook("templates");

interface Lifted {
  run: Run;
  constants: ReadonlySet<number>;
}

export class Definition {
  private lifted: Lifted | undefined;

  /** `form` must name all that the template depends on. */
  constructor(
    private readonly form: string,
    private readonly example: ArithmeticStep,
    private readonly variant: Variant,
    private readonly choices: Choices,
  ) {}

  traits(): Verdict {
    const note = notebook.get(this.form);
    if (note) return VERDICTS[note[0]];
    const verdict = this.lift();
    notebook.set(this.form, Uint8Array.of(VERDICTS.indexOf(verdict)));
    return verdict;
  }

  /** For a form that has traits. */
  module(environment: Environment, hot: boolean): ModuleBuilder | SavedModule {
    const { form, variant } = this;
    const key = `${form} ${hot} ${environment.fusedMultiplyAdd}`;
    const note = notebook.get(key);
    if (note) return new SavedModule(note);
    if (!this.lifted) this.lift();
    const { run, constants } = this.lifted as Lifted;
    let holdsAddress = false;
    const constant: Environment["constant"] = (words) => {
      holdsAddress = true;
      return environment.constant(words);
    };
    const watched = { ...environment, constant, avoidsAddresses: !hot };
    const module = buildTemplate(form, run, constants, { variant, environment: watched, hot });
    if (holdsAddress || !module.importsOnlyMemory) return module;
    const bytes = module.bytes();
    notebook.set(key, bytes);
    return new SavedModule(bytes);
  }

  private lift(): Verdict {
    const { step, instruction, place } = this.example;
    const { target, waveSize, tracking } = this.variant;
    const run = new Run(waveSize, tracking, place);
    let looksAtConstant = false;
    const general = generalised(instruction, this.choices, () => {
      looksAtConstant = true;
    });
    if (step.kind === "branch") run.endWithBranch(step.condition, 0);
    else {
      const steps = liftAnywhere(general.instruction, { target, waveSize, mode: modeOf(place) });
      const lifted = steps?.[positionOf(place) % 4];
      if (lifted?.kind === "compute") run.append(lifted, 0);
      if (looksAtConstant) return BY_VALUE;
      if (lifted?.kind !== "compute" || run.indexes("sgpr") || run.indexes("vgpr")) return undefined;
    }
    this.lifted = { run, constants: general.constants };
    const writesExec = run.scalarWrites.has(EXEC) || run.scalarWrites.has(EXEC + 1);
    return VERDICTS[Number(run.exec !== undefined) + 2 * Number(writesExec)];
  }
}
