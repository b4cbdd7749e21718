import { z } from 'zod';

/** Shapes that several files share. */
export const word = z.string().min(1, 'must not be empty');

/** One or several. */
export const words = z.union([word, z.array(word)]).transform((given) => [given].flat());

/** For a setting whose form people guess: a value that does not fit it gets one message that shows the form. */
export function withFormShown<Schema extends z.ZodType>(
  schema: Schema,
  fits: (given: unknown) => boolean,
  message: string,
): z.ZodType<z.output<Schema>> {
  return z.preprocess((given, context) => {
    if (!fits(given)) context.addIssue({ code: 'custom', message });
    return given;
  }, schema);
}

export function hasOnlyKeys(given: unknown, keys: readonly string[]): boolean {
  const isMapping = typeof given === 'object' && given !== null && !Array.isArray(given);
  return isMapping && Object.keys(given).every((key) => keys.includes(key));
}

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

const SECONDS_IN = { s: 1, m: 60, h: 3600, d: 86_400 };
const DURATION = 'must be a number of seconds, or a time such as 90s, 30m or 2h';

export const seconds = z.union([
  z.int().positive(DURATION),
  z
    .string()
    .regex(/^[1-9]\d{0,6} ?[smhd]$/, DURATION)
    .transform((text) => Number.parseInt(text, 10) * SECONDS_IN[text.at(-1) as keyof typeof SECONDS_IN]),
]);

const MAX_DELETED = 'must be a number of keys, or a share from 0% to 100%';

export const maxDeleted = z.union([
  z
    .int()
    .min(0, MAX_DELETED)
    .transform((count) => ({ count })),
  z
    .string()
    .regex(/^(?:100|\d\d?(?:\.\d+)?) ?%$/, MAX_DELETED)
    .transform((text) => ({ percent: Number.parseFloat(text) })),
]);
