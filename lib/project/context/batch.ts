/** What the template of a microbatch model sees of its batch. */
import { quoteIdent } from '../../database/sql.js';
import { Dict, type Value } from '../../jinja/index.js';
import { mapOf, own } from '../data.js';
import { batchLabel, type Span } from '../event-time.js';
import type { ProjectNode } from '../manifest.js';
import { Moment, UTC } from '../python/datetime.js';
import type { RenderHost } from '../rendering.js';

export interface Batch {
  readonly id: string;
  readonly span: Span;
}

/** An ephemeral model that is inlined has no batch of its own. */
export function batchOf(node: ProjectNode, { batch: span }: RenderHost): Batch | undefined {
  const size = node.kind === 'model' ? node.incremental.microbatch?.size : undefined;
  return span && size && { id: batchLabel(span[0], size).replaceAll('-', ''), span };
}

/** `model.batch`. */
export function batchValue({ id, span: [start, end] }: Batch): Value {
  return new Dict([
    ['id', id],
    ['event_time_start', momentOf(start)],
    ['event_time_end', momentOf(end)],
  ]);
}

/** The condition for the rows of a parent that belong to the batch, if the parent has an `event_time`. */
export function eventTimeFilter(parent: ProjectNode, { span: [start, end] }: Batch): string | undefined {
  const name = parent.config?.event_time;
  if (typeof name !== 'string' || name === '') return undefined;
  const { quote } = mapOf(own(mapOf(parent.properties?.columns), name));
  const column = (quote ?? (parent.kind === 'source' && parent.quotesColumns)) ? quoteIdent(name) : name;
  return `${column} >= '${momentOf(start).str()}' and ${column} < '${momentOf(end).str()}'`;
}

function momentOf(time: string): Moment {
  return UTC.at(Moment.parse(time)?.instant ?? 0n);
}
