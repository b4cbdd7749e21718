/**
 * What dbt left of one invocation: `manifest.json`, and `run_results.json` if that is of the same one. `belonging.ts`
 * checks that it is this project's, `logic.ts` takes each model's SQL from it, and `as-project.ts` makes of it a project
 * that a run can walk. No template is rendered.
 */
import { z } from 'zod';
import { decodeText } from '../../files/text/decode.js';
import { sha256 } from '../../files/text/hash.js';
import { findProblems } from '../../files/validate.js';
import { type DataMap, isDataMap } from '../data.js';
import { type DbtNode, flag, invalid, nodeOf, nodeSchema, text, texts } from './node.js';

export interface DbtBuild {
  /** The manifest's path or URL, as the user gave it. */
  readonly file: string;
  readonly digest: string;
  readonly project: string | undefined;
  readonly invocation: string | undefined;
  readonly generatedAt: string | undefined;
  /** Models, seeds, snapshots, sources and tests, by `unique_id`. */
  readonly nodes: ReadonlyMap<string, DbtNode>;
  readonly macros: ReadonlyMap<string, DbtMacro>;
  /** How each node ended. Absent unless the results are those of a `dbt build` or `dbt run` that wrote this manifest. */
  readonly statuses: ReadonlyMap<string, string> | undefined;
  /** How many rows the last statement of each node wrote, where those results say so. */
  readonly rowCounts: ReadonlyMap<string, number>;
  /** The flag under which dbt read only some of the rows, if any. */
  readonly sampledBy: '--empty' | '--sample' | undefined;
  /** Its `--vars`. Absent unless the results of the same invocation tell them. */
  readonly vars: DataMap | undefined;
  /** Its incremental models were compiled to be rebuilt. */
  readonly isFullRefresh: boolean;
}

interface DbtMacro {
  readonly text: string;
  readonly path: string | undefined;
  /** The ids of the macros that it calls. */
  readonly calls: readonly string[];
}

export interface ArtifactFile {
  readonly file: string;
  readonly bytes: Uint8Array;
}

/** dbt 1.8 to 1.11 write the last of each. The earlier ones spell what is read here alike. */
const SCHEMA_VERSIONS = { manifest: [7, 12], 'run-results': [4, 6] } as const;
const BUILDING_COMMANDS = ['build', 'run', 'retry'];
const KINDS_READ = /^(model|seed|snapshot|source|test|unit_test)\./;

const metadataSchema = z
  .object({ dbt_schema_version: text, invocation_id: text, generated_at: text, project_name: text })
  .prefault({});

const byId = z.record(z.string(), z.unknown());

const manifestSchema = z.object({
  metadata: metadataSchema,
  nodes: byId,
  sources: byId.default({}),
  unit_tests: byId.default({}),
  macros: z
    .record(
      z.string(),
      z.object({ macro_sql: text, original_file_path: text, depends_on: z.object({ macros: texts }).prefault({}) }),
    )
    .default({}),
});

const resultsSchema = z.object({
  metadata: metadataSchema,
  args: z
    .object({
      which: text,
      empty: flag,
      full_refresh: flag,
      sample: z.unknown().optional(),
      vars: z.unknown().optional(),
    })
    .prefault({}),
  results: z.array(
    z.object({
      unique_id: z.string(),
      status: z.string(),
      adapter_response: z.object({ rows_affected: z.number().nullish() }).nullish(),
    }),
  ),
});

export function parseDbtBuild(manifestFile: ArtifactFile, resultsFile: ArtifactFile | undefined): DbtBuild {
  const { file } = manifestFile;
  const { metadata, macros, ...sections } = parseArtifact(manifestFile, 'manifest', manifestSchema);
  const given = resultsFile && parseArtifact(resultsFile, 'run-results', resultsSchema);
  // dbt overwrites the manifest at every command, and the results only at some.
  const invocations = new Set([metadata.invocation_id, given?.metadata.invocation_id].filter(Boolean));
  const results = invocations.size <= 1 ? given : undefined;
  const built = BUILDING_COMMANDS.includes(results?.args.which ?? 'build') ? results : undefined;
  const nodes = (['nodes', 'sources', 'unit_tests'] as const).flatMap((section) =>
    Object.entries(sections[section])
      .filter(([id]) => KINDS_READ.test(id))
      .map(([id, node]) => nodeOf(id, checked(nodeSchema, node, file, [section, id]), file)),
  );
  return {
    file,
    digest: sha256(manifestFile.bytes),
    project: metadata.project_name,
    invocation: metadata.invocation_id,
    generatedAt: metadata.generated_at,
    nodes: new Map(nodes.map((node) => [node.id, node])),
    macros: new Map(
      Object.entries(macros).map(([id, macro]) => [
        id,
        { text: macro.macro_sql ?? '', path: macro.original_file_path, calls: macro.depends_on.macros },
      ]),
    ),
    statuses: built && new Map(built.results.map((result) => [result.unique_id, result.status])),
    rowCounts: new Map(
      built?.results.flatMap(({ unique_id, adapter_response }) => {
        const rows = adapter_response?.rows_affected ?? -1;
        return rows < 0 ? [] : [[unique_id, rows] as const];
      }),
    ),
    sampledBy: results?.args.empty ? '--empty' : results?.args.sample ? '--sample' : undefined,
    vars: isDataMap(results?.args.vars) ? results.args.vars : undefined,
    isFullRefresh: results?.args.full_refresh === true,
  };
}

function parseArtifact<Schema extends z.ZodType>(
  { file, bytes }: ArtifactFile,
  kind: keyof typeof SCHEMA_VERSIONS,
  schema: Schema,
): z.output<Schema> {
  const json = decodeText(bytes, file);
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch {
    // The parser's message quotes the file, which may hold a secret.
    throw invalid(file, 'This is not JSON, or it was cut short. Let dbt finish writing it, and copy it whole.');
  }
  const url = z.object({ metadata: metadataSchema }).safeParse(value).data?.metadata.dbt_schema_version;
  const [, found = kind, number] = /([\w-]+)\/v(\d+)/.exec(url ?? '') ?? [];
  if (found !== kind) throw invalid(file, `This is dbt's ${found} file, where its ${kind} file is needed.`);
  const [oldest, newest] = SCHEMA_VERSIONS[kind];
  if (Number(number) < oldest || Number(number) > newest) {
    throw invalid(
      file,
      `It has the schema version ${number}, and annals reads ${oldest} to ${newest}. Use dbt 1.8 to 1.11.`,
    );
  }
  return checked(schema, value, file, []);
}

function checked<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  file: string,
  path: string[],
): z.output<Schema> {
  const { data, problems } = findProblems(schema, value, { path, secret: true });
  if (problems[0]) throw invalid(file, `This is not what dbt writes: ${problems[0].text} Let dbt write it again.`);
  return data as z.output<Schema>;
}
