import { z } from 'zod';
import { foldIdentifier } from '../../database/fold-identifier.js';
import type { ErrorCode } from '../../error-codes.js';
import type { MetaColumns, SnapshotOptions } from '../manifest.js';
import type { Config } from './config.js';
import { flag, maxDeleted, seconds, word, words } from './schemas.js';

const columns = z.union([z.literal('all'), z.array(word).min(1, 'must name at least one column')]);
const DAY_SECONDS = 86_400;

const extras = z.strictObject({
  also_check: columns.optional(),
  check_except: words.default([]),
  on_duplicate_key: z.enum(['error', 'skip', 'latest', 'history']).default('error'),
  max_deleted: maxDeleted.optional(),
  renamed: z.record(word, word).default({}),
  dropped: words.default([]),
  watermark: seconds.optional(),
  full_scan_every: seconds.optional(),
  capture: flag.default(false),
});

/** The keys of `meta.annals`. */
export const SNAPSHOT_OPTIONS: readonly string[] = Object.keys(extras.shape);

const metaColumnNames = z.strictObject({
  dbt_scd_id: word.nullish(),
  dbt_updated_at: word.nullish(),
  dbt_valid_from: word.nullish(),
  dbt_valid_to: word.nullish(),
  dbt_is_deleted: word.nullish(),
});

export function snapshotOptions(name: string, config: Config): SnapshotOptions {
  const invalid = (key: string, problem: string): Error =>
    config.error('invalid_snapshot', key, `The snapshot ${name} ${problem}`);

  const strategy = strategyOf(name, config);
  const uniqueKey = config.read('unique_key', words) ?? [];
  if (uniqueKey.length === 0)
    throw invalid('unique_key', 'has no unique_key. Set it to the column or columns that identify a row.');
  const updatedAt = config.read('updated_at', word);
  if (strategy === 'timestamp' && updatedAt === undefined) {
    throw invalid(
      'strategy',
      "has the timestamp strategy and no updated_at. Set it to the column of a row's last change.",
    );
  }

  const options = config.read('meta', z.object({ annals: extras.nullish() }))?.annals ?? extras.parse({});
  const checked = strategy === 'check' ? config.read('check_cols', columns) : (options.also_check ?? []);
  if (checked === undefined) {
    throw invalid('strategy', 'has the check strategy and no check_cols. Set it to a list of columns, or to all.');
  }
  if (strategy === 'check' && options.also_check) {
    throw invalid('meta', 'has also_check, which is for the timestamp strategy. Put those columns in check_cols.');
  }
  if (options.watermark !== undefined && strategy !== 'timestamp') {
    throw invalid('meta', 'has a watermark, which needs the timestamp strategy.');
  }
  if (options.full_scan_every !== undefined && options.watermark === undefined) {
    throw invalid('meta', 'has full_scan_every and no watermark. Without one, every run reads the whole source.');
  }
  if (options.check_except.length > 0 && checked !== 'all' && checked.length > 0) {
    throw invalid(
      'meta',
      'has check_except beside a list of checked columns. It needs check_cols: all, also_check: all, or no such list.',
    );
  }
  if (['latest', 'history'].includes(options.on_duplicate_key) && updatedAt === undefined) {
    throw invalid(
      'meta',
      `has on_duplicate_key: ${options.on_duplicate_key}, which needs updated_at to order a key's rows.`,
    );
  }
  if (options.capture && options.watermark !== undefined) {
    throw invalid(
      'meta',
      'has both capture and a watermark. Capture already reads only the changes: remove watermark.',
    );
  }
  if (options.capture && ['latest', 'history'].includes(options.on_duplicate_key)) {
    throw invalid(
      'meta',
      `has both capture and on_duplicate_key: ${options.on_duplicate_key}. Capture needs one row for each key: remove one of the two.`,
    );
  }

  const hardDeletes = config.read('hard_deletes', z.enum(['ignore', 'invalidate', 'new_record']));
  const invalidate = config.read('invalidate_hard_deletes', flag);
  if (hardDeletes !== undefined && invalidate !== undefined) {
    throw invalid(
      'invalidate_hard_deletes',
      'has both hard_deletes and invalidate_hard_deletes. Keep only hard_deletes.',
    );
  }

  return {
    strategy,
    uniqueKey,
    updatedAt,
    checked,
    checkExcept: options.check_except,
    hardDeletes: hardDeletes ?? (invalidate ? 'invalidate' : 'ignore'),
    validToCurrent: validToCurrentOf(config),
    metaColumns: metaColumnsOf(config),
    onDuplicateKey: options.on_duplicate_key,
    maxDeleted: options.max_deleted,
    ...(options.capture && { capture: true }),
    renamed: options.renamed,
    dropped: options.dropped,
    watermark:
      options.watermark === undefined
        ? undefined
        : { marginSeconds: options.watermark, fullScanEverySeconds: options.full_scan_every ?? DAY_SECONDS },
  };
}

function strategyOf(name: string, config: Config): SnapshotOptions['strategy'] {
  const given = config.read('strategy', z.string());
  if (given === 'timestamp' || given === 'check') return given;
  const [code, problem]: [ErrorCode, string] =
    given === undefined
      ? ['invalid_snapshot', 'has no strategy']
      : ['unsupported', `has the strategy ${given}, and annals does not support custom strategies`];
  throw config.error(code, 'strategy', `The snapshot ${name} ${problem}. Set strategy to timestamp or check.`);
}

/** `to_date('9999-12-31')` is a common spelling that PostgreSQL lacks. */
function validToCurrentOf(config: Config): string | undefined {
  const marker = config.read('dbt_valid_to_current', z.string())?.trim() || undefined;
  if (marker !== undefined && /^\d{4}-\d\d-\d\d/.test(marker)) {
    throw config.error(
      'invalid_snapshot',
      'dbt_valid_to_current',
      `dbt_valid_to_current is SQL, so a date needs quotes of its own: "'${marker}'".`,
    );
  }
  return marker?.replace(/\bto_date\s*\(\s*('[^']*')\s*\)/i, '$1::date');
}

function metaColumnsOf(config: Config): MetaColumns {
  const given = config.read('snapshot_meta_column_names', metaColumnNames) ?? {};
  const named = (key: keyof typeof given): string => foldIdentifier(given[key] ?? key);
  const names = {
    scdId: named('dbt_scd_id'),
    updatedAt: named('dbt_updated_at'),
    validFrom: named('dbt_valid_from'),
    validTo: named('dbt_valid_to'),
    isDeleted: named('dbt_is_deleted'),
  };
  const twice = Object.values(names).find((column, index, all) => all.indexOf(column) !== index);
  if (twice === undefined) return names;
  throw config.error(
    'invalid_snapshot',
    'snapshot_meta_column_names',
    `Two meta columns are named ${twice}. Give each its own name.`,
  );
}
