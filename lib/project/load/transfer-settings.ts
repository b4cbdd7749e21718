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
  column_types: z.record(z.string(), word).default({}),
});

export const transfer = z.strictObject({
  contract: word.optional(),
  object: word.optional(),
  from: z.union([word, table, file]),
  to: z.union([word, table]),
  allow: z.strictObject({ from: words.default([]), to: words.default([]) }).default({ from: [], to: [] }),
  key: words.default([]),
  delete_stale: z.boolean().optional(),
  max_deleted: maxDeleted.optional(),
  collect: word.optional(),
  upsert: word.optional(),
  delete: word.optional(),
  tags: words.default([]),
  targets: words.pipe(z.array(z.string()).min(1, 'must name at least one target')).optional(),
});

export type TransferSettings = z.output<typeof transfer>;
