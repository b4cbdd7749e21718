import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { z } from 'zod';
import { foldIdentifier } from '../database/fold-identifier.js';
import type { PgFields } from '../database/pg/target.js';
import { type Location, messageOf, UsageError } from '../errors.js';
import { decodeText } from '../files/text/decode.js';
import { type Env, hideSecrets, isSecretName } from '../files/text/secrets.js';
import { didYouMean } from '../files/text/suggest.js';
import { validate } from '../files/validate.js';
import { parseYaml, type YamlDocument, type YamlPath } from '../files/yaml/yaml.js';
import { type DataMap, own } from './data.js';
import { dbtVariable, type ProjectFlags, projectFlags } from './flags.js';
import { renderSetting, type SettingContext } from './render-setting.js';

export interface ProfileRequest extends SettingContext {
  /** The project folder. */
  readonly root: string;
  readonly profileName: string | undefined;
  /** Default: `DBT_TARGET`, then the profile's own choice. */
  readonly target?: string | undefined;
  readonly profilesDir?: string | undefined;
}

/** What templates see under `target`, as far as the profile tells it without a secret. */
type Address = Partial<Pick<z.output<typeof addressSchema>, 'host' | 'port' | 'user' | 'database'>> & {
  readonly options?: DataMap;
};

/** The chosen target of a profile. */
export interface Profile extends Address {
  readonly name: string;
  readonly type: string;
  readonly schema?: string;
  readonly threads?: number;
  readonly isOneOfSeveral?: boolean;
  /** The names of the profile's targets in the same database, by their schemas, as the file has them written. */
  readonly targetsBySchema?: Readonly<Record<string, string>>;
  /** Those under `config`, where older projects keep them. */
  readonly flags?: ProjectFlags;
  /** Rendered and checked only when asked for, so that `--db` works with another warehouse or without the password. */
  connection(): Promise<PgFields>;
}

interface ProfilesFile {
  readonly file: string;
  readonly document: YamlDocument;
  readonly request: ProfileRequest;
}

const FILE = 'profiles.yml';

const mapping = z.record(z.string(), z.unknown());
const optionalText = z
  .string()
  .nullish()
  .transform((text) => text || undefined);
/** Templates give text, with or without `as_number`. */
const wholeNumber = (min: number, max: number): z.ZodType<number | undefined> => {
  const error = `must be a whole number from ${min} to ${max}`;
  return z.preprocess(
    (value) => (typeof value === 'string' && /^\s*\d+\s*$/.test(value) ? Number(value) : (value ?? undefined)),
    z.int({ error }).min(min, error).max(max, error).optional(),
  );
};

const targetSchema = z.object({
  type: z.string(),
  schema: optionalText,
  dataset: optionalText,
  threads: wholeNumber(1, 1024),
});

/** Other keys, such as `retries` and `keepalives_idle`, cannot change a result. Keep-alives are always on. */
const connectionSchema = z.object({
  host: z.string(),
  port: wholeNumber(1, 65535),
  user: z.string(),
  password: optionalText,
  pass: optionalText,
  dbname: optionalText,
  database: optionalText,
  role: optionalText,
  search_path: optionalText,
  application_name: optionalText,
  connect_timeout: wholeNumber(0, 86_400),
  sslmode: optionalText.pipe(z.enum(['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full']).optional()),
  sslrootcert: optionalText,
  sslcert: optionalText,
  sslkey: optionalText,
});

const addressSchema = connectionSchema.omit({ password: true, pass: true, dbname: true });

/** Undefined when the project has no profile on this machine. Only the chosen target is rendered. */
export async function readProfile(request: ProfileRequest): Promise<Profile | undefined> {
  const { profileName, env } = request;
  const place = profileName === undefined ? undefined : findFile(request);
  if (!place || profileName === undefined) return undefined;
  const { file } = place;
  const bytes = await readFile(place.path).catch((error: unknown) => {
    throw invalid(`The file cannot be read: ${messageOf(error)}`, { file });
  });
  const document = parseYaml(decodeText(bytes, file), file);
  const source: ProfilesFile = { file, document, request };
  const profiles = validate(mapping, document.value ?? {}, { file, secret: true });
  if (!Object.hasOwn(profiles, profileName)) {
    if (place.personal) return undefined;
    const hint = didYouMean(profileName, Object.keys(profiles)) || ' Add it, or change "profile" in dbt_project.yml.';
    throw invalid(`There is no profile "${profileName}".${hint}`, { file });
  }

  const origin = { file, lineOf: document.lineOf, path: [profileName], secret: true };
  const { outputs } = validate(z.object({ outputs: mapping }), profiles[profileName], origin);
  const name =
    request.target ??
    (dbtVariable(env, 'TARGET')?.value ||
      (await readSettings(z.object({ target: optionalText }), profiles[profileName], [profileName], source)).target) ??
    'default';
  const path = [profileName, 'outputs', name];
  const location = { file, line: document.lineOf(path) };
  const output = own(outputs, name);
  if (output === undefined) {
    const names = Object.keys(outputs);
    const message = `The profile "${profileName}" has no target "${name}".${didYouMean(name, names) || ` It has: ${names.join(', ')}.`}`;
    throw invalid(hideSecrets(message, env), location);
  }

  const { type, dataset, schema = dataset, threads } = await readSettings(targetSchema, output, path, source);
  const connection = async (): Promise<PgFields> => {
    if (type === 'postgres') return toFields(await readSettings(connectionSchema, output, path, source), env, location);
    const hint =
      didYouMean(type, ['postgres']) || ' Choose another with --target, or name a PostgreSQL database with --db.';
    throw invalid(
      hideSecrets(`The target "${name}" has the type ${type}, and annals runs on PostgreSQL.${hint}`, env),
      location,
    );
  };
  const address = type === 'postgres' ? await readAddress(validate(mapping, output, origin), location, request) : {};
  const others = Object.keys(outputs).length > 1 && {
    isOneOfSeveral: true,
    targetsBySchema: targetsBeside(output, outputs),
  };
  const hasFlags = profileName !== 'config' && Object.keys(profiles.config ?? {}).length > 0;
  const flags = hasFlags && { flags: validate(projectFlags, profiles.config, { ...origin, path: ['config'] }) };
  return {
    name,
    type,
    ...(schema && { schema }),
    ...(threads && { threads }),
    ...others,
    ...flags,
    ...address,
    connection,
  };
}

function targetsBeside(chosen: unknown, outputs: Record<string, unknown>): Record<string, string> {
  const written = (output: unknown): Record<string, unknown> => mapping.safeParse(output).data ?? {};
  const databaseOf = (output: unknown): string => {
    const { host, port = 5432, dbname, database = dbname } = written(output);
    return `${host}:${port}/${database}`;
  };
  const beside = Object.entries(outputs).filter(([, output]) => databaseOf(output) === databaseOf(chosen));
  return Object.fromEntries(beside.map(([name, output]) => [written(output).schema, name]));
}

/** A setting that is faulty or unset is left out here, and reported when the connection is needed. */
async function readAddress(
  output: Record<string, unknown>,
  location: Location,
  request: ProfileRequest,
): Promise<Address> {
  const env = Object.fromEntries(Object.entries(request.env).filter(([name]) => !isSecretName(name)));
  const written: Record<string, unknown> = { database: output.dbname, ...output };
  const address: Record<string, unknown> = {};
  for (const [key, schema] of Object.entries(addressSchema.shape)) {
    const rendered = await renderSetting(written[key], location, { ...request, env }).catch((error: unknown) => {
      if (!(error instanceof UsageError)) throw error;
    });
    address[key] = schema.safeParse(rendered).data;
  }
  const { host, port, user, database, ...others } = address;
  const given = Object.entries(others).filter(([, value]) => value !== undefined);
  const options = given.length > 0 && { options: Object.fromEntries(given) };
  return { host, port, user, database, ...options } as Address;
}

/** As in dbt, a folder that was named is the only one looked in. */
function findFile({
  root,
  profilesDir,
  env,
}: ProfileRequest): { path: string; file: string; personal?: true } | undefined {
  const named = profilesDir || dbtVariable(env, 'PROFILES_DIR')?.value;
  if (named) {
    const path = resolve(named, FILE);
    if (existsSync(path)) return { path, file: path };
    if (profilesDir) throw invalid('There is no such file. Correct --profiles-dir, or leave it out.', { file: path });
    return undefined;
  }
  if (existsSync(join(root, FILE))) return { path: join(root, FILE), file: FILE };
  const path = inHome(env, '.dbt', FILE);
  return path === undefined ? undefined : { path, file: path, personal: true };
}

/** Renders just the keys that `schema` has. */
async function readSettings<Schema extends z.ZodObject>(
  schema: Schema,
  value: unknown,
  path: YamlPath,
  source: ProfilesFile,
): Promise<z.output<Schema>> {
  const { file, document, request } = source;
  const origin = { file, lineOf: document.lineOf, path, secret: true };
  const written = validate(mapping, value, origin);
  const rendered: Record<string, unknown> = {};
  for (const key of Object.keys(schema.shape)) {
    rendered[key] = await renderSetting(written[key], { file, line: document.lineOf([...path, key]) }, request);
  }
  return validate(schema, rendered, origin);
}

function toFields(settings: z.output<typeof connectionSchema>, env: Env, location: Location): PgFields {
  const { pass, password = pass, dbname, database = dbname, role, search_path, ...fields } = settings;
  if (database === undefined) throw invalid('The target names no database. Add dbname.', location);
  if ((pass ?? password) !== password || (dbname ?? database) !== database) {
    throw invalid(
      'The target gives two values for one setting: pass and password, or dbname and database. Keep one.',
      location,
    );
  }
  // dbt writes the role into SQL as it is, where it is folded to lower case unless quoted.
  const roleName = role && foldIdentifier(role);
  const options = Object.entries({ role: roleName, search_path })
    .flatMap(([name, value]) => (value === undefined ? [] : [`-c ${name}=${value.replace(/[\s\\]/g, '\\$&')}`]))
    .join(' ');
  return {
    ...fields,
    password,
    database,
    options: options || undefined,
    sslrootcert: fields.sslrootcert ?? env.PGSSLROOTCERT ?? inHome(env, '.postgresql', 'root.crt'),
    sslcert: fields.sslcert ?? env.PGSSLCERT ?? inHome(env, '.postgresql', 'postgresql.crt'),
    sslkey: fields.sslkey ?? env.PGSSLKEY ?? inHome(env, '.postgresql', 'postgresql.key'),
  };
}

/** The path of a file under the user's home folder, if it exists. */
function inHome(env: Env, ...parts: string[]): string | undefined {
  const home = env.HOME || env.USERPROFILE;
  return home && existsSync(join(home, ...parts)) ? join(home, ...parts) : undefined;
}

function invalid(message: string, location: Location): UsageError {
  return new UsageError('invalid_profile', message, { location });
}
