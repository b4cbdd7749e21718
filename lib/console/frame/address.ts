/** The values of a query string. Those that are undefined or empty are left out. */
export type QueryValues = Readonly<Record<string, string | number | undefined>>;

/** Where a page is. The path's segments are URL-encoded, and the query's values are not. */
export interface Address {
  readonly path: string;
  readonly query: Readonly<Record<string, string>>;
}

/** The query is put in order, so that one page has one address. */
export function addressOf(path: string, values: QueryValues = {}): Address {
  const given = Object.entries(values).filter(([, value]) => value !== undefined && value !== '');
  const inOrder = given.sort(([one], [other]) => (one < other ? -1 : 1));
  return { path, query: Object.fromEntries(inOrder.map(([name, value]) => [name, String(value)])) };
}

export function urlOf({ path, query }: Address): string {
  const search = new URLSearchParams(query).toString();
  return search ? `${path}?${search}` : path;
}

/** The decoded values of a route's `:name` segments. Undefined if the path is not of this route. */
export function matchRoute(route: string, path: string): Record<string, string> | undefined {
  const wanted = route.split('/');
  const given = path.replace(/(?<=.)\/$/, '').split('/');
  if (wanted.length !== given.length) return undefined;
  const params: Record<string, string> = {};
  for (const [index, part] of wanted.entries()) {
    const segment = decoded(given[index] ?? '');
    if (part.startsWith(':') && segment) params[part.slice(1)] = segment;
    else if (part !== segment) return undefined;
  }
  return params;
}

function decoded(segment: string): string | undefined {
  try {
    return decodeURIComponent(segment);
  } catch {
    return undefined;
  }
}
