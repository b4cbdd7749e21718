import { z } from 'zod';
import { foldIdentifier } from '../../database/fold-identifier.js';
import type { Relation } from '../../database/sql.js';
import { type Location, UsageError } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import { mapOf, toData } from '../data.js';
import { criteriaSchema, hasLimit } from '../freshness.js';
import type { SourceNode } from '../manifest.js';
import { Config, setting } from './config.js';
import { type TestedTable, testsIn } from './generic-tests.js';
import type { Loader } from './loader.js';
import { namedDatabase } from './named-database.js';
import { descriptionOf, documentation, type PropertiesEntry, settingsOf } from './properties.js';
import { flag, name, words } from './schemas.js';
import { declaredCriteria, loadedAtOf } from './source-freshness.js';
import type { YamlValue } from './yaml-value.js';

const SOURCE_KEYS = `name description meta tags config database schema loader quoting freshness loaded_at_field
  loaded_at_query tables overrides`.split(/\s+/);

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

/** As in dbt. A misspelt `freshness` or `tables` would take checks away. */
function refuseUnknownKeys(source: YamlValue): void {
  const [key, value] = source.entries().find(([one]) => !SOURCE_KEYS.includes(one)) ?? [];
  if (key === undefined) return;
  const fix = didYouMean(key, SOURCE_KEYS) || ' Put it under config, or a key of your own under meta.';
  throw new UsageError('invalid_config', `A source has no key ${key}.${fix}`, { location: value?.location });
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
  refuseUnknownKeys(yaml);
  const schema = yaml.get('schema').optional(name) ?? sourceName;
  return yaml
    .get('tables')
    .items()
    .map((table) => {
      const tableName = table.get('name').as(name);
      const fqn = [of.name, ...entry.file.folders, sourceName, tableName];
      const declared = declaredCriteria(yaml, table);
      const own = [
        ...[yaml, table].flatMap(settingsOf).filter(({ key }) => key !== 'freshness'),
        ...(declared === undefined ? [] : [setting('freshness', declared, table.location)]),
      ];
      const config = new Config(loader.withProjectSettings(of, 'source', fqn, own), table.location);
      const criteria = config.read('freshness', criteriaSchema);
      const { field, query } = loadedAtOf(yaml, table);
      if (query) loader.scanForEnv(query.text);
      const enabled = config.read('enabled', flag) ?? true;
      if (enabled && hasLimit(criteria) && !field && !query) {
        const message = `${sourceName}.${tableName} has freshness, and no loaded_at_field.`;
        loader.warnUnderFlag('FreshnessConfigProblem', message, table.location);
      }
      const quoted = { ...yaml.get('quoting').optional(quoting), ...table.get('quoting').optional(quoting) };
      const columns = table.get('columns').items();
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
        freshness: hasLimit(criteria) ? { criteria, field, query } : undefined,
        properties: {
          source_name: sourceName,
          source_description: descriptionOf(yaml) ?? '',
          source_meta: { ...mapOf(yaml.get('meta').data), ...mapOf(yaml.get('config').get('meta').data) },
          unrendered_schema: yaml.get('schema').data,
          unrendered_config: config.values,
          quoting: { database: null, schema: null, identifier: null, column: null, ...mapOf(toData(quoted)) },
          external: table.get('external').data,
          loaded_at_query: query?.text ?? null,
          loader: yaml.get('loader').data ?? '',
          loaded_at_field: field ?? null,
          freshness: criteria ?? (declared === null ? null : criteriaSchema.parse({})),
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
      if (enabled && entry.fault) throw entry.fault;
      return { node, enabled, location: table.location, tested };
    });
}
