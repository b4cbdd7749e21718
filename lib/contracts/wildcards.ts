/** In Soda's lists of names, `*` and `%` stand for any text. */
export function wildcardPattern(pattern: string, flags = ''): RegExp {
  return new RegExp(`^${pattern.replace(/[^\w*%]/g, '\\$&').replace(/[*%]+/g, '.*')}$`, `s${flags}`);
}
