/** Every reason why a report cannot be replayed exactly, with its advice. */
import { trackedName } from '../../history/tracked.js';
import { withMacros } from '../../project/hook-writes.js';
import type { Manifest, ReportNode } from '../../project/manifest.js';
import { hasOwnPast, isReplayed } from '../../project/tracked-inputs.js';

/** Why a report cannot be replayed exactly. */
export interface Obstacle {
  readonly code:
    | 'live_input'
    | 'incremental_model'
    | 'unsteady_function'
    | 'missing_history'
    | 'missing_secret'
    | 'not_reproduced';
  /** The source, model, seed or snapshot. */
  readonly input: string;
  readonly message: string;
  /** What makes later versions replayable. */
  readonly fix: string | null;
}

const COMMENTS_AND_STRINGS = /\{#[\s\S]*?#\}|--[^\n]*|\/\*[\s\S]*?\*\/|'(?:[^']|'')*'|"(?:[^"]|"")*"/g;
const CLOCK_WORDS = 'current_date|current_time|current_timestamp|localtime|localtimestamp';
const CLOCK_CALLS = 'now|clock_timestamp|statement_timestamp|transaction_timestamp|timeofday';
const RANDOM_CALLS = 'random|random_normal|gen_random_uuid|uuid_generate_v[14]|uuidv[47]|nextval';
/** Python's `datetime.now()` is rendered into the SQL, which is kept. `age` of one time measures from today. */
const VOLATILE_CALL = new RegExp(
  `\\b(?:${CLOCK_WORDS})\\b|(?<!datetime\\.)\\b(?:${CLOCK_CALLS}|${RANDOM_CALLS})\\s*\\(|\\bage\\s*\\((?=[^,()]*\\))`,
  'i',
);
const RELATIVE_TIME = /^'(?:now|today|yesterday|tomorrow)'$/i;

const TRACK = 'For later versions, add this line to the report in annals.yml:\n\n  track: true';

/** What keeps the versions of a report, as the project has it today, from being replayed exactly. */
export function replayObstacles(manifest: Manifest, report: ReportNode): Obstacle[] {
  const reached = new Set([report.model]);
  const obstacles: Obstacle[] = [];
  for (const id of reached) {
    const node = manifest.nodes[id];
    if (!node || hasOwnPast(manifest, node)) continue;
    if (node.kind === 'model' && (report.track ? isReplayed(node) : node.materialized !== 'incremental')) {
      obstacles.push(...volatileFunction(node.name, withMacros(manifest, node.template.text)));
      for (const parent of node.dependsOn) reached.add(parent);
    } else if (!report.track) {
      obstacles.push(node.kind === 'model' ? incrementalModel(node.name) : liveInput(id, node.kind, node.name));
    }
  }
  return obstacles;
}

/** `untracked` is why a tracked report's run kept no history of it. */
export function liveInput(node: string, kind: string, name: string, untracked?: string): Obstacle {
  const input = kind === 'source' ? trackedName(node) : name;
  if (untracked !== undefined) return { code: 'live_input', input, message: untracked, fix: null };
  if (kind === 'source') {
    return {
      code: 'live_input',
      input,
      message: `It reads the live source ${input}, which keeps no past.`,
      fix: TRACK,
    };
  }
  const message = `It reads the ${kind === 'report_view' ? 'view' : kind} ${name}, whose earlier contents annals does not know.`;
  const fix =
    kind === 'approvals' || kind === 'report_view'
      ? TRACK
      : `Build ${name} before the report's model, with annals or in a run of dbt that annals records.`;
  return { code: 'live_input', input, message, fix };
}

export function incrementalModel(name: string, untracked?: string): Obstacle {
  const message = untracked ?? `It reads the incremental model ${name}, whose rows depend on when it was run.`;
  return { code: 'incremental_model', input: name, message, fix: untracked === undefined ? TRACK : null };
}

/** For a report that has the line by now. */
export function withoutTrackingAdvice(obstacle: Obstacle): Obstacle {
  if (obstacle.fix !== TRACK) return obstacle;
  return { ...obstacle, fix: 'The report has track: true, which holds from the next build of its models.' };
}

/** `code` is SQL, or a template of it. */
export function volatileFunction(model: string, code: string): Obstacle[] {
  const codeOnly = code.replace(COMMENTS_AND_STRINGS, (found: string, offset: number) => {
    if (!RELATIVE_TIME.test(found)) return ' ';
    const around = code.slice(Math.max(0, offset - 20), offset + found.length + 20);
    return /\b(date|timestamp|timestamptz)\s*'|'\s*(::|as\b)\s*(date|time)/i.test(around) ? 'now()' : ' ';
  });
  const call = VOLATILE_CALL.exec(codeOnly)?.[0]
    .toLowerCase()
    .replace(/\s*\($/, '()');
  if (!call) return [];
  const isRandom = new RegExp(RANDOM_CALLS).test(call);
  return [
    {
      code: 'unsteady_function',
      input: model,
      message: `The model ${model} calls ${call}, which gives another value each time.`,
      fix: isRandom
        ? 'Derive the value from the row, such as with md5 of its key.'
        : `Write '{{ run_started_at }}'::timestamptz in its place: that is kept with each version.`,
    },
  ];
}

/** A table that a model reads without `ref` or `source`, or a function that may. */
export function undeclaredRead(model: string, { kind, name }: { kind: string; name: string }): Obstacle {
  return kind === 'relation'
    ? {
        code: 'live_input',
        input: name,
        message: `The model ${model} reads ${name} by name, as it is today.`,
        fix: `For later versions, read it through source() or ref(), in a report with track: true.`,
      }
    : {
        code: 'unsteady_function',
        input: model,
        message: `The model ${model} calls ${name}(), which may read tables as they are today.`,
        fix: 'If it only computes, declare it immutable. Otherwise move its query into a model.',
      };
}

export function missingHistory(input: string, message: string): Obstacle {
  return { code: 'missing_history', input, message, fix: null };
}

export function missingSecret(model: string, variable: string): Obstacle {
  return {
    code: 'missing_secret',
    input: model,
    message: `The model ${model} reads the secret ${variable}, of which annals keeps only the name.`,
    fix: `Set ${variable} to the value that it had then.`,
  };
}

export function notReproduced(report: string, version: number): Obstacle {
  return {
    code: 'not_reproduced',
    input: report,
    message:
      `The logic of version ${version} does not give its own digest on its own data. A hook or a person may have ` +
      'changed a table on the way, an input may have changed between dbt and annals record, the SQL may depend on row ' +
      'order, a secret may have another value now, or history was undone or erased.',
    fix: null,
  };
}

/** A fix that several share is given once, after them all. */
export function describeObstacles(obstacles: readonly Obstacle[]): string {
  const messagesOf = (fix: string | null): string[] => obstacles.flatMap((one) => (one.fix === fix ? one.message : []));
  const fixes = [...new Set(obstacles.map(({ fix }) => fix))];
  return fixes.map((fix) => [...messagesOf(fix), ...(fix ? [fix] : [])].join('\n')).join('\n\n');
}
