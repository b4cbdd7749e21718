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
  schedule: word
    .optional()
    .describe(
      'An EventBridge Scheduler expression: cron(…), rate(…) or at(…). Without one, the job runs only when invoked.',
    ),
  command: z
    .enum(['build', 'run', 'snapshot', 'seed', 'test', 'transfer', 'source freshness', 'verify', 'record'])
    .default('build')
    .describe('The command that the job runs.'),
  manifest: z
    .string()
    .refine(s3ObjectAt, 'must be s3://bucket/key')
    .optional()
    .describe("For record: where dbt's manifest.json is, as s3://bucket/key."),
  ...transferOptions.shape,
  select: words
    .default([])
    .describe(
      'As --select. A part that matches nothing is an error, unless it is the name, folder or tag of a disabled node.',
    ),
  exclude: words.default([]).describe('As --exclude.'),
  timezone: timezone
    .optional()
    .describe("The schedule's zone. Default: the project's timezone, or else UTC, and never the database's."),
  threads: z
    .int()
    .positive('must be 1 or more')
    .optional()
    .describe("How many nodes run at once. Default: the target's."),
  timeout: seconds
    .optional()
    .describe('When the run is cancelled, in seconds or as 90s, 30m or 2h. Default: 24 hours.'),
  enabled: z.boolean().default(true).describe('false turns off the schedule and its alarm.'),
});

const report = z.strictObject({
  model: word.describe('The view, table or incremental model whose rows are kept.'),
  period: words
    .default([])
    .describe(
      'The columns that divide the rows into periods, each with its own versions. Default: all rows are one period.',
    ),
  key: words.default([]).describe('The columns that identify a row within a period.'),
  ignore: words.default([]).describe('The columns whose change makes no version.'),
  keep: z.enum(['changes', 'every_run', 'day']).default('changes').describe('When a version is kept.'),
  track: z.boolean().default(false).describe("Keep the history of the report's inputs, for explain and replay."),
  figures: figures.optional().describe('The columns whose totals stand for a period.'),
  materiality: materiality
    .optional()
    .describe(
      'The amount or share from which a restatement needs attention, also for single columns. Default: every one does.',
    ),
  grants: reportGrants.optional().describe("select, with the roles that may read the report's views."),
  approvals: z
    .string()
    .regex(/^[^/\\.]+$/, "must be the CSV's name without its folder or .csv")
    .optional()
    .describe(
      'The name of an approvals CSV among the seeds, without .csv. The file may be missing. It is not loaded as a seed, and ref gives a view of the approvals.',
    ),
  ...FILE_SETTINGS,
  verified_approvals_only: z.boolean().default(false).describe('Refuse decisions of people who did not sign in.'),
  ...APPROVER_SETTINGS,
});

function named<Item extends z.ZodType>(item: Item): z.ZodType<Record<string, z.output<Item>>> {
  const key = z.string().regex(/^[A-Za-z0-9][\w-]{0,62}$/, 'needs a name of up to 63 letters, digits, "_" and "-"');
  return z.preprocess((given) => given ?? {}, z.record(key, item));
}

const envVars = z
  .strictObject({
    secret: words.default([]).describe('Their values are never stored, printed or deployed.'),
    plain: words.default([]).describe("Their values may be stored with the SQL, and be part of a deployment's code."),
  })
  .refine(({ secret, plain }) => !secret.some((name) => plain.includes(name)), 'lists a name as both secret and plain');

const annalsFile = z.strictObject({
  schema: word
    .optional()
    .describe("The target schema. Default: the profile's, or else analytics. The name annals is reserved."),
  timezone: timezone
    .optional()
    .describe(
      "The IANA zone in which SQL runs. Default: the database's at the first run, which is then kept, even after a restore.",
    ),
  disposable: words.optional().describe('The targets whose history may be dropped, and is not archived.'),
  database_aliases: words
    .optional()
    .describe('Other names by which the project calls the connected database, as it may on a clone.'),
  env_vars: envVars
    .optional()
    .describe('Which variables and command-line vars are secrets, whatever their names suggest.'),
  archive: z
    .string()
    .refine(isArchivePlace, `must be ${ARCHIVE_PLACES}`)
    .optional()
    .describe('Where history is archived: a folder, s3://bucket/prefix or none. Default: .annals/archive.'),
  jobs: named(job).default({}).describe('What a deployment runs, and when.'),
  reports: named(report.superRefine(checkApprovers, { when: ({ issues }) => issues.length === 0 }))
    .default({})
    .describe('The models whose versions are kept.'),
  connections: named(connection).default({}).describe('The other databases that transfers read or write.'),
  transfers: named(transfer).default({}).describe('Tables to move in or out.'),
  notify: notify.default([]).describe('The email addresses and webhooks that are told of events.'),
  console_url: consoleUrl.optional().describe("The console's address, to which notifications link."),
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
