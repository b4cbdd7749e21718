import { z } from 'zod';
import { foldIdentifier } from '../../database/fold-identifier.js';
import { type Location, UsageError } from '../../errors.js';
import { NO_LIMIT } from '../context/config-defaults.js';
import { type Data, mapOf } from '../data.js';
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

export const quoting = z.object({ schema: flag.nullish(), identifier: flag.nullish(), column: flag.nullish() });

export function storedName(written: string, quoted: boolean | null | undefined): string {
  return quoted === false ? foldIdentifier(written) : written;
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
        package: of.name,
        path: entry.file.path,
        fqn,
        tags: config.read('tags', words) ?? [],
        dependsOn: [],
        relation: {
          schema: storedName(schema, quoted.schema),
          name: storedName(table.get('identifier').optional(name) ?? tableName, quoted.identifier),
        },
        database: namedDatabase(loader, yaml.get('database').optional(z.string()), yaml.location),
        config: config.values,
        properties: {
          source_name: sourceName,
          source_description: descriptionOf(yaml) ?? '',
          source_meta: yaml.get('meta').data ?? {},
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
      return { node, enabled: config.read('enabled', flag) ?? true, location: table.location, tested };
    });
}
