import { z } from 'zod';
import { FILE_SETTINGS } from '../../files/table/settings.js';
import { maxDeleted, word, words } from './schemas.js';

const VARIABLE = 'must be the name of an environment variable, which holds the URL';

export const connection = z
  .strictObject(
    {
      type: z.enum(['postgres', 'dynamodb']).default('postgres'),
      url_env: z
        .string(VARIABLE)
        .regex(/^[A-Za-z_]\w*$/, VARIABLE)
        .optional(),
      url: z.never('would put a password into the project. Name an environment variable in url_env').optional(),
      region: z
        .string()
        .regex(/^[a-z]{2,4}(-[a-z]+)+-\d$/, 'must be an AWS region, such as eu-west-1')
        .optional(),
    },
    { error: ({ code }) => (code === 'invalid_type' ? 'must be a mapping, such as {url_env: HOT_DB_URL}' : undefined) },
  )
  .refine(
    ({ type, url_env, region }) => (type === 'postgres' ? url_env && !region : !url_env),
    'needs either url_env, or "type: dynamodb" with an optional region',
  );

const table = z.strictObject({ connection: word.optional(), table: word });
const file = z.strictObject({
  file: word,
  ...FILE_SETTINGS,
  column_types: z
    .record(z.string(), word)
    .default({})
    .describe("Any other column has the contract's type, or else the target's, or else text."),
});

export const transfer = z.strictObject({
  contract: word
    .optional()
    .describe("A contract's id. Default: the name of an outward transfer, and none for an inward one."),
  object: word
    .optional()
    .describe("The contract's object. Default: its only one, or the one named like a table of the transfer."),
  from: z
    .union([word, table, file])
    .describe(
      'A node, source.table, schema.table, {connection, table}, or the path or s3:// address of a file. Unquoted names ' +
        "fold to lower case, and a connection's schema defaults to public. A local file is deployed with the project.",
    ),
  to: z.union([word, table]).describe("{connection, table}, or schema.table in the project's database."),
  allow: z
    .strictObject({ from: words.default([]), to: words.default([]) })
    .default({ from: [], to: [] })
    .describe(
      'Other tables or files on the same connection, which a command, job or payload may name exactly as listed.',
    ),
  key: words
    .default([])
    .describe(
      "The columns that identify a row. Default: the contract's primary key, or else the target's. Without any, rows are " +
        'matched by all their values, which needs delete_stale.',
    ),
  delete_stale: z
    .boolean()
    .optional()
    .describe('Whether to delete rows that the source lacks. Default: false outward, true inward.'),
  max_deleted: maxDeleted
    .optional()
    .describe(
      'How many rows one run may delete, as a number or a share such as 20%. Default: not over 100 that are over half of ' +
        'the target, and none for an empty source. Rows that your own delete only updates do not count.',
    ),
  collect: word
    .optional()
    .describe(
      "One read-only query on {from}, or a .sql file, without Jinja. The contract applies to the query's result.",
    ),
  upsert: word
    .optional()
    .describe(
      "SQL, or a .sql file, that writes {rows} to {to} in the target's transaction. {rows} has the target's types.",
    ),
  delete: word
    .optional()
    .describe('SQL, or a .sql file, that removes stale rows from {to}. It runs once, after the upsert.'),
  tags: words.default([]).describe('Tags for selection.'),
  targets: words
    .pipe(z.array(z.string()).min(1, 'must name at least one target'))
    .optional()
    .describe('The dbt targets under which it runs. Under another, build skips it and annals transfer fails.'),
});

export type TransferSettings = z.output<typeof transfer>;
