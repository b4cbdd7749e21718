import {
  CreateTableCommand,
  DeleteTableCommand,
  GlueClient,
  paginateGetTables,
  type TableInput,
  UpdateTableCommand,
} from '@aws-sdk/client-glue';
import { type CatalogueItem, catalogueOf } from '../archive/athena/catalogue.js';
import type { Database } from '../database/database.js';
import { sha256 } from '../files/text/hash.js';
import { findScope, type ScopeName } from '../ledger/scopes.js';
import { NO_ARCHIVE } from '../stores/objects/no-archive.js';
import { factsOf, logger, SDK_TIMEOUTS } from './handler.js';

/** Marks a table as ours, and holds the hash of its definition. */
const DEFINITION = 'annals_definition';

/** What is not done by then is left to the next run. */
const TIME_LIMIT_MS = 45_000;

const HIVE = 'org.apache.hadoop.hive';
const FORMATS = {
  parquet: {
    InputFormat: `${HIVE}.ql.io.parquet.MapredParquetInputFormat`,
    OutputFormat: `${HIVE}.ql.io.parquet.MapredParquetOutputFormat`,
    SerdeInfo: { SerializationLibrary: `${HIVE}.ql.io.parquet.serde.ParquetHiveSerDe` },
  },
  // It splits a line at U+0001, which JSON never has unescaped.
  lines: {
    InputFormat: 'org.apache.hadoop.mapred.TextInputFormat',
    OutputFormat: `${HIVE}.ql.io.HiveIgnoreKeyTextOutputFormat`,
    SerdeInfo: { SerializationLibrary: `${HIVE}.serde2.lazy.LazySimpleSerDe` },
  },
};

/**
 * Writes the tables and views whose definition has changed, and drops those of ours that no history has the name of.
 * It never throws, and gives a warning instead: the catalogue can be made again, so every run simply tries.
 */
export async function updateCatalogue(
  database: Database,
  scopeName: ScopeName,
  DatabaseName: string,
): Promise<string[]> {
  const client = new GlueClient(SDK_TIMEOUTS);
  const options = { abortSignal: AbortSignal.timeout(TIME_LIMIT_MS) };
  try {
    const scope = await findScope(database, scopeName);
    if (!scope || scope.archive === NO_ARCHIVE) return [];
    const wanted = await catalogueOf({ database, scope });
    const present = new Map<string | undefined, string | undefined>();
    for await (const { TableList = [] } of paginateGetTables({ client }, { DatabaseName }, options)) {
      for (const { Name, Parameters } of TableList) present.set(Name, Parameters?.[DEFINITION]);
    }

    for (const item of wanted) {
      const TableInput = tableInputOf(item, DatabaseName);
      const stored = present.get(item.name);
      if (!present.has(item.name)) {
        await client.send(new CreateTableCommand({ DatabaseName, TableInput }), options);
      } else if (stored === undefined) {
        logger.warn('catalogue name taken', { name: item.name });
      } else if (stored !== TableInput.Parameters?.[DEFINITION]) {
        // Glue would keep every old version, up to a quota.
        await client.send(new UpdateTableCommand({ DatabaseName, TableInput, SkipArchive: true }), options);
      }
      present.delete(item.name);
    }
    for (const [Name, stored] of present) {
      if (stored !== undefined) await client.send(new DeleteTableCommand({ DatabaseName, Name }), options);
    }
    return [];
  } catch (error) {
    const facts = factsOf(error);
    logger.warn('catalogue not updated', { ...facts });
    return [
      `The catalogue in Glue was not updated (${facts.code}), and the next run tries again. ` +
        `Under Lake Formation, grant the run function ${DatabaseName}, or deploy with glue: false.`,
    ];
  } finally {
    client.destroy();
  }
}

function tableInputOf(item: CatalogueItem, schema: string): TableInput {
  // Athena fails on a table that lacks the list of partition keys, even one that has none.
  const input = { Name: item.name, PartitionKeys: [], ...definitionOf(item, schema) };
  return { ...input, Parameters: { ...input.Parameters, [DEFINITION]: sha256(JSON.stringify(input)) } };
}

function definitionOf(item: CatalogueItem, schema: string): Omit<TableInput, 'Name'> {
  const Columns = item.columns.map(({ name, type }) => ({ Name: name, Type: hiveType(type) }));
  if (item.kind !== 'view') {
    return {
      TableType: 'EXTERNAL_TABLE',
      Parameters: { EXTERNAL: 'TRUE' },
      StorageDescriptor: { Columns, Location: item.location, ...FORMATS[item.kind] },
    };
  }
  // The form in which Athena's own `create view` leaves a view in Glue.
  const view = { originalSql: item.sql, catalog: 'awsdatacatalog', schema, columns: item.columns };
  return {
    TableType: 'VIRTUAL_VIEW',
    Parameters: { presto_view: 'true', comment: 'Presto View' },
    ViewOriginalText: `/* Presto View: ${Buffer.from(JSON.stringify(view)).toString('base64')} */`,
    ViewExpandedText: '/* Presto View */',
    StorageDescriptor: { Columns, SerdeInfo: {} },
  };
}

function hiveType(trinoType: string): string {
  return trinoType === 'varchar' ? 'string' : trinoType === 'integer' ? 'int' : trinoType;
}
