import { z } from 'zod';
import { isTimeZone } from '../../database/database-zone.js';
import { FILE_SETTINGS } from '../../files/table/settings.js';
import { ARCHIVE_PLACES, isArchivePlace } from '../../stores/objects/archive-place.js';
import { s3ObjectAt } from '../../stores/objects/s3-object.js';
import { transferOptions } from '../transfer.js';
import { APPROVER_SETTINGS, checkApprovers } from './approver-settings.js';
import type { ProjectFiles } from './files.js';
import { consoleUrl, notify } from './notify-settings.js';
import { figures, materiality, reportGrants } from './report-settings.js';
import { seconds, word, words } from './schemas.js';
import { connection, transfer } from './transfer-settings.js';
import { YamlValue } from './yaml-value.js';

export const ANNALS_FILE_NAMES = ['annals.yml', 'annals.yaml'];

const timezone = z.string().refine(isTimeZone, 'must be an IANA time zone, such as UTC or Europe/Paris');

const job = z.strictObject({
  schedule: word.optional(),
  command: z
    .enum(['build', 'run', 'snapshot', 'seed', 'test', 'transfer', 'source freshness', 'verify', 'record'])
    .default('build'),
  manifest: z.string().refine(s3ObjectAt, 'must be s3://bucket/key').optional(),
  ...transferOptions.shape,
  select: words.default([]),
  exclude: words.default([]),
  timezone: timezone.optional(),
  threads: z.int().positive('must be 1 or more').optional(),
  timeout: seconds.optional(),
  enabled: z.boolean().default(true),
});

const report = z.strictObject({
  model: word,
  period: words.default([]),
  key: words.default([]),
  ignore: words.default([]),
  keep: z.enum(['changes', 'every_run', 'day']).default('changes'),
  track: z.boolean().default(false),
  figures: figures.optional(),
  materiality: materiality.optional(),
  grants: reportGrants.optional(),
  approvals: z
    .string()
    .regex(/^[^/\\.]+$/, "must be the CSV's name without its folder or .csv")
    .optional(),
  ...FILE_SETTINGS,
  verified_approvals_only: z.boolean().default(false),
  ...APPROVER_SETTINGS,
});

function named<Item extends z.ZodType>(item: Item): z.ZodType<Record<string, z.output<Item>>> {
  const key = z.string().regex(/^[A-Za-z0-9][\w-]{0,62}$/, 'needs a name of up to 63 letters, digits, "_" and "-"');
  return z.preprocess((given) => given ?? {}, z.record(key, item));
}

const envVars = z
  .strictObject({ secret: words.default([]), plain: words.default([]) })
  .refine(({ secret, plain }) => !secret.some((name) => plain.includes(name)), 'lists a name as both secret and plain');

const annalsFile = z.strictObject({
  schema: word.optional(),
  timezone: timezone.optional(),
  disposable: words.optional(),
  database_aliases: words.optional(),
  env_vars: envVars.optional(),
  archive: z.string().refine(isArchivePlace, `must be ${ARCHIVE_PLACES}`).optional(),
  jobs: named(job).default({}),
  reports: named(report.superRefine(checkApprovers, { when: ({ issues }) => issues.length === 0 })).default({}),
  connections: named(connection).default({}),
  transfers: named(transfer).default({}),
  notify: notify.default([]),
  console_url: consoleUrl.optional(),
});

type AnnalsSettings = z.output<typeof annalsFile>;

export interface AnnalsFile {
  readonly settings: AnnalsSettings;
  /** For the lines of what is checked later. */
  readonly yaml: YamlValue;
}

/** The JSON Schema of annals.yml, for editors. */
export function annalsFileSchema(): unknown {
  return z.toJSONSchema(annalsFile, { io: 'input', target: 'draft-7' });
}

export function readAnnalsFile(files: ProjectFiles): AnnalsFile {
  const file = ANNALS_FILE_NAMES.find((candidate) => files.isFile(candidate));
  const yaml = YamlValue.parse(file ? files.text(file) : '', file ?? 'annals.yml');
  // A zod record silently drops this key.
  for (const section of ['jobs', 'reports', 'connections', 'transfers']) {
    yaml.get(section).get('__proto__').optional(z.never('cannot be a name'));
  }
  return { settings: yaml.optional(annalsFile) ?? annalsFile.parse({}), yaml };
}
