import { type ArithmeticOperator, HostObject, Tuple, type Value } from '../../jinja/index.js';
import { own } from '../data.js';
import {
  DAY,
  dayOfYear,
  FIELD_NAMES,
  type Fields,
  formatOffset,
  fromFields,
  inRange,
  isoWeek,
  pad,
  parseOffset,
  SECOND,
  strftime,
  toFields,
  weekday,
} from './calendar.js';
import {
  type Argument,
  asInteger,
  asText,
  define,
  expected,
  floorDivide,
  isNone,
  type Members,
  Module,
} from './objects.js';
import { Timedelta } from './timedelta.js';
import { zoneAbbreviation } from './zone-names.js';

/** A fixed offset, or an IANA zone as pytz has it. */
export class Zone extends HostObject {
  readonly typeName = 'tzinfo';

  constructor(
    readonly name: string,
    private readonly fixed?: bigint,
  ) {
    super();
  }

  static ofOffset(offset: bigint): Zone {
    return new Zone(offset === 0n ? 'UTC' : `UTC${formatOffset(offset, ':')}`, offset);
  }

  /** The local time at an instant. */
  at(instant: bigint): Moment {
    const offset = this.fixed ?? parseOffset(this.describe(instant, 'longOffset').slice(3));
    const abbreviation =
      this.fixed === undefined
        ? zoneAbbreviation(
            this.name,
            new Date(Number(instant / 1000n)),
            Number(offset / SECOND) / 60,
            this.describe(instant, 'short'),
          )
        : this.name;
    return new Moment('datetime', instant + offset, { zone: this, offset, abbreviation });
  }

  /** Where the clocks change and a time is repeated or skipped, it is taken as standard time. */
  localize(wall: bigint): Moment {
    const around = [wall - DAY, wall + DAY].map((instant) => this.at(instant));
    const fitting = around.filter((near) => this.at(wall - near.offset).wall === wall);
    const [standard] = (fitting.length > 0 ? fitting : around).sort((a, b) => Number(a.offset - b.offset));
    return new Moment('datetime', wall, standard?.local);
  }

  override attribute(name: string): Value | undefined {
    if (name === 'localize') return define(name, ['dt'], ([moment]) => this.localize(asMoment(moment).wall));
    if (name === 'normalize') return define(name, ['dt'], ([moment]) => this.at(asMoment(moment).instant));
    return name === 'zone' ? this.name : undefined;
  }

  override str(): string {
    return this.name;
  }

  private describe(instant: bigint, timeZoneName: 'longOffset' | 'short'): string {
    const parts = new Intl.DateTimeFormat('en-US', { timeZone: this.name, timeZoneName }).formatToParts(
      Number(instant / 1000n),
    );
    return parts.find((part) => part.type === 'timeZoneName')?.value ?? '';
  }
}

export const UTC = Zone.ofOffset(0n);

const ISO_TIME =
  /^(\d{4})-?(\d\d)-?(\d\d)(?:[T ](\d\d)(?::?(\d\d)(?::?(\d\d)(?:[.,](\d+))?)?)?(Z|[+-]\d\d(?::?\d\d){0,2})?)?$/;
const TIMESPECS: Readonly<Record<string, number>> = {
  hours: 2,
  minutes: 5,
  seconds: 8,
  milliseconds: 12,
  microseconds: 15,
};

/** Python's date, time or datetime. `wall` is the local reading of the clock. */
export class Moment extends HostObject {
  constructor(
    readonly typeName: 'date' | 'time' | 'datetime',
    readonly wall: bigint,
    readonly local?: { readonly zone: Zone; readonly offset: bigint; readonly abbreviation: string },
  ) {
    super();
  }

  static parse(text: string): Moment | undefined {
    const match = ISO_TIME.exec(text);
    if (!match) return undefined;
    const digits = [...match.slice(1, 7), (match[7] ?? '').padEnd(6, '0').slice(0, 6)];
    const wall = fromFields(Object.fromEntries(FIELD_NAMES.map((name, index) => [name, Number(digits[index] ?? 0)])));
    return inZone(wall, match[8] === undefined ? null : Zone.ofOffset(parseOffset(match[8])));
  }

  get offset(): bigint {
    return this.local?.offset ?? 0n;
  }

  /** A time without a zone counts as UTC, wherever the run happens. */
  get instant(): bigint {
    return this.wall - this.offset;
  }

  get date(): Moment {
    return new Moment('date', floorDivide(this.wall, DAY) * DAY);
  }

  override attribute(name: string): Value | undefined {
    const field = own<number>(toFields(this.wall), name);
    return field === undefined ? own(this.members(), name) : BigInt(field);
  }

  override str(): string {
    return this.isoformat(' ');
  }

  override repr(): string {
    const fields = Object.values(toFields(this.wall));
    const end = this.typeName === 'date' ? 3 : Math.max(5, fields.findLastIndex(Boolean) + 1);
    const shown = fields.slice(this.typeName === 'time' ? 3 : 0, end).join(', ');
    return `datetime.${this.typeName}(${shown}${this.local ? `, tzinfo=<${this.local.zone.name}>` : ''})`;
  }

  override format(spec: string): string {
    return strftime(spec, this.wall, this.local);
  }

  override hashAs(): Value {
    return new Tuple([this.typeName, this.instant, !this.local]);
  }

  override compare(other: Value): number | undefined {
    return this.isLike(other) ? Number(this.instant - other.instant) : undefined;
  }

  override arithmetic(operator: ArithmeticOperator, other: Value, reflected: boolean): Value | undefined {
    if (this.typeName === 'time' || (operator !== '+' && (operator !== '-' || reflected))) return undefined;
    if (operator === '-' && this.isLike(other)) return new Timedelta(this.instant - other.instant);
    if (!(other instanceof Timedelta)) return undefined;
    const step = this.typeName === 'date' ? floorDivide(other.micros, DAY) * DAY : other.micros;
    const wall = operator === '+' ? this.wall + step : this.wall - step;
    return new Moment(this.typeName, inRange(wall), this.local);
  }

  private isLike(other: Value): other is Moment {
    return other instanceof Moment && other.typeName === this.typeName && !other.local === !this.local;
  }

  private isoformat(separator: string, timespec = 'auto'): string {
    const { year, microsecond } = toFields(this.wall);
    const date = `${pad(year, 4)}${this.format('-%m-%d')}`;
    if (this.typeName === 'date') return date;
    const time = this.format('%T.%f').slice(0, own(TIMESPECS, timespec) ?? (microsecond ? 15 : 8));
    const offset = this.local ? formatOffset(this.offset, ':') : '';
    return `${this.typeName === 'time' ? '' : date + separator}${time}${offset}`;
  }

  private members(): Members {
    const { wall, local } = this;
    return {
      tzinfo: local?.zone ?? null,
      tzname: () => local?.abbreviation ?? null,
      utcoffset: () => (local ? new Timedelta(local.offset) : null),
      date: () => this.date,
      time: () => new Moment('time', fromFields({}) + wall - this.date.wall),
      timestamp: () => Number(this.instant) / Number(SECOND),
      toordinal: () => floorDivide(wall, DAY) + 719_163n,
      weekday: () => BigInt(weekday(wall)),
      isoweekday: () => BigInt(weekday(wall) + 1),
      isocalendar: () => new Tuple([isoWeek(wall).year, isoWeek(wall).week, weekday(wall) + 1].map(BigInt)),
      timetuple: () => timeTuple(wall),
      strftime: define('strftime', ['format'], ([format]) => this.format(asText(format, 'the format'))),
      isoformat: define('isoformat', ['sep?', 'timespec?'], ([separator, timespec]) =>
        this.isoformat(asText(separator ?? 'T', 'sep'), asText(timespec ?? 'auto', 'timespec')),
      ),
      astimezone: define('astimezone', ['tz?'], ([zone]) => asZone(zone ?? UTC).at(this.instant)),
      replace: define('replace', [...FIELD_NAMES.map((name) => `${name}?`), 'tzinfo?'], (args) => {
        const changed = fromFields({ ...toFields(wall), ...fieldsOf(FIELD_NAMES, args) });
        return args[7] === undefined ? new Moment(this.typeName, changed, local) : inZone(changed, args[7]);
      }),
    };
  }
}

function timeTuple(wall: bigint): Value {
  const { year, month, day, hour, minute, second } = toFields(wall);
  const fields = {
    year,
    mon: month,
    mday: day,
    hour,
    min: minute,
    sec: second,
    wday: weekday(wall),
    yday: dayOfYear(wall),
  };
  const members = Object.entries(fields).map(([name, number]) => [`tm_${name}`, BigInt(number)]);
  return new Module('struct_time', Object.fromEntries(members));
}

export function fieldsOf(names: readonly string[], args: readonly Argument[]): Partial<Fields> {
  return Object.fromEntries(
    names.flatMap((name, index) => (args[index] === undefined ? [] : [[name, asInteger(args[index], `the ${name}`)]])),
  );
}

export function inZone(wall: bigint, zone: Argument): Moment {
  return isNone(zone) ? new Moment('datetime', wall) : asZone(zone).localize(wall);
}

export function asZone(value: Argument): Zone {
  if (value instanceof Zone) return value;
  throw expected("a time zone such as modules.pytz.timezone('Europe/Paris')", value);
}

export function asMoment(value: Argument): Moment {
  if (value instanceof Moment) return value;
  throw expected('a date or a datetime', value);
}
