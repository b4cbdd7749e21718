/** A source table's freshness, inherited by dbt's rules from its source and from `dbt_project.yml`. */
import { UsageError } from '../../errors.js';
import { mapOf } from '../data.js';
import { type AgeLimit, type Criteria, criteriaSchema, hasLimit, secondsOf } from '../freshness.js';
import type { Freshness } from '../manifest.js';
import { word } from './schemas.js';
import type { YamlValue } from './yaml-value.js';

const UNSET = criteriaSchema.parse({});

/** What the properties file says, beside and under `config`. Null switches the check off, and undefined leaves it to the project. */
export function declaredCriteria(source: YamlValue, table: YamlValue): Criteria | null | undefined {
  const levels = [source, source.get('config'), table, table.get('config')].map((part) =>
    has(part, 'freshness') ? (part.get('freshness').optional(criteriaSchema) ?? null) : UNSET,
  );
  const merged = levels.reduce(mergeCriteria);
  return merged === null || hasLimit(merged) ? merged : undefined;
}

function mergeCriteria(outer: Criteria | null, inner: Criteria | null): Criteria | null {
  if (outer === null || inner === null) return hasLimit(inner) ? inner : null;
  const pick = (from: AgeLimit, to: AgeLimit): AgeLimit => (to === null || secondsOf(to) !== undefined ? to : from);
  return {
    warn_after: pick(outer.warn_after, inner.warn_after),
    error_after: pick(outer.error_after, inner.error_after),
    filter: inner.filter ?? outer.filter,
  };
}

/** As in dbt, these two are not read from `dbt_project.yml`. */
export function loadedAtOf(source: YamlValue, table: YamlValue): Pick<Freshness, 'field' | 'query'> {
  const [outer, inner] = [source, table].map((part) => ({
    field: valueIn(part, 'loaded_at_field'),
    query: valueIn(part, 'loaded_at_query'),
  }));
  const hasOwnField = has(table, 'loaded_at_field');
  const twice = (outer?.field && outer.query) || (hasOwnField && inner?.query);
  if (twice) {
    const message = 'loaded_at_field and loaded_at_query are both set here. Keep one.';
    throw new UsageError('invalid_config', message, { location: twice.location });
  }
  const field = inner?.field ?? (hasOwnField ? undefined : outer?.field);
  const query = inner?.query ?? (hasOwnField ? undefined : outer?.query);
  return {
    field: field?.as(word),
    query: query && { text: query.as(word), file: query.location.file, line: query.location.line ?? 1 },
  };
}

function valueIn(part: YamlValue, key: string): YamlValue | undefined {
  return [part.get(key), part.get('config').get(key)].find(({ data }) => data !== null && data !== '');
}

function has(part: YamlValue, key: string): boolean {
  return Object.hasOwn(mapOf(part.data), key);
}
