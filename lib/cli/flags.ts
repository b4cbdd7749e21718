import { Option } from 'commander';
import { z } from 'zod';
import { UsageError } from '../errors.js';
import { tagsWithTimes } from '../files/yaml/scalars.js';
import { parseYaml } from '../files/yaml/yaml.js';
import { toData } from '../project/data.js';
import { parseEventTime, type Span } from '../project/event-time.js';
import type { SelectionRequest } from '../project/selection/selection.js';
import { INDIRECT_SELECTIONS } from '../project/selection/selector.js';

export const commonOptions = z.object({
  project: z.string().optional(),
  projectDir: z.string().optional(),
  profilesDir: z.string().optional(),
  profile: z.string().optional(),
  target: z.string().optional(),
  vars: z.string().optional(),
  db: z.string().optional(),
  archive: z.string().optional(),
  stack: z.string().optional(),
  at: z.string().optional(),
  json: z.boolean().default(false),
  targetPath: z.string().optional(),
  writeJson: z.boolean().optional(),
  warnError: z.boolean().optional(),
  warnErrorOptions: z.string().optional(),
  models: z.array(z.string()).optional(),
});

export type CommonOptions = z.infer<typeof commonOptions>;

export function commonFlags(): Option[] {
  return [
    new Option(
      '--project <dir>',
      "the project's folder; also --project-dir (default: DBT_PROJECT_DIR, else the nearest dbt_project.yml from here up)",
    ),
    new Option('--project-dir <dir>').hideHelp(),
    new Option(
      '--db <url>',
      'a PostgreSQL URL, or embedded (default: ANNALS_DB, else the profile, else the embedded database if the project has used no server)',
    ),
    new Option(
      '--archive <place>',
      'a folder, s3://bucket/prefix or none (default: as in annals.yml, or .annals/archive)',
    ),
    new Option(
      '--stack <name>',
      'work on a deployment, with its project, database and archive; write STACK/ID if the stack has several',
    ).conflicts(['db', 'archive', 'profilesDir', 'profile', 'target', 'vars']),
    new Option(
      '--profiles-dir <dir>',
      "where profiles.yml is (default: DBT_PROFILES_DIR, else the project's folder, else ~/.dbt)",
    ),
    new Option('--profile <name>', "a profile other than the project's"),
    new Option('-t, --target <name>', "a target other than the profile's default"),
    new Option('--vars <yaml>', 'variables for the templates, such as "{region: eu}"'),
    new Option(
      '--at <time>',
      "set the clock, in ISO 8601 and not in the future; a time without a zone is in the project's",
    ),
    new Option('--warn-error', "treat dbt's warnings as errors"),
    new Option('--warn-error-options <yaml>', 'the same for some, such as "{error: [LogTestResult]}"'),
    new Option(
      '--target-path <dir>',
      "the folder of run_results.json and dbt's manifest, relative to the project (default: target)",
    ),
    new Option('--write-json').hideHelp(),
    new Option('--no-write-json', 'write no run_results.json'),
    new Option('--json', 'print one JSON document on stdout, and all else on stderr'),
  ];
}

export const selectionOptions = z.object({
  select: z.array(z.string()).default([]),
  exclude: z.array(z.string()).default([]),
  models: z.array(z.string()).default([]),
  selector: z.string().optional(),
  indirectSelection: z.string().toLowerCase().pipe(z.enum(INDIRECT_SELECTIONS)).optional(),
  resourceType: z.array(z.string()).optional(),
  excludeResourceType: z.array(z.string()).optional(),
});

export function selectionOf(given: z.infer<typeof selectionOptions>): SelectionRequest {
  const { select, models, selector, exclude, indirectSelection } = given;
  return {
    select: selector === undefined ? [...select, ...models] : [`selector:${selector}`],
    exclude,
    indirectSelection,
    resourceTypes: given.resourceType,
    excludeResourceTypes: given.excludeResourceType,
  };
}

export function resourceTypeFlags(): Option[] {
  return [
    new Option('--resource-type <kinds...>', 'only these kinds, such as snapshot'),
    new Option('--exclude-resource-type <kinds...>', 'all but these kinds, such as unit_test'),
  ];
}

export function selectionFlags(): Option[] {
  return [
    new Option(
      '-s, --select <nodes...>',
      'the nodes to include, as in dbt: orders+ tag:daily; also --models (default: all)',
    ),
    new Option('--exclude <nodes...>', 'the nodes to leave out'),
    new Option('-m, --models <nodes...>').hideHelp(),
    new Option('--selector <name>', 'a selection of selectors.yml').conflicts(['select', 'models']),
    new Option(
      '--indirect-selection <mode>',
      `which tests follow their nodes: ${INDIRECT_SELECTIONS.join(', ')} (default: eager)`,
    ),
  ];
}

/** Of `compile` and `show`. */
export const queryOptions = selectionOptions.extend({
  inline: z.string().optional(),
  output: z
    .string()
    .toLowerCase()
    .pipe(z.enum(['text', 'json']))
    .default('text'),
  fullRefresh: z.boolean().default(false),
});

export function queryFlags(): Option[] {
  return [
    ...selectionFlags(),
    new Option('--inline <sql>', 'a query with Jinja, in place of a selection').conflicts([
      'select',
      'models',
      'selector',
    ]),
    new Option('--output <format>', "text, or json in dbt's format (default: text)"),
    new Option('-f, --full-refresh', 'render incremental models as for their first run'),
    threadsFlag().hideHelp(),
  ];
}

export function threadsFlag(): Option {
  return new Option(
    '--threads <n>',
    "how many nodes run at once (default: the profile's, else 4; always 1 on the embedded database)",
  );
}

export function dryRunFlag(): Option {
  return new Option('--dry-run', 'do it in a transaction that is rolled back, and print the SQL and then the counts');
}

export function runKeyFlag(): Option {
  return new Option(
    '--run-key <key>',
    'run only once: the same key finishes an interrupted run, or prints its result (at most 200 characters)',
  );
}

export function emptyFlags(): Option[] {
  return [
    new Option(
      '--empty',
      'read no rows through ref and source; this empties the models that it builds, and leaves history as it is',
    ),
    new Option('--no-empty').hideHelp(),
  ];
}

export function eventTimeFlags(): Option[] {
  return [
    new Option('--event-time-start <time>', 'build the batches of microbatch models from this date or time on, in UTC'),
    new Option('--event-time-end <time>', 'and up to, but not including, this one; give both or neither'),
  ];
}

export function eventTimeOf(given: { eventTimeStart?: string; eventTimeEnd?: string }): Span | undefined {
  if ((given.eventTimeStart ?? given.eventTimeEnd) === undefined) return undefined;
  const timeOf = (flag: string, text: string | undefined): string => {
    if (text === undefined) throw new UsageError('bad_usage', `The event time needs both its ends. Give ${flag} too.`);
    // A zone would be ignored.
    const time = /:\d\d[+-]/.test(text) ? undefined : parseEventTime(text);
    if (time) return time;
    throw new UsageError(
      'bad_time',
      `${flag} must be a date or time in UTC, such as 2026-01-31 or 2026-01-31T18:00:00, not "${text}".`,
    );
  };
  const start = timeOf('--event-time-start', given.eventTimeStart);
  const end = timeOf('--event-time-end', given.eventTimeEnd);
  if (start < end) return [start, end];
  throw new UsageError('bad_usage', '--event-time-start must be before --event-time-end.');
}

export const positiveInteger = z
  .string()
  .regex(/^[1-9]\d{0,8}$/, 'must be a whole number from 1')
  .transform(Number);

export function parseOptions<T>(schema: z.ZodType<T>, given: unknown): T {
  const parsed = schema.safeParse(given);
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.map(({ path, message }) => {
    const flag = String(path[0]).replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
    return `--${flag}: ${message}`;
  });
  throw new UsageError('bad_usage', problems.join('\n'));
}

export function parseMapping(text: string, flag: string): Record<string, unknown> {
  const mapping = z
    .record(z.string(), z.unknown())
    .safeParse(toData(parseYaml(text, flag, tagsWithTimes).exactValue) ?? {});
  if (mapping.success) return mapping.data;
  throw new UsageError(
    'bad_usage',
    `${flag} must be a YAML mapping, such as "{region: eu}". Mind the space after the colon.`,
  );
}
