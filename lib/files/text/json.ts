/** Undefined for text that is no JSON. The parser's own message would quote the text, which may be a secret. */
export function jsonOrUndefined(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
