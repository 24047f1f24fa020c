// Finds the definition of a scalar or vector instruction by its mnemonic.
import { definedName } from "./aliases.ts";
import { floatOperations } from "./arithmetic.ts";
import { findComparison } from "./compare.ts";
import { controlLifters, WITHOUT_EFFECT } from "./control.ts";
import { conversionOperations } from "./convert.ts";
import { findSmallConversion } from "./convert-small.ts";
import { type Lifter, type Lifters, liftOperation, type Operations } from "./definition.ts";
import { divisionLifters, divisionOperations } from "./division.ts";
import { hardwareRegisterLifters } from "./hardware-registers.ts";
import { integerLifters, integerOperations } from "./integer.ts";
import { laneLifters } from "./lanes.ts";
import { packed, packedLifters } from "./packed.ts";
import { scalarLifters, scalarOperations } from "./scalar.ts";
import { transcendentalOperations } from "./transcendental.ts";

let tables: { operations: Operations; lifters: Lifters } | undefined;
const found = new Map<string, Lifter | undefined>();

function buildTables(): NonNullable<typeof tables> {
  const operations = {
    ...scalarOperations(),
    ...integerOperations(),
    ...floatOperations(),
    ...transcendentalOperations(),
    ...divisionOperations(),
    ...conversionOperations(),
  };
  const lifters = {
    ...controlLifters(),
    ...hardwareRegisterLifters(),
    ...scalarLifters(),
    ...integerLifters(),
    ...divisionLifters(),
    ...packedLifters(operations),
    ...laneLifters(),
  };
  return { operations, lifters };
}

function search(name: string): Lifter | undefined {
  tables ??= buildTables();
  const { operations, lifters } = tables;
  if (name in lifters) return lifters[name];
  if (name in operations) return liftOperation(operations[name]);
  if (WITHOUT_EFFECT.test(name)) return () => [];
  const element = name.replace(/^v_pk_/, "v_");
  if (element in operations) return packed(operations[element]);
  return findComparison(name) ?? findSmallConversion(name);
}

export function findLifter(mnemonic: string): Lifter | undefined {
  if (!found.has(mnemonic)) found.set(mnemonic, search(definedName(mnemonic)));
  return found.get(mnemonic);
}
