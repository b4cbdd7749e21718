const ID_NAMES = [/^"?id"?$/i, /(id|key)"?$/i];

/**
 * Of the columns that have a `unique` test, the one to take as the key, if any. An id goes first: an email address is
 * unique too, but it changes, and a key is shown with each cause.
 */
export function likeliestKey(columns: readonly string[]): string[] {
  const sorted = [...columns].sort();
  return [...ID_NAMES.flatMap((pattern) => sorted.filter((name) => pattern.test(name))), ...sorted].slice(0, 1);
}
