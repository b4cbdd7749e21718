import { type HostFunction, iterate, TemplateFault, Tuple, truthy, type Value } from '../../jinja/index.js';
import { asInteger, define, Module } from './objects.js';

const MAX_TUPLES = 1_000_000;

/** Every tuple with one member from each pool whose positions `allows` accepts. */
function tuples(
  pools: readonly (readonly Value[])[],
  allows: (taken: readonly number[], next: number) => boolean,
): Value {
  let rows: number[][] = [[]];
  for (const pool of pools) {
    if (rows.length * pool.length > MAX_TUPLES) throw new TemplateFault('itertools would make over a million items.');
    rows = rows.flatMap((taken) => [...pool.keys()].filter((next) => allows(taken, next)).map((i) => [...taken, i]));
  }
  return rows.map((row) => new Tuple(row.map((position, pool) => pools[pool]?.[position] ?? null)));
}

function copies<T>(item: T, count: number): T[] {
  if (count > MAX_TUPLES) throw new TemplateFault('itertools would make over a million items.');
  return Array.from({ length: count }, () => item);
}

function selections(name: string, allows: (taken: readonly number[], next: number) => boolean): HostFunction {
  return define(name, ['iterable', 'r?'], ([iterable, size]) => {
    const pool = iterate(iterable ?? null);
    return tuples(copies(pool, asInteger(size, 'r', pool.length)), allows);
  });
}

export const itertools = new Module('itertools', {
  product: (args, kwargs) =>
    tuples(copies(args.map(iterate), asInteger(kwargs.get('repeat'), 'repeat', 1)).flat(), () => true),
  permutations: selections('permutations', (taken, next) => !taken.includes(next)),
  combinations: selections('combinations', (taken, next) => next > (taken.at(-1) ?? -1)),
  combinations_with_replacement: selections('combinations', (taken, next) => next >= (taken.at(-1) ?? 0)),
  chain: new Module('chain', { from_iterable: ([lists]) => iterate(lists ?? null).flatMap(iterate) }, (lists) =>
    lists.flatMap(iterate),
  ),
  repeat: define('repeat', ['object', 'times'], ([item, count]) => copies(item ?? null, asInteger(count, 'times'))),
  compress: define('compress', ['data', 'selectors'], ([data, selectors]) => {
    const wanted = iterate(selectors ?? null);
    return iterate(data ?? null).filter((_, index) => truthy(wanted[index] ?? false));
  }),
  islice: ([iterable, ...bounds]) => {
    const [start, stop, step] = bounds.length === 1 ? [null, ...bounds] : bounds;
    return iterate(iterable ?? null)
      .slice(asInteger(start, 'start', 0), asInteger(stop, 'stop', Number.POSITIVE_INFINITY))
      .filter((_, index) => index % asInteger(step, 'step', 1) === 0);
  },
  zip_longest: (args, kwargs) => {
    const lists = args.map(iterate);
    const fill = kwargs.get('fillvalue') ?? null;
    return Array.from(
      { length: Math.max(0, ...lists.map((list) => list.length)) },
      (_, index) => new Tuple(lists.map((list) => (index < list.length ? (list[index] ?? null) : fill))),
    );
  },
});
