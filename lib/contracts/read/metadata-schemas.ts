import { z } from 'zod';
import { text, texts, wholeNumber } from './schema-parts.js';

/** The parts of ODCS 3.1 that describe, and that annals only keeps. */

const present = z.unknown().refine((value) => value !== undefined, 'is missing');
const id = z
  .string()
  .regex(/^[\w-]+$/, 'may hold only letters, digits, "_" and "-"')
  .optional();

const scalar = z.union([z.string(), z.number(), z.boolean(), z.null()]);
const date = z.iso.date('must be a date, such as 2026-01-31').optional();

export const moment = z.string().refine((value) => {
  const [, day, time] = /^(.{10})[t\s](.*)$/i.exec(value) ?? [];
  const isTime = /^([01]\d|2[0-3]):[0-5]\d:([0-5]\d|60)(\.\d+)?(z|[-+]([01]\d|2[0-3])(:?[0-5]\d)?)$/i.test(time ?? '');
  return isTime && date.safeParse(day).success;
}, 'must be a time with its zone, such as 2026-01-31T09:00:00Z');

export const customProperties = z
  .array(z.strictObject({ id, property: z.string(), value: present, description: text }))
  .optional();

export const authoritativeDefinitions = z
  .array(z.strictObject({ id, url: z.string(), type: z.string(), description: text }))
  .optional();

export const annotations = { id, description: text, tags: texts, customProperties, authoritativeDefinitions };

export const roles = z
  .array(
    z.strictObject({
      id,
      role: z.string(),
      description: text,
      access: text,
      firstLevelApprovers: text,
      secondLevelApprovers: text,
      customProperties,
    }),
  )
  .optional();

const members = z.array(
  z.strictObject({
    ...annotations,
    username: z.string(),
    name: text,
    role: text,
    dateIn: date,
    dateOut: date,
    replacedByUsername: text,
  }),
);

export const team = z.union([z.strictObject({ ...annotations, name: text, members: members.optional() }), members]);

export const support = z.array(
  z.strictObject({
    id,
    channel: z.string(),
    url: text,
    description: text,
    tool: text,
    scope: text,
    invitationUrl: text,
    customProperties,
  }),
);

export const price = z.strictObject({ id, priceAmount: z.number().optional(), priceCurrency: text, priceUnit: text });

export const serviceLevel = z.strictObject({
  id,
  property: z.string(),
  value: scalar,
  valueExt: scalar.optional(),
  unit: text,
  element: text,
  driver: text,
  description: text,
  scheduler: text,
  schedule: text,
});

/** The keys of each type of server. `?` marks those that may be left out. */
const SERVER_KEYS = new Map(
  Object.entries({
    api: 'location',
    athena: 'stagingDir schema catalog? regionName?',
    azure: 'location format delimiter?',
    bigquery: 'project dataset',
    'clickhouse mysql synapse': 'host port database',
    'cloudsql postgres postgresql vertica': 'host port database schema',
    custom:
      'account? catalog? database? dataset? delimiter? endpointUrl? format? host? location? path? port? project? ' +
      'region? regionName? schema? serviceName? stagingDir? stream? warehouse?',
    databricks: 'catalog schema host?',
    db2: 'host port database schema?',
    denodo: 'host port database?',
    dremio: 'host port schema?',
    duckdb: 'database schema?',
    glue: 'account database location? format?',
    'hive impala informix zen': 'host database port?',
    kafka: 'host format?',
    kinesis: 'region? format?',
    local: 'path format',
    oracle: 'host port serviceName',
    presto: 'host catalog? schema?',
    pubsub: 'project',
    redshift: 'database schema host? region? account?',
    s3: 'location endpointUrl? format? delimiter?',
    sftp: 'location format? delimiter?',
    snowflake: 'account database schema host? port? warehouse?',
    sqlserver: 'host database schema port?',
    trino: 'host port catalog schema',
  }).flatMap(([types, keys]) => types.split(' ').map((type): [string, string[]] => [type, keys.split(' ')])),
);

const uri = z
  .string()
  .regex(
    /^[a-z][a-z\d+.-]*:([\w.~:/?#[\]@!$&'()*+,;=-]|%[\da-f]{2})+$/i,
    'must be a URI. Write other characters as %XX',
  );

export function serverSchema(type: unknown): z.ZodType {
  const common = {
    id,
    server: z.string(),
    type: z.enum([...SERVER_KEYS.keys()]),
    description: text,
    environment: text,
  };
  const keys = SERVER_KEYS.get(typeof type === 'string' ? type : '');
  if (!keys) return z.looseObject(common);
  const own = keys.map((key) => {
    const name = key.replace('?', '');
    const isUri = name === 'location' || name === 'endpointUrl' || (name === 'stagingDir' && type === 'athena');
    const address = type === 'sftp' ? uri.startsWith('sftp://', 'must start with sftp://') : uri;
    const schema = name === 'port' ? wholeNumber : isUri ? address : z.string();
    return [name, name === key ? schema : schema.optional()];
  });
  return z.strictObject({ ...common, roles, customProperties, ...Object.fromEntries(own) });
}
