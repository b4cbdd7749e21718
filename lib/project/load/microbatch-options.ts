import { z } from 'zod';
import { textOf } from '../data.js';
import { BATCH_SIZES, parseEventTime } from '../event-time.js';
import type { Manifest, MicrobatchOptions } from '../manifest.js';
import type { Config } from './config.js';
import type { Loader } from './loader.js';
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

export function warnOfMicrobatches(loader: Loader, nodes: Manifest['nodes']): void {
  for (const node of Object.values(nodes)) {
    if (node.kind !== 'model') continue;
    const location = { file: node.path };
    if (node.config?.concurrent_batches === true) {
      const text = `On PostgreSQL, batches run one after the other. Remove concurrent_batches from ${node.name}.`;
      loader.warn('InvalidConcurrentBatchesConfig', text, location);
    }
    if (!node.incremental.microbatch || node.dependsOn.some((id) => nodes[id]?.config?.event_time)) continue;
    const text = `No parent of ${node.name} has an event_time, so each batch reads all their rows. Give one that config.`;
    loader.warnUnderFlag('MicrobatchModelNoEventTimeInputs', text, location);
  }
}
