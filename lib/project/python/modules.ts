import { type HostFunction, iterate, TemplateFault, Tuple, type Value } from '../../jinja/index.js';
import { FIELD_NAMES, fromFields, SECOND, strptime } from './calendar.js';
import { asMoment, asZone, fieldsOf, inZone, Moment, UTC, Zone } from './datetime.js';
import { type Argument, asInteger, asText, define, expected, isNone, Module } from './objects.js';
import { re } from './re.js';
import { Timedelta, timedelta, times } from './timedelta.js';

const MAX_TUPLES = 1_000_000;

/** dbt's `modules`. `now` is the run's clock, so that `--at` moves it too. */
export function pythonModules(now: bigint): Module {
  return new Module('modules', { datetime: datetimeModule(now), pytz, re, itertools });
}

function datetimeModule(now: bigint): Module {
  const at = (instant: bigint, zone?: Argument): Moment =>
    isNone(zone) ? new Moment('datetime', instant) : asZone(zone).at(instant);
  const dateFields = FIELD_NAMES.slice(0, 3);
  const timeFields = FIELD_NAMES.slice(3);
  const optionalTime = timeFields.map((name) => `${name}?`);
  const midnight = new Moment('time', fromFields({}));
  return new Module('datetime', {
    timedelta,
    datetime: new Module(
      'datetime',
      {
        min: new Moment('datetime', fromFields({ year: 1 })),
        max: new Moment('datetime', fromFields({ year: 10_000 }) - 1n),
        now: define('now', ['tz?'], ([zone]) => at(now, zone)),
        utcnow: () => at(now),
        today: () => at(now),
        fromtimestamp: define('fromtimestamp', ['t', 'tz?'], ([seconds, zone]) => at(times(SECOND, seconds), zone)),
        utcfromtimestamp: ([seconds]) => at(times(SECOND, seconds)),
        fromisoformat: ([text]) => fromIso(text),
        strftime: ([moment, format]) => asMoment(moment).format(asText(format, 'the format')),
        strptime: ([text, format]) => {
          const { wall, offset } = strptime(asText(text, 'the time'), asText(format, 'the format'));
          return inZone(wall, offset === undefined ? null : Zone.ofOffset(offset));
        },
        combine: define('combine', ['date', 'time', 'tzinfo?'], ([date, time, zone]) =>
          inZone(asMoment(date).date.wall + asMoment(time).wall - midnight.wall, zone),
        ),
      },
      define('datetime', [...dateFields, ...optionalTime, 'tzinfo?'], (args) =>
        inZone(fromFields(fieldsOf(FIELD_NAMES, args)), args[7]),
      ),
    ),
    date: new Module(
      'date',
      { today: () => at(now).date, fromisoformat: ([text]) => fromIso(text).date },
      define('date', dateFields, (args) => new Moment('date', fromFields(fieldsOf(dateFields, args)))),
    ),
    time: new Module(
      'time',
      { min: midnight },
      define('time', optionalTime, (args) => new Moment('time', fromFields(fieldsOf(timeFields, args)))),
    ),
    timezone: new Module('timezone', { utc: UTC }, ([offset]) => {
      if (offset instanceof Timedelta) return Zone.ofOffset(offset.micros);
      throw expected('a timedelta', offset);
    }),
  });
}

function fromIso(text: Argument): Moment {
  const moment = Moment.parse(asText(text, 'the time'));
  if (!moment) throw new TemplateFault(`'${text}' is not a time in ISO format, such as 2026-01-31 12:00:00.`);
  return moment;
}

export function isTimeZone(name: string): boolean {
  try {
    return /^[a-z]/i.test(name) && Boolean(new Intl.DateTimeFormat('en-US', { timeZone: name }));
  } catch {
    return false;
  }
}

const pytz = new Module('pytz', {
  utc: UTC,
  UTC,
  timezone: define('timezone', ['zone'], ([zone]) => {
    const name = asText(zone, 'the zone');
    if (!isTimeZone(name)) throw new TemplateFault(`'${name}' is not a time zone. Use a name such as Europe/Paris.`);
    return name.toUpperCase() === 'UTC' ? UTC : new Zone(name);
  }),
});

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

const itertools = new Module('itertools', {
  product: (args, kwargs) =>
    tuples(copies(args.map(iterate), asInteger(kwargs.get('repeat'), 'repeat', 1)).flat(), () => true),
  permutations: selections('permutations', (taken, next) => !taken.includes(next)),
  combinations: selections('combinations', (taken, next) => next > (taken.at(-1) ?? -1)),
  combinations_with_replacement: selections('combinations', (taken, next) => next >= (taken.at(-1) ?? 0)),
  chain: new Module('chain', { from_iterable: ([lists]) => iterate(lists ?? null).flatMap(iterate) }, (lists) =>
    lists.flatMap(iterate),
  ),
  repeat: define('repeat', ['object', 'times'], ([item, count]) => copies(item ?? null, asInteger(count, 'times'))),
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
