import { z } from 'zod';

/** Shapes that several files share. */
export const word = z.string().min(1, 'must not be empty');

/** One or several. */
export const words = z.union([word, z.array(word)]).transform((given) => [given].flat());

/** YAML reads a name such as 2024 as a number. */
export const name = z.union([word, z.int()]).transform(String);

/** `env_var` gives text, where a flag or a number is meant. */
export const flag = z.preprocess(
  (given) => (typeof given === 'string' && /^(?:true|false)$/i.test(given) ? given.toLowerCase() === 'true' : given),
  z.boolean(),
);

export const count = z.preprocess(
  (given) => (typeof given === 'string' && /^\d+$/.test(given) ? Number(given) : given),
  z.int().min(0, 'must not be negative'),
);
