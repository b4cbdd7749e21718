/**
 * A secret variable's value never reaches a template. `env_var` gives a marker that names it, so the manifest, the
 * rendered SQL and the ledger hold only markers. `operations.ts` makes filters work on them, `secrets.ts` puts the
 * values in just before SQL is sent, and `check-names.ts` refuses a marker where a value would have to be stored.
 */

/** `annals_secret[NAME]`, or for a value that a template derived, `annals_secret[NAME,OTHER:expression in base64]`. */
export const MARKER = /annals_secret\[([\w.,-]+)(?::([A-Za-z0-9+/]+))?\]/g;

const MARKER_START = /annals_secret\\*\[/i;

export interface Marker {
  readonly text: string;
  readonly names: readonly string[];
  /** In Jinja. It calls `reveal` on texts that hold other markers. */
  readonly expression: string | undefined;
}

export function markerText(names: readonly string[], expression?: string): string {
  const encoded = expression === undefined ? '' : `:${Buffer.from(expression).toString('base64').replaceAll('=', '')}`;
  return `annals_secret[${[...new Set(names)].sort().join(',')}${encoded}]`;
}

export function markersIn(text: string): Marker[] {
  return [...text.matchAll(MARKER)].map(([found, names = '', encoded]) => ({
    text: found,
    names: names.split(','),
    expression: encoded && Buffer.from(encoded, 'base64').toString(),
  }));
}

export function secretNamesIn(text: string): string[] {
  return [...new Set(markersIn(text).flatMap(({ names }) => names))];
}

/** True of a damaged marker too. */
export function hasMarker(text: string): boolean {
  return MARKER_START.test(text);
}

export function isOneMarker(value: unknown): value is string {
  return typeof value === 'string' && hasMarker(value) && markersIn(value)[0]?.text === value;
}

/** For text that people read. Nothing puts a value in the place of this form. */
export function withSecretNames(text: string): string {
  return text.replace(MARKER, (_, names: string) => `[secret ${names}]`);
}
