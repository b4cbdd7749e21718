/**
 * The Python objects that dbt gives to templates: `modules` (datetime, pytz, re and itertools), and the agate tables
 * and decimals of a query's result.
 */
import { isTimeZone } from '../../database/database-zone.js';
import { TemplateFault } from '../../jinja/index.js';
import { DAY, FIELD_NAMES, fromFields, inRange, SECOND, strptime } from './calendar.js';
import { asMoment, asZone, fieldsOf, inZone, Moment, UTC, Zone } from './datetime.js';
import { itertools } from './itertools.js';
import { type Argument, asText, define, expected, isNone, Module } from './objects.js';
import { re } from './re.js';
import { multiplyMicros, Timedelta, timedelta } from './timedelta.js';

/** dbt's `modules`. `now` is the run's clock, so that `--at` moves it too. */
export function pythonModules(now: bigint, onItertools?: () => void): Module {
  return new Module('modules', {
    datetime: datetimeModule(now),
    pytz,
    re,
    get itertools(): Module {
      onItertools?.();
      return itertools;
    },
  });
}

function datetimeModule(now: bigint): Module {
  const at = (instant: bigint, zone?: Argument): Moment =>
    isNone(zone) ? new Moment('datetime', inRange(instant)) : asZone(zone).at(inRange(instant));
  const dateFields = FIELD_NAMES.slice(0, 3);
  const timeFields = FIELD_NAMES.slice(3);
  const optionalTime = timeFields.map((name) => `${name}?`);
  const midnight = new Moment('time', fromFields({}));
  const earliest = new Moment('datetime', fromFields({ year: 1 }));
  const latest = new Moment('datetime', fromFields({ year: 10_000 }) - 1n);
  return new Module('datetime', {
    timedelta,
    datetime: new Module(
      'datetime',
      {
        min: earliest,
        max: latest,
        now: define('now', ['tz?'], ([zone]) => at(now, zone)),
        utcnow: () => at(now),
        today: () => at(now),
        fromtimestamp: define('fromtimestamp', ['t', 'tz?'], ([seconds, zone]) =>
          at(multiplyMicros(SECOND, seconds), zone),
        ),
        utcfromtimestamp: ([seconds]) => at(multiplyMicros(SECOND, seconds)),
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
      {
        min: earliest.date,
        max: latest.date,
        today: () => at(now).date,
        fromisoformat: ([text]) => fromIso(text).date,
      },
      define('date', dateFields, (args) => new Moment('date', fromFields(fieldsOf(dateFields, args)))),
    ),
    time: new Module(
      'time',
      { min: midnight },
      define('time', optionalTime, (args) => new Moment('time', fromFields(fieldsOf(timeFields, args)))),
    ),
    timezone: new Module('timezone', { utc: UTC }, ([offset]) => {
      if (offset instanceof Timedelta && -DAY < offset.micros && offset.micros < DAY)
        return Zone.ofOffset(offset.micros);
      throw expected('a timedelta of less than a day', offset);
    }),
  });
}

function fromIso(text: Argument): Moment {
  const moment = Moment.parse(asText(text, 'the time'));
  if (!moment) throw new TemplateFault(`'${text}' is not a time in ISO format, such as 2026-01-31 12:00:00.`);
  return moment;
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
