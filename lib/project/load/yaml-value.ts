import type { ScalarTag } from 'yaml';
import type { z } from 'zod';
import { type Location, UsageError } from '../../errors.js';
import { validate } from '../../files/validate.js';
import { TIME } from '../../files/yaml/scalars.js';
import { parseYaml, type YamlDocument, type YamlPath } from '../../files/yaml/yaml.js';
import { type Environment, type Interceptor, parse, render } from '../../jinja/index.js';
import { pureFunctions, yamlFilters } from '../context/functions.js';
import { EnvVarFunction, hasJinja } from '../context/settings-members.js';
import { type Data, isDataMap, isList, mapOf, own, toData } from '../data.js';
import type { Members } from '../python/objects.js';
import { tagsWithIsoTimes } from '../python/yaml-times.js';
import { secretOperations } from '../secrets/operations.js';

/** A part of a YAML file that knows its line. */
export class YamlValue {
  private constructor(
    /** Null where the file has nothing. */
    readonly data: Data,
    private readonly file: string,
    private readonly path: YamlPath,
    private readonly document: YamlDocument,
    /** The whole file with its unquoted times respelt, if it may have any. */
    private readonly respelt: Data | undefined,
  ) {}

  static parse(text: string, file: string, tags?: ScalarTag[]): YamlValue {
    const document = parseYaml(text, file, tags);
    const respelt = /\d:\d\d:\d\d/.test(text) ? toData(parseYaml(text, file, tagsWithIsoTimes).exactValue) : undefined;
    return new YamlValue(toData(document.exactValue), file, [], document, respelt);
  }

  get warnings(): readonly string[] {
    return this.document.warnings;
  }

  get location(): Location {
    return { file: this.file, line: this.document.lineOf(this.path) };
  }

  get(key: string): YamlValue {
    if (this.data !== null && !isDataMap(this.data)) throw this.#wrongShape('a mapping of keys to values');
    return this.#child(key, own(this.data ?? undefined, key) ?? null);
  }

  entries(): [string, YamlValue][] {
    if (this.data !== null && !isDataMap(this.data)) throw this.#wrongShape('a mapping of keys to values');
    return Object.entries(this.data ?? {}).map(([key, data]) => [key, this.#child(key, data)]);
  }

  items(): YamlValue[] {
    if (this.data !== null && !isList(this.data)) throw this.#wrongShape('a list, with "- " before each item');
    return (this.data ?? []).map((data, index) => this.#child(index, data));
  }

  as<Schema extends z.ZodType>(schema: Schema): z.output<Schema> {
    return validate(schema, this.data ?? undefined, {
      file: this.file,
      path: this.path,
      lineOf: this.document.lineOf,
    });
  }

  optional<Schema extends z.ZodType>(schema: Schema): z.output<Schema> | undefined {
    return this.data === null ? undefined : this.as(schema);
  }

  /** With its strings rendered as templates and its unquoted times in ISO 8601, except under the keys that `keep` names. */
  async rendered(members: Members, keep: (key: string, path: YamlPath) => boolean = () => false): Promise<YamlValue> {
    const secrets = members.env_var instanceof EnvVarFunction ? members.env_var.secrets : undefined;
    const environment: Environment = {
      lookup: (name) => own(members, name) ?? own(pureFunctions, name),
      filters: yamlFilters,
      get intercept(): Interceptor | undefined {
        return secretOperations(secrets, yamlFilters);
      },
    };
    const visit = async (data: Data, path: YamlPath): Promise<Data> => {
      if (typeof data === 'string' && TIME.test(data)) return this.#respeltAt(path) ?? data;
      const mayHoldTimes = this.respelt !== undefined && (isList(data) || isDataMap(data));
      if (!mayHoldTimes && !hasJinja(typeof data === 'string' ? data : JSON.stringify(data))) return data;
      if (typeof data === 'string') {
        const template = parse(data, { file: this.file, line: this.document.lineOf(path) });
        return toData((await render(template, environment)).value);
      }
      const entries: [string, Data][] = [];
      for (const [key, item] of Object.entries(data ?? {})) {
        entries.push([key, keep(key, path) ? item : await visit(item, [...path, key])]);
      }
      return isList(data) ? entries.map(([, item]) => item) : Object.fromEntries(entries);
    };
    return new YamlValue(await visit(this.data, this.path), this.file, this.path, this.document, this.respelt);
  }

  #respeltAt(path: YamlPath): Data | undefined {
    let data = this.respelt;
    for (const step of path) data = isList(data) ? data[Number(step)] : own(mapOf(data), String(step));
    return data;
  }

  #child(step: string | number, data: Data): YamlValue {
    return new YamlValue(data, this.file, [...this.path, step], this.document, this.respelt);
  }

  #wrongShape(shape: string): UsageError {
    const key = this.path.findLast((step) => typeof step === 'string');
    const what = key === undefined ? 'The file' : typeof this.path.at(-1) === 'number' ? `Each item of ${key}` : key;
    return new UsageError('invalid_config', `${what} must be ${shape}.`, { location: this.location });
  }
}
