import { z } from 'zod';
import type { ErrorCode } from '../../error-codes.js';
import { type Location, UsageError } from '../../errors.js';
import { validate } from '../../files/validate.js';
import { type Data, type DataMap, isDataMap, listOf, mapOf, own } from '../data.js';
import type { Hook } from '../manifest.js';
import { flag } from './schemas.js';
import type { YamlValue } from './yaml-value.js';

/** One config key as someone wrote it. */
export interface Setting {
  readonly key: string;
  readonly data: Data;
  readonly location: Location;
}

export const SUPPORTED_CONFIG = `
  enabled materialized alias schema database tags meta pre-hook post-hook sql_header grants indexes unlogged quoting
  persist_docs full_refresh contract column_types delimiter quote_columns unique_key incremental_strategy predicates
  incremental_predicates on_schema_change merge_update_columns merge_exclude_columns strategy updated_at check_cols
  target_schema target_database hard_deletes invalidate_hard_deletes dbt_valid_to_current snapshot_meta_column_names
  severity where limit warn_if error_if fail_calc store_failures store_failures_as encoding date_order decimal_mark sheet
  total_row on_configuration_change event_time begin batch_size lookback concurrent_batches access group`
  .trim()
  .split(/\s+/);

/** Mappings that are merged key by key. Any other value is replaced whole. */
const MERGED = ['meta', 'column_types', 'quoting', 'docs', 'contract', 'snapshot_meta_column_names'];

export const MAPPING_KEYS = [...MERGED, 'grants', 'persist_docs', 'partition_by', 'labels', 'freshness'];

export function isHookKey(key: string): boolean {
  return /^\+? *(?:pre|post)[-_]hook$/.test(key);
}

export function setting(written: string, data: Data, location: Location): Setting {
  const key = written.replace(/^\+ */, '');
  return { key: isHookKey(key) ? key.replace('_', '-') : key, data, location };
}

export function settingsIn(yaml: YamlValue): Setting[] {
  return yaml.entries().map(([key, value]) => setting(key, value.data, value.location));
}

const hook = z.union([z.string(), z.object({ sql: z.string(), transaction: flag.default(true) })]);

/** A hook is SQL, a mapping, or that mapping as JSON, which is what macros such as `after_commit` give. */
export function hooksOf({ key, data, location }: Setting): Hook[] {
  return listOf(data).flatMap((item) => {
    if (item === null) return [];
    const given = validate(hook, typeof item === 'string' ? asJsonObject(item) : item, { ...location, path: [key] });
    const { sql, transaction } = typeof given === 'string' ? { sql: given, transaction: true } : given;
    return { template: { text: sql, file: location.file, line: location.line ?? 1 }, transaction };
  });
}

function asJsonObject(text: string): unknown {
  try {
    return /^\s*\{\s*"/.test(text) ? JSON.parse(text) : text;
  } catch {
    return text;
  }
}

/**
 * A node's settings, merged as dbt merges them. `config()` overrides a properties file, which overrides dbt_project.yml,
 * where a deeper folder wins. Tags and hooks accumulate, and a privilege written `+select` adds to the inherited roles.
 */
export class Config {
  readonly values: DataMap;

  constructor(
    /** Weakest first. */
    readonly settings: readonly Setting[],
    /** Where the node is defined. */
    readonly location: Location,
  ) {
    const values = new Map<string, Data>();
    for (const next of settings) values.set(next.key, merge(values.get(next.key), next));
    this.values = Object.fromEntries(values);
  }

  /** The checked value, or undefined when it is not set. */
  read<Schema extends z.ZodType>(key: string, schema: Schema): z.output<Schema> | undefined {
    const data = own(this.values, key) ?? null;
    return data === null ? undefined : validate(schema, data, { ...this.locate(key), path: [key] });
  }

  hooks(key: 'pre-hook' | 'post-hook'): Hook[] {
    return this.settings.filter((item) => item.key === key).flatMap(hooksOf);
  }

  locate(key: string): Location {
    return this.settings.findLast((item) => item.key === key)?.location ?? this.location;
  }

  error(code: ErrorCode, key: string, message: string): UsageError {
    return new UsageError(code, message, { location: this.locate(key) });
  }
}

function merge(earlier: Data | undefined, { key, data }: Setting): Data {
  if (key === 'tags') return [...new Set([...listOf(earlier), ...listOf(data)])];
  if (isHookKey(key)) return [...listOf(earlier), ...listOf(data)];
  if (!isDataMap(data)) return data;
  const before = mapOf(earlier);
  if (key === 'grants') {
    const grants = Object.entries(data).map(([written, roles]) => {
      const privilege = written.replace(/^\+/, '');
      return [privilege, [...(written === privilege ? [] : listOf(own(before, privilege))), ...listOf(roles)]];
    });
    return { ...before, ...Object.fromEntries(grants) };
  }
  // Deeper than dbt goes, so that one option on a snapshot does not switch off a guard set for the whole project.
  if (key === 'meta' && isDataMap(data.annals)) {
    return { ...before, ...data, annals: { ...mapOf(before.annals), ...data.annals } };
  }
  return MERGED.includes(key) ? { ...before, ...data } : data;
}
