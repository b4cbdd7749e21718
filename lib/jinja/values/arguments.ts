import { TemplateFault } from '../fault.js';
import type { Kwargs, Value } from './values.js';

/** Matches a call to `parameters` by Python's rules. A name that ends in `?` is optional, and `undefined` when left out. */
export function bindArguments(
  functionName: string,
  parameters: readonly string[],
  args: readonly Value[],
  kwargs: Kwargs,
): (Value | undefined)[] {
  if (args.length > parameters.length) {
    throw new TemplateFault(`${functionName}() takes at most ${parameters.length} argument(s), but got ${args.length}`);
  }
  const bound: (Value | undefined)[] = parameters.map((_, index) => args[index]);
  for (const [name, value] of kwargs) {
    const index = parameters.findIndex((parameter) => parameter === name || parameter === `${name}?`);
    if (index < 0) throw new TemplateFault(`${functionName}() has no argument '${name}'`);
    if (index < args.length) throw new TemplateFault(`${functionName}() got the argument '${name}' twice`);
    bound[index] = value;
  }
  const missing = parameters.find((parameter, index) => bound[index] === undefined && !parameter.endsWith('?'));
  if (missing) throw new TemplateFault(`${functionName}() needs the argument '${missing}'`);
  return bound;
}

/** A built-in method, filter or test; `self` is what it applies to. */
export type Method<Self> = (self: Self, args: readonly Value[], kwargs: Kwargs) => Value;

/**
 * Makes a table of methods. A key of `fixed` is a signature such as `split(sep?, maxsplit?)`, or several names as in
 * `length|count()`; its function must give each optional parameter a default. `variadic` methods take the call as it is.
 */
export function defineMethods<Self>(
  fixed: Readonly<Record<string, (self: Self, ...args: Value[]) => Value>>,
  variadic: Readonly<Record<string, Method<Self>>> = {},
): ReadonlyMap<string, Method<Self>> {
  const methods = new Map(Object.entries(variadic));
  for (const [signature, run] of Object.entries(fixed)) {
    const [names = '', ...parameters] = signature.split(/[(), ]+/).filter(Boolean);
    for (const name of names.split('|')) {
      methods.set(name, (self, args, kwargs) =>
        run(self, ...(bindArguments(name, parameters, args, kwargs) as Value[])),
      );
    }
  }
  return methods;
}
