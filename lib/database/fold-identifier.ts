/** The name that PostgreSQL gives an identifier as written. It folds only ASCII letters. */
export function foldIdentifier(written: string): string {
  if (/^".*"$/s.test(written)) return written.slice(1, -1).replaceAll('""', '"');
  return written.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
}
