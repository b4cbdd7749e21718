import { isDateLike } from '../../files/cells/dates.js';
import type { Table } from '../../files/table/table.js';
import type { LogicalType, Property } from '../../project/contract.js';
import type { Manifest } from '../../project/manifest.js';
import type { NodeContext } from '../context.js';
import { formattedType } from './type-file.js';

const LOGICAL_TYPES: Readonly<Record<LogicalType, string>> = {
  string: 'text',
  integer: 'bigint',
  number: 'numeric',
  boolean: 'boolean',
  date: 'date',
  timestamp: 'timestamp with time zone',
  time: 'time',
  object: 'jsonb',
  array: 'jsonb',
};

/** The columns that contracts declare for a node. */
export function contractedProperties({ contracts = {} }: Manifest, node: string): Property[] {
  return Object.values(contracts)
    .flatMap(({ objects }) => objects)
    .flatMap((object) => (object.node === node ? object.properties : []));
}

/**
 * The type in which a file's column keeps its contract: the physical one if PostgreSQL has it, else the logical one. The
 * `date` of ODCS 3.0 also covers timestamps and times, so there the cells decide.
 */
export async function contractedType(
  context: NodeContext,
  property: Property | undefined,
  table: Table,
  index: number,
): Promise<string | undefined> {
  const physical = property?.physicalType && (await formattedType(context, property.physicalType));
  if (physical || !property?.logicalType) return physical || undefined;
  const { logicalType, options, anyTime } = property;
  const withTime = anyTime && table.rows.find((row) => /\d:\d\d/.test(row[index] ?? ''))?.[index];
  if (withTime) return isDateLike(withTime) ? LOGICAL_TYPES.timestamp : LOGICAL_TYPES.time;
  if (logicalType === 'timestamp' && options.timezone === false) return 'timestamp without time zone';
  return logicalType === 'time' && options.timezone ? 'timetz' : LOGICAL_TYPES[logicalType];
}
