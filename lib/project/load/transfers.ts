import { posix } from 'node:path';
import { foldIdentifier } from '../../database/fold-identifier.js';
import { splitStatements } from '../../database/split-statements.js';
import type { Relation } from '../../database/sql.js';
import { UsageError } from '../../errors.js';
import { fileSettingsOf } from '../../files/table/settings.js';
import { didYouMean } from '../../files/text/suggest.js';
import { isEphemeral } from '../context/node-members.js';
import type {
  CsvFile,
  DynamoTable,
  PostgresTable,
  ProjectNode,
  ProjectTable,
  Template,
  TransferNode,
  TransferSource,
  TransferTarget,
} from '../manifest.js';
import { s3ObjectOf } from '../transfer.js';
import type { AnnalsFile } from './annals-file.js';
import type { Graph } from './graph.js';
import type { Loader } from './loader.js';
import type { TransferSettings } from './transfer-settings.js';
import type { YamlValue } from './yaml-value.js';

/** One entry under `transfers`, and what it is read against. */
interface Declaration {
  readonly name: string;
  readonly given: TransferSettings;
  readonly yaml: YamlValue;
  readonly annals: AnnalsFile;
  readonly loader: Loader;
  readonly graph: Graph;
}

const NAME = String.raw`("(?:[^"]|"")+"|[^\s".()'{}]+)`;
const TABLE = new RegExp(`^(?:${NAME}\\.)?${NAME}$`);
const CALL = /^(?:\{\{)?\s*(ref|source)\(\s*['"]([^'"]+)['"]\s*(?:,\s*['"]([^'"]+)['"]\s*)?\)\s*(?:\}\})?$/;

/** Adds a node for each transfer, after what it reads and before the sources that it writes. */
export function addTransfers(loader: Loader, graph: Graph, annals: AnnalsFile): void {
  const transfers = Object.entries(annals.settings.transfers).map(([name, given]) => {
    const yaml = annals.yaml.get('transfers').get(name);
    const node = transferNode({ name, given, yaml, annals, loader, graph });
    graph.add(node, yaml.location);
    return node;
  });
  for (const { id, from, otherFrom, to } of transfers) {
    for (const read of [from, ...otherFrom].flatMap((place) => nodesAt(graph, place))) graph.addParent(id, read.id);
    for (const landed of nodesAt(graph, to)) if (landed.kind === 'source') graph.addParent(landed.id, id);
  }
}

function transferNode(declaration: Declaration): TransferNode {
  const { name, given, yaml, loader } = declaration;
  const project = loader.root.name;
  const from = sourceOf(declaration);
  const to = targetOf(declaration);
  const deleteStale = given.delete_stale ?? (to.kind === 'project' || given.delete !== undefined);
  if (given.collect && from.kind === 'csv') {
    throw invalid(declaration, 'collect', 'reads a file, so it cannot have collect. Shape the rows in a model.');
  }
  if ((given.upsert || given.delete) && to.kind === 'dynamodb') {
    throw invalid(declaration, given.upsert ? 'upsert' : 'delete', 'writes to DynamoDB, which runs no SQL.');
  }
  if (given.delete && !deleteStale) {
    throw invalid(declaration, 'delete', 'has delete and "delete_stale: false". Keep one.');
  }
  return {
    kind: 'transfer',
    id: `transfer.${project}.${name}`,
    name,
    package: project,
    path: yaml.location.file,
    fqn: [project, name],
    tags: given.tags,
    dependsOn: [],
    relation: to.kind === 'project' ? to.relation : { schema: loader.project.target.schema, name },
    from,
    to,
    otherFrom: given.allow.from.map((label) => sourceOf(declaration, label)),
    otherTo: given.allow.to.map((label) => targetOf(declaration, label)),
    contract: given.contract ?? (to.kind === 'project' ? undefined : name),
    object: given.object,
    key: given.key,
    deleteStale,
    targets: given.targets,
    maxDeleted: given.max_deleted,
    sql: {
      collect: ownSql(declaration, 'collect'),
      upsert: ownSql(declaration, 'upsert'),
      delete: ownSql(declaration, 'delete'),
    },
  };
}

/** `other` is a table or file to take the place of the one in `from`. */
function sourceOf(declaration: Declaration, other?: string): TransferSource {
  const written = declaration.given.from;
  const isFile = typeof written === 'string' && /\.(?:[ct]sv(?:\.gz)?|xlsx)$|^s3:/i.test(written);
  const from =
    typeof written !== 'string' ? written : isFile ? { file: written, column_types: {} } : { table: written };
  if ('file' in from) {
    const label = other ?? from.file;
    const file: CsvFile = { kind: 'csv', label, ...fileSettingsOf(from), columnTypes: from.column_types };
    if (s3ObjectOf(file) || isInsideProject(file.label)) return file;
    throw invalid(declaration, 'from', 'needs a file inside the project folder, or s3://bucket/key.');
  }
  const place = tableOf(declaration, 'from', { ...from, table: other ?? from.table });
  if (place.kind !== 'dynamodb') return place;
  throw invalid(declaration, 'from', 'cannot read from DynamoDB. It reads PostgreSQL tables and files.');
}

function targetOf(declaration: Declaration, other?: string): TransferTarget {
  const written = declaration.given.to;
  const to = typeof written === 'string' ? { table: written } : written;
  const place = tableOf(declaration, 'to', { ...to, table: other ?? to.table });
  const owner = nodesAt(declaration.graph, place).find(({ kind }) => kind !== 'source');
  if (!owner) return place;
  throw invalid(declaration, 'to', `would write over the ${owner.kind} ${owner.name}. Name a table of its own.`);
}

function tableOf(
  declaration: Declaration,
  side: 'from' | 'to',
  { connection, table: label }: { connection?: string | undefined; table: string },
): ProjectTable | PostgresTable | DynamoTable {
  if (connection === undefined) return { kind: 'project', label, relation: projectRelation(declaration, side, label) };
  const { connections } = declaration.annals.settings;
  const known = Object.hasOwn(connections, connection) ? connections[connection] : undefined;
  if (!known) {
    const fix = didYouMean(connection, Object.keys(connections)) || ' Declare it under connections.';
    throw invalid(declaration, side, `names the unknown connection ${connection}.${fix}`);
  }
  if (known.url_env) {
    const [schema = 'public', name] = partsOf(declaration, side, label);
    return { kind: 'postgres', label, connection, urlEnv: known.url_env, relation: { schema, name } };
  }
  if (/^[\w.-]{3,255}$/.test(label)) return { kind: 'dynamodb', label, connection, region: known.region };
  throw invalid(declaration, side, 'needs the name of a DynamoDB table: 3 to 255 letters, digits, "_", "." and "-".');
}

/** A node by its name, a declared source as `source.table`, or else any table as SQL names it. */
function projectRelation(declaration: Declaration, side: 'from' | 'to', label: string): Relation {
  const { graph, loader, yaml } = declaration;
  const project = loader.root.name;
  const { location } = yaml.get(side);
  const [, call, first = '', second] = CALL.exec(label) ?? [];
  if (!call && label.includes('.')) {
    const [source, name = ''] = label.split(/\.(.*)/);
    const [schema = '', table] = partsOf(declaration, side, label);
    return graph.find({ source, name, location }, project)?.relation ?? { schema, name: table };
  }
  if (!call && side === 'to' && !graph.find({ name: label, location }, project)) {
    throw invalid(declaration, side, `needs a schema before ${label}, as in raw.${label}.`);
  }
  const within = second === undefined ? {} : call === 'source' ? { source: first } : { package: first };
  const node = graph.resolve({ name: call ? (second ?? first) : label, ...within, location }, project);
  if (!isEphemeral(node)) return node.relation;
  throw invalid(declaration, side, `names the ephemeral model ${node.name}, which has no table. Make it a view.`);
}

function partsOf(declaration: Declaration, side: 'from' | 'to', label: string): [string | undefined, string] {
  const [, schema, name] = TABLE.exec(label) ?? [];
  const isTooLong = [schema ?? '', name ?? ''].some((part) => Buffer.byteLength(foldIdentifier(part)) > 63);
  if (name !== undefined && !isTooLong) return [schema && foldIdentifier(schema), foldIdentifier(name)];
  throw invalid(declaration, side, 'needs a table as schema.table, each name of up to 63 bytes and quoted as in SQL.');
}

function nodesAt(graph: Graph, place: TransferSource | TransferTarget): ProjectNode[] {
  if (place.kind !== 'project') return [];
  const { schema, name } = place.relation;
  return graph.added().filter((node) => {
    const hasTable = node.kind === 'transfer' ? node.to.kind === 'project' : !isEphemeral(node);
    return hasTable && node.relation.schema === schema && node.relation.name === name;
  });
}

/** SQL as written, or that of the `.sql` file that it names. */
function ownSql(declaration: Declaration, key: 'collect' | 'upsert' | 'delete'): Template | undefined {
  const written = declaration.given[key];
  if (written === undefined) return undefined;
  const isFile = /^[^\n]+\.sql$/i.test(written) && !/^(select|with|insert|update|delete|merge)\s/i.test(written);
  if (isFile && !(isInsideProject(written) && declaration.loader.files.isFile(written))) {
    throw invalid(declaration, key, `names ${written}, which is no file inside the project folder.`);
  }
  const { file, line = 1 } = isFile ? { file: written, line: 1 } : declaration.yaml.get(key).location;
  const text = isFile ? declaration.loader.files.text(written) : written;
  const count = splitStatements(text).length;
  if (count === 0 || (count > 1 && key === 'collect')) {
    throw invalid(declaration, key, `needs ${key === 'collect' ? 'one query' : 'a statement'} in ${key}.`);
  }
  if (/\{\{\s*[a-z_]+\s*(\(|\}\}\s)|\{%/.test(text)) {
    throw invalid(
      declaration,
      key,
      `has Jinja in ${key}. Write plain SQL, with {from}, {to} and {rows} for the tables.`,
    );
  }
  return { text, file, line };
}

function isInsideProject(path: string): boolean {
  return !/^(\/|\.\.(\/|$)|[a-z][a-z0-9+.-]*:)/i.test(posix.normalize(path.replaceAll('\\', '/')));
}

function invalid({ name, yaml }: Declaration, key: string, problem: string): UsageError {
  return new UsageError('invalid_transfer', `The transfer ${name} ${problem}`, { location: yaml.get(key).location });
}
