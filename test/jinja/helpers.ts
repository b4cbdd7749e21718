import { AnnalsError } from '../../lib/errors.js';
import { type Environment, parse, render, returnFromMacro, type Value } from '../../lib/jinja/index.js';

export const TAGS = { snapshot: 'body', docs: 'raw', materialization: 'raw', test: 'macro' } as const;

export function environmentOf(names: Record<string, Value> = {}, rest: Partial<Environment> = {}): Environment {
  const known = new Map(Object.entries({ return: returnFromMacro, ...names }));
  return { lookup: (name) => known.get(name), ...rest };
}

export async function rendered(source: string, names: Record<string, Value> = {}, rest: Partial<Environment> = {}) {
  return render(parse(source, { file: 'model.sql', tags: TAGS }), environmentOf(names, rest));
}

export async function textOf(...args: Parameters<typeof rendered>) {
  return (await rendered(...args)).text;
}

/** The text, or the located error. Anything else is a crash, and is thrown. */
export async function outcomeOf(...args: Parameters<typeof rendered>) {
  try {
    return await textOf(...args);
  } catch (error) {
    if (error instanceof AnnalsError && error.location?.line) return error;
    throw new Error(`crashed on ${args[0]}`, { cause: error });
  }
}
