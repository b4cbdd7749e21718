import { z } from 'zod';
import { foldIdentifier } from '../../database/fold-identifier.js';
import type { Relation } from '../../database/sql.js';
import { type Location, UsageError } from '../../errors.js';
import { NO_LIMIT } from '../context/config-defaults.js';
import { type Data, mapOf, toData } from '../data.js';
import type { SourceNode } from '../manifest.js';
import { Config } from './config.js';
import { type TestedTable, testsIn } from './generic-tests.js';
import type { Loader } from './loader.js';
import { namedDatabase } from './named-database.js';
import { descriptionOf, documentation, type PropertiesEntry, settingsOf } from './properties.js';
import { flag, name, words } from './schemas.js';

interface DeclaredSource {
  readonly node: SourceNode;
  readonly enabled: boolean;
  readonly location: Location;
  readonly tested: TestedTable;
}

export const quoting = z.object({
  database: flag.nullish(),
  schema: flag.nullish(),
  identifier: flag.nullish(),
  column: flag.nullish(),
});

/** The name that the database stores, and the parts that templates print without quotes. */
export function namesUnder(
  quoted: z.output<typeof quoting>,
  written: Relation,
): Pick<SourceNode, 'relation' | 'unquoted'> {
  const unquoted = {
    ...(quoted.database === false && { database: true }),
    ...(quoted.schema === false && { schema: written.schema }),
    ...(quoted.identifier === false && { name: written.name }),
  };
  const stored = (part: keyof Relation): string => (part in unquoted ? foldIdentifier(written[part]) : written[part]);
  return {
    relation: { schema: stored('schema'), name: stored('name') },
    ...(Object.keys(unquoted).length > 0 && { unquoted }),
  };
}

export function readSource(loader: Loader, entry: PropertiesEntry): DeclaredSource[] {
  const { yaml, package: of, name: sourceName } = entry;
  if (yaml.get('overrides').data !== null) {
    throw new UsageError(
      'unsupported',
      "annals does not support overrides of a package's source. Set the package's vars instead.",
      {
        location: yaml.get('overrides').location,
      },
    );
  }
  const schema = yaml.get('schema').optional(name) ?? sourceName;
  return yaml
    .get('tables')
    .items()
    .map((table) => {
      const tableName = table.get('name').as(name);
      const fqn = [of.name, ...entry.file.folders, sourceName, tableName];
      const settings = loader.withProjectSettings(of, 'source', fqn, [yaml, table].flatMap(settingsOf));
      const config = new Config(settings, table.location);
      if ([yaml, table].some((part) => mapOf(part.data).freshness) || config.values.freshness) {
        loader.notice('Source freshness is not checked.');
      }
      const quoted = { ...yaml.get('quoting').optional(quoting), ...table.get('quoting').optional(quoting) };
      const columns = table.get('columns').items();
      const inherited = (key: string): Data => table.get(key).data ?? config.values[key] ?? yaml.get(key).data;
      const node: SourceNode = {
        kind: 'source',
        id: `source.${of.name}.${sourceName}.${tableName}`,
        name: tableName,
        sourceName,
        quotesColumns: quoted.column ?? undefined,
        package: of.name,
        path: entry.file.path,
        fqn,
        tags: config.read('tags', words) ?? [],
        dependsOn: [],
        ...namesUnder(quoted, { schema, name: table.get('identifier').optional(name) ?? tableName }),
        database: namedDatabase(loader, yaml.get('database').optional(z.string()), yaml.location),
        config: config.values,
        properties: {
          source_name: sourceName,
          source_description: descriptionOf(yaml) ?? '',
          source_meta: { ...mapOf(yaml.get('meta').data), ...mapOf(yaml.get('config').get('meta').data) },
          unrendered_schema: yaml.get('schema').data,
          unrendered_config: config.values,
          quoting: { database: null, schema: null, identifier: null, column: null, ...mapOf(toData(quoted)) },
          external: table.get('external').data,
          loaded_at_query: inherited('loaded_at_query'),
          loader: yaml.get('loader').data ?? '',
          loaded_at_field: inherited('loaded_at_field'),
          freshness: { warn_after: NO_LIMIT, error_after: NO_LIMIT, filter: null, ...mapOf(inherited('freshness')) },
          ...documentation(descriptionOf(table), columns),
        },
      };
      const tested = {
        entry,
        reference: { source: sourceName, name: tableName },
        label: `${sourceName}_${tableName}`,
        tableTests: testsIn(table),
        columns,
        quoteColumns: quoted.column ?? false,
      };
      const enabled = config.read('enabled', flag) ?? true;
      if (enabled && entry.fault) throw entry.fault;
      return { node, enabled, location: table.location, tested };
    });
}
