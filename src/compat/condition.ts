// Evaluates the condition of an `#if` when only some macros are known.

/** Undefined where it depends on something unknown. */
export type Value = number | undefined;

export interface KnownMacro {
  defined: boolean;
  parameters?: string[];
  /** Absent if it is not known. */
  body?: string;
}

/** Gives nothing for a macro that the build may or may not define. */
export type MacroLookup = (name: string) => KnownMacro | undefined;

const TOKEN = /\d[\w']*|\w+|&&|\|\||[<>=!]=|<<|>>|\S/g;
const UNKNOWN = "@";
const MOST_TOKENS = 2000;
const MOST_NESTED_MACROS = 16;

// biome-ignore format: a table
const OPERATORS = new Map<string, [precedence: number, apply: (a: number, b: number) => number | boolean]>(Object.entries({
  "*": [10, (a, b) => a * b], "/": [10, (a, b) => Math.trunc(a / b)], "%": [10, (a, b) => a % b],
  "+": [9, (a, b) => a + b], "-": [9, (a, b) => a - b],
  "<<": [8, (a, b) => a * 2 ** b], ">>": [8, (a, b) => Math.floor(a / 2 ** b)],
  "<": [7, (a, b) => a < b], ">": [7, (a, b) => a > b], "<=": [7, (a, b) => a <= b], ">=": [7, (a, b) => a >= b],
  "==": [6, (a, b) => a === b], "!=": [6, (a, b) => a !== b],
  "&": [5, (a, b) => Number(BigInt(a) & BigInt(b))], "^": [4, (a, b) => Number(BigInt(a) ^ BigInt(b))],
  "|": [3, (a, b) => Number(BigInt(a) | BigInt(b))],
  "&&": [2, (a, b) => a !== 0 && b !== 0], "||": [1, (a, b) => a !== 0 || b !== 0],
}));
const SPELLINGS = new Map(Object.entries({ and: "&&", or: "||", not: "!", true: "1", false: "0" }));

const tokensOf = (text: string): string[] => text.match(TOKEN) ?? [];

/** Takes `(a, b)` off the front of the tokens. */
function takeArguments(tokens: string[]): string[][] {
  const all: string[][] = [[]];
  let depth = 0;
  do {
    const token = tokens.shift() ?? ")";
    if (token === ")") depth--;
    if (depth === 1 && token === ",") all.push([]);
    else if (depth > 0) all[all.length - 1].push(token);
    if (token === "(") depth++;
  } while (depth > 0);
  return all;
}

/** Leaves numbers, operators and UNKNOWN. */
function expand(tokens: string[], lookup: MacroLookup, budget: { tokens: number }, active: string[]): string[] {
  const result: string[] = [];
  for (let token = tokens.shift(); token !== undefined; token = tokens.shift()) {
    if (--budget.tokens < 0) return [UNKNOWN];
    if (SPELLINGS.has(token) || !/^[A-Za-z_]/.test(token)) {
      result.push(SPELLINGS.get(token) ?? token);
    } else if (token === "defined") {
      const macro = lookup((tokens[0] === "(" ? takeArguments(tokens)[0][0] : tokens.shift()) ?? "");
      result.push(macro ? String(Number(macro.defined)) : UNKNOWN);
    } else {
      const { defined = true, parameters = [], body } = lookup(token) ?? {};
      const given = tokens[0] === "(" ? takeArguments(tokens) : [];
      if (!defined) result.push("0");
      else if (!body || active.includes(token) || active.length >= MOST_NESTED_MACROS) result.push(UNKNOWN);
      else {
        const values = given.map((each) => expand(each, lookup, budget, active));
        const replaced = tokensOf(body).flatMap((each) => values[parameters.indexOf(each)] ?? each);
        result.push(...expand(replaced, lookup, budget, [...active, token]));
      }
    }
  }
  return result;
}

function combine(operator: string, a: Value, b: Value): Value {
  if (operator === "&&" && (a === 0 || b === 0)) return 0;
  if (operator === "||" && (a || b)) return 1;
  if (a === undefined || b === undefined) return undefined;
  const value = Number(OPERATORS.get(operator)?.[1](a, b));
  return Number.isSafeInteger(value) ? value + 0 : undefined;
}

function literal(token: string): Value {
  const digits = token.replace(/'|[uUlL]+$/g, "");
  const value = /^0\d/.test(digits) ? Number(`0o${digits}`) : Number(digits || Number.NaN);
  return Number.isSafeInteger(value) ? value : undefined;
}

function operand(tokens: string[]): Value {
  const token = tokens.shift() ?? UNKNOWN;
  if (token === "(") {
    const value = expression(tokens, 0);
    return tokens.shift() === ")" ? value : undefined;
  }
  if (token === "!") return combine("==", operand(tokens), 0);
  if (token === "~") return combine("-", -1, operand(tokens));
  return token === "-" || token === "+" ? combine(token, 0, operand(tokens)) : literal(token);
}

function expression(tokens: string[], weakest: number): Value {
  let value = operand(tokens);
  for (let next = OPERATORS.get(tokens[0]); next && next[0] >= weakest; next = OPERATORS.get(tokens[0])) {
    value = combine(tokens.shift() as string, value, expression(tokens, next[0] + 1));
  }
  if (weakest > 0 || tokens[0] !== "?") return value;
  const [first, second] = ["?", ":"].map((mark) => (tokens.shift() === mark ? expression(tokens, 0) : undefined));
  if (value === undefined) return first === second ? first : undefined;
  return value ? first : second;
}

/** A condition that does not parse is unknown too. */
export function evaluate(condition: string, lookup: MacroLookup): Value {
  const tokens = expand(tokensOf(condition), lookup, { tokens: MOST_TOKENS }, []);
  const value = expression(tokens, 0);
  return tokens.length === 0 ? value : undefined;
}
