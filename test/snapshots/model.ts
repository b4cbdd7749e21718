/** Snapshots in plain memory, written from the documented rules. Times are whole hours. */

export type Value = string | null;

export interface SourceRow {
  readonly key: string;
  readonly at: number | null;
  /** By a column's first name. */
  readonly values: Readonly<Record<string, Value>>;
}

export interface Config {
  readonly strategy: 'timestamp' | 'check' | 'check with time';
  readonly checked: readonly string[];
  readonly hardDeletes: 'ignore' | 'invalidate' | 'new_record';
  readonly duplicates: 'error' | 'skip' | 'latest' | 'history';
}

export interface Version {
  readonly key: string;
  /** A column that the source lacked at the time is absent. */
  values: Record<string, Value>;
  readonly saw: readonly string[];
  at: number | null;
  readonly from: number;
  to: number | null;
  readonly deleted: boolean;
}

export interface State {
  readonly versions: Version[];
  readonly config: Config | undefined;
}

/** The state after a run, or nothing if the run must be refused. */
export function snapshot(
  before: State,
  source: readonly SourceRow[],
  columns: readonly string[],
  config: Config,
  now: number,
): State | undefined {
  const versions = structuredClone(before.versions);
  const rowsByKey = new Map<string, SourceRow[]>();
  for (const row of source) rowsByKey.set(row.key, [...(rowsByKey.get(row.key) ?? []), row]);

  for (const [key, rows] of rowsByKey) {
    const chain = chainOf(rows, config);
    if (chain === 'refuse') return undefined;
    record(versions, key, chain, { columns, config, old: before.config ?? config, now });
    if (config.duplicates === 'history' && before.config?.strategy === config.strategy) {
      for (const row of chain) placeLate(versions, row, chain, { columns, config });
    }
  }
  if (config.hardDeletes !== 'ignore') {
    for (const gone of versions.filter(({ key, to, deleted }) => to === null && !deleted && !rowsByKey.has(key))) {
      gone.to = Math.max(now, gone.from);
      if (config.hardDeletes === 'invalidate') continue;
      const values = Object.fromEntries(columns.map((column) => [column, gone.values[column] ?? null]));
      versions.push({ key: gone.key, values, saw: columns, at: gone.to, from: gone.to, to: null, deleted: true });
    }
  }
  return { versions, config };
}

/** A key's rows that count, oldest first. */
function chainOf(rows: readonly SourceRow[], { duplicates }: Config): readonly SourceRow[] | 'refuse' {
  if (duplicates === 'error') return rows.length > 1 ? 'refuse' : rows;
  if (duplicates === 'skip') return rows.length > 1 ? [] : rows;
  const distinct = [...new Map(rows.map((row) => [JSON.stringify(row), row])).values()];
  distinct.sort((left, right) => (left.at ?? -1) - (right.at ?? -1));
  const kept = duplicates === 'latest' ? distinct.filter(({ at }) => at === distinct.at(-1)?.at) : distinct;
  return new Set(kept.map(({ at }) => at)).size < kept.length ? 'refuse' : kept;
}

function record(versions: Version[], key: string, chain: readonly SourceRow[], { columns, config, old, now }) {
  const newest = chain.at(-1);
  if (!newest) return;
  const own = versions.filter((version) => version.key === key);
  const current = own.find(({ to }) => to === null);
  const live = current?.deleted === false ? current : undefined;
  const timeOf = (row: SourceRow) => (config.strategy === 'check' ? now : row.at);

  const switches = (old.strategy === 'timestamp') !== (config.strategy === 'timestamp');
  const oldChecked = old.checked.filter((column) => columns.includes(column));
  const way =
    switches && (old.strategy === 'timestamp' || oldChecked.length > 0) ? { ...old, checked: oldChecked } : config;
  const unseen = config.checked.filter(
    (column) =>
      !old.checked.includes(column) && live && !live.saw.includes(column) && (live.values[column] ?? null) === null,
  );
  const differ = (left, right, except: string[] = []) =>
    way.checked.some(
      (column) => !except.includes(column) && (left.values[column] ?? null) !== (right.values[column] ?? null),
    );
  const chainsByTime = config.duplicates === 'history' && !(switches && config.strategy === 'timestamp');
  const isLater = ({ at }: SourceRow) =>
    (way.strategy === 'timestamp' || chainsByTime) && at !== null && (live?.at === null || at > live.at);

  let changes = chain.filter((row) => !live || isLater(row) || (row === newest && differ(row, live, unseen)));
  if (config.duplicates === 'history' && way.strategy !== 'timestamp') {
    changes = changes.filter((row, at, all) =>
      at === 0 ? !live || differ(row, live, unseen) : differ(row, all[at - 1]),
    );
  }
  if (live && changes.length === 0) {
    for (const column of unseen) live.values[column] = newest.values[column] ?? null;
    if (switches && config.strategy === 'timestamp') live.at = newest.at;
  }

  const boundary = current?.from ?? (own.length > 0 ? Math.max(...own.map(({ to }) => to ?? 0)) : null);
  if (!live && boundary !== null)
    changes = changes.filter((row, at, all) => at === all.length - 1 || (row.at ?? -1) > boundary);
  let last = current;
  for (const row of changes) {
    const at = timeOf(row);
    const start = at !== null && (boundary === null || at > boundary) ? at : Math.max(now, boundary ?? now);
    const from = last === current ? start : Math.max(start, last.from);
    if (last) last.to = from;
    last = { key, values: { ...row.values }, saw: columns, at, from, to: null, deleted: false };
    versions.push(last);
  }
}

/** A row of a log that no version has takes its place before one, unless it repeats what stands there. */
function placeLate(versions: Version[], row: SourceRow, log: readonly SourceRow[], { columns, config }) {
  const { key, at } = row;
  const end = ({ to }: Version) => to ?? Number.MAX_SAFE_INTEGER;
  const own = versions
    .filter((version) => version.key === key)
    .sort((left, right) => end(left) - end(right) || left.from - right.from || (left.at ?? 1e9) - (right.at ?? 1e9));
  if (at === null || own.some((version) => version.at === at && !version.deleted)) return;
  const earlier = own.findLast(({ from }) => from <= at);
  const later = own.find(({ from }) => from > at);
  if (!later || (earlier && (at === earlier.from || at <= (earlier.at ?? -1) || at === earlier.to))) return;
  const isInside = earlier !== undefined && at < earlier.to;
  if (!(at < (later.at ?? -1)) && !(isInside && earlier.to < later.from)) return;

  const isSame = (version: Version) =>
    config.strategy !== 'timestamp' &&
    !version.deleted &&
    [version, ...log.filter((one) => one.at === version.at)].some(({ values }) =>
      config.checked.every((column) => (values[column] ?? null) === (row.values[column] ?? null)),
    );
  if (isInside && isSame(earlier)) return;
  const late = { key, values: { ...row.values }, saw: columns, at, from: at, to: later.from, deleted: false };
  if (isInside) [late.to, earlier.to] = [earlier.to, at];
  const isLastBefore = !log.some((one) => one.at > at && one.at < later.from);
  if (late.to === later.from && isLastBefore && isSame(later)) {
    late.to = later.to;
    versions.splice(versions.indexOf(later), 1);
  }
  versions.push(late);
}
