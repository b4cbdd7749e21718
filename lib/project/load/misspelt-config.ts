/** Refuses config that was meant to shape history and would be ignored. The changes that runs then miss cannot be recovered. */
import { type Location, UsageError } from '../../errors.js';
import { editDistance } from '../../files/text/suggest.js';
import { type Data, isDataMap, mapOf, own } from '../data.js';
import { type Config, type Setting, SUPPORTED_CONFIG } from './config.js';
import { SNAPSHOT_OPTIONS } from './snapshot-options.js';
import type { YamlValue } from './yaml-value.js';

const list = (text: string): string[] => text.trim().split(/\s+/);

const SNAPSHOT_KEYS = list(`
  strategy unique_key updated_at check_cols hard_deletes invalidate_hard_deletes dbt_valid_to_current
  snapshot_meta_column_names target_schema target_database meta`);
const INCREMENTAL_KEYS = list(`
  full_refresh materialized unique_key incremental_strategy incremental_predicates on_schema_change
  merge_update_columns merge_exclude_columns`);

/** Mistakes that are too far from the key to be found by their letters. */
const OTHER_WORDINGS: Readonly<Record<string, string>> = {
  check_columns: 'check_cols',
  dbt_valid_to: 'dbt_valid_to_current',
  invalidate_deletes: 'hard_deletes',
  meta_column_names: 'snapshot_meta_column_names',
  snapshot_meta_columns: 'snapshot_meta_column_names',
  valid_to_current: 'dbt_valid_to_current',
};

/** Keys of their own that are close to one of history's. */
const OTHER_KEYS = list('updated_by unique_id');

interface WrittenConfig {
  readonly kind: string;
  readonly name: string;
  /** The keys that stand beside `config` in its properties. */
  readonly besideConfig?: readonly Setting[];
}

export function refuseMisspeltConfig({ kind, name, besideConfig = [] }: WrittenConfig, config: Config): void {
  const keys = historyKeysOf(kind, config);
  const refuse = (location: Location, problem: string): never => {
    throw new UsageError('invalid_config', `The ${kind} ${name} has ${problem}`, { location });
  };

  for (const { key, data, location } of config.settings) {
    const problem = key === 'meta' && kind === 'snapshot' ? problemInMeta(data, config) : problemOfKey(kind, key, keys);
    if (problem) refuse(location, problem);
  }
  for (const { key, data, location } of besideConfig) {
    if (key === 'config' || key === 'meta') continue;
    const meant = nearest(key, keys);
    if (meant && own(config.values, meant) === undefined) {
      refuse(location, `${key} beside its config, where it has no effect. Write ${meant} under config.`);
    }
    if (nearest(key, ['config']) && Object.keys(mapOf(data)).some((inner) => keys.includes(inner))) {
      refuse(location, `${key}, which has no effect. Did you mean config?`);
    }
    const problem = problemOfKey(kind, key, []);
    if (problem) refuse(location, problem);
  }
}

/** For a section of a properties file or of `dbt_project.yml`. */
export function refuseMisspeltSnapshots(section: string, { data, location }: YamlValue): void {
  if (section === 'snapshots' || data === null || !nearest(section, ['snapshots'])) return;
  throw new UsageError('invalid_config', `${section} has no effect. Did you mean snapshots?`, { location });
}

/** Whether a mapping in `dbt_project.yml` that names no folder was meant as a snapshot's setting. */
export function resemblesSnapshotMapping(key: string, data: Data): boolean {
  const isMeta = nearest(key, ['meta']) !== undefined && mapOf(data).annals !== undefined;
  return isMeta || nearest(key, ['annals', 'snapshot_meta_column_names', 'renamed']) !== undefined;
}

function historyKeysOf(kind: string, { values }: Config): string[] {
  if (kind === 'snapshot') return SNAPSHOT_KEYS;
  if (kind !== 'model') return [];
  return values.materialized === 'incremental' || values.full_refresh === false ? INCREMENTAL_KEYS : ['full_refresh'];
}

function problemOfKey(kind: string, key: string, keys: readonly string[]): string | undefined {
  if (SUPPORTED_CONFIG.includes(key)) return undefined;
  const meant = nearest(key, keys);
  if (meant) return `the config ${key}, which has no effect. Did you mean ${meant}? A key of your own goes under meta.`;
  if (kind !== 'snapshot') return undefined;
  if (nearest(key.replace(/^meta[._]/, ''), ['annals']))
    return `${key}, which has no effect there. Write annals under meta.`;
  const option = nearest(key.split('.').at(-1) ?? '', SNAPSHOT_OPTIONS);
  return option && `${key}, which has no effect there. Write ${option} under meta.annals.`;
}

/** `meta` is free for anything, so only what can hardly mean something else is refused. */
function problemInMeta(meta: Data, { values }: Config): string | undefined {
  const tracksDeletes = (values.hard_deletes ?? values.invalidate_hard_deletes) !== undefined;
  for (const [key, data] of Object.entries(mapOf(meta))) {
    if (key === 'annals') continue;
    const hasOptions = Object.keys(mapOf(data)).some((inner) => SNAPSHOT_OPTIONS.includes(inner));
    if (isDataMap(data) && nearest(key, ['annals'], hasOptions ? 2 : 1)) {
      return `meta.${key}, which has no effect. Did you mean meta.annals?`;
    }
    const isEverydayWord = key === 'watermark' || key === 'capture' || (key === 'renamed' && !isDataMap(data));
    const option = key.replace(/^annals[._]/, '');
    if (SNAPSHOT_OPTIONS.includes(option) && !isEverydayWord) {
      return `meta.${key}, which has no effect. Write ${option} under meta.annals.`;
    }
    if (['hard_deletes', 'invalidate_hard_deletes'].includes(key) && !tracksDeletes) {
      return `meta.${key}, which has no effect. Write ${key} under config, beside meta.`;
    }
  }
  return undefined;
}

/** Letter case and separators do not count. A short key may differ by one letter, and a long one by two. */
function nearest(written: string, keys: readonly string[], most?: number): string | undefined {
  if (OTHER_KEYS.includes(written)) return undefined;
  const lettersOf = (key: string): string => key.toLowerCase().replace(/[-_ ]/g, '');
  const letters = lettersOf(own(OTHER_WORDINGS, written) ?? written);
  return keys.find((key) => {
    const limit = most ?? (key.length > 7 ? 2 : 1);
    const wanted = lettersOf(key);
    return Math.abs(wanted.length - letters.length) <= limit && editDistance(letters, wanted) <= limit;
  });
}
