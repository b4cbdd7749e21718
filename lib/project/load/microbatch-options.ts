import { z } from 'zod';
import { textOf } from '../data.js';
import { BATCH_SIZES, parseEventTime } from '../event-time.js';
import type { MicrobatchOptions } from '../manifest.js';
import type { Config } from './config.js';
import { count, flag, word } from './schemas.js';

export function microbatchOptions(node: string, config: Config): MicrobatchOptions {
  const lacks = (key: string, meaning: string): never => {
    throw config.error('invalid_config', key, `The microbatch model ${node} needs ${key}: ${meaning}.`);
  };
  if (config.read('event_time', word) === undefined) lacks('event_time', "the column that has each row's time");
  // Batches always run one after the other, which gives the same rows.
  config.read('concurrent_batches', flag);
  return {
    begin:
      parseEventTime(textOf(config.values.begin ?? null)) ??
      lacks('begin', 'the date or time of its first batch in ISO 8601, such as 2026-01-01'),
    size: config.read('batch_size', z.enum(BATCH_SIZES)) ?? lacks('batch_size', 'hour, day, month or year'),
    lookback: config.read('lookback', count) ?? 1,
  };
}
