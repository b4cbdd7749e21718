/** Which tests follow the nodes that they read. */
export const INDIRECT_SELECTIONS = ['eager', 'buildable', 'cautious', 'empty'] as const;

export type IndirectSelection = (typeof INDIRECT_SELECTIONS)[number];

/** A selection as a tree. A criterion is written as on the command line, such as `+tag:daily`. */
export type Selector =
  | { readonly criterion: string; readonly indirect?: IndirectSelection | undefined }
  | { readonly union: readonly Selector[] }
  | { readonly intersection: readonly Selector[] }
  | { readonly include: Selector; readonly exclude: Selector };

/** dbt's syntax: spaces unite, and commas intersect. */
export function parseSelector(values: readonly string[]): { readonly union: readonly Selector[] } {
  const words = values.flatMap((value) => value.split(/\s+/)).filter((word) => word !== '');
  return { union: words.map((word) => ({ intersection: word.split(',').map((criterion) => ({ criterion })) })) };
}
