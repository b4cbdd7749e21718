import { stringify } from 'yaml';
import { describeRelation, isSameRelation, quoteIdent } from '../../database/sql.js';
import { UsageError } from '../../errors.js';
import type { ProjectNode } from '../../project/manifest.js';
import type { SnapshotSettings } from './choose-settings.js';

/** Words that often name a column, and that SQL takes as one only in quotes. */
const RESERVED =
  /^(all|check|column|default|desc|end|from|group|limit|offset|order|primary|references|select|table|to|user|when|where)$/;

export interface SnapshotFile {
  readonly file: string;
  readonly content: string;
  /** What was chosen, in words. */
  readonly summary: string;
}

/** A file for each table that no snapshot reads yet, with its source unless the project has that. */
export function snapshotFiles(
  choices: readonly SnapshotSettings[],
  existing: readonly ProjectNode[],
  folder: string,
): SnapshotFile[] {
  const taken = new Set(existing.map(({ name }) => name));
  const files: SnapshotFile[] = [];
  for (const choice of choices) {
    const { relation } = choice;
    if (/\{[{%#]/.test(JSON.stringify([relation.schema, relation.name, choice.key, choice.updatedAt]))) {
      throw new UsageError(
        'bad_name',
        `A name of ${describeRelation(relation)} would be read as a template. Write its snapshot by hand.`,
      );
    }
    const source = existing
      .filter((node) => node.kind === 'source')
      .find((node) => isSameRelation(node.relation, relation));
    if (existing.some(({ kind, dependsOn }) => kind === 'snapshot' && source && dependsOn.includes(source.id)))
      continue;

    const [sourceName, tableName] = [
      source?.sourceName ?? plainName(relation.schema),
      source?.name ?? plainName(relation.name),
    ];
    const plain = `${tableName.slice(0, 50)}_snapshot`;
    const name = taken.has(plain) ? `${sourceName}_${plain}`.slice(-63) : plain;
    taken.add(name);
    const table = { name: tableName, identifier: tableName === relation.name ? undefined : relation.name };
    const content = stringify(
      {
        sources: source ? undefined : [{ name: sourceName, schema: relation.schema, tables: [table] }],
        snapshots: [{ name, relation: `source('${sourceName}', '${tableName}')`, config: configOf(choice) }],
      },
      { version: '1.1' },
    );
    const strategy = choice.updatedAt === undefined ? 'checking all columns' : `going by ${choice.updatedAt}`;
    files.push({ file: `${folder}/${name}.yml`, content, summary: `key ${choice.key.join(', ')}, ${strategy}` });
  }
  return files;
}

export function plainName(name: string): string {
  return name
    .toLowerCase()
    .replace(/[^a-z0-9_]+/g, '_')
    .replace(/^(?=\d|$)/, '_');
}

function configOf({ key, updatedAt }: SnapshotSettings): Record<string, unknown> {
  return {
    unique_key: key.length === 1 ? inSql(key[0] ?? '') : key.map(inSql),
    ...(updatedAt === undefined
      ? { strategy: 'check', check_cols: 'all' }
      : { strategy: 'timestamp', updated_at: inSql(updatedAt) }),
    hard_deletes: 'invalidate',
  };
}

function inSql(column: string): string {
  return /^[a-z_][a-z0-9_]*$/.test(column) && !RESERVED.test(column) ? column : quoteIdent(column);
}
