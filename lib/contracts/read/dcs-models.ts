import type { DcsMapping, DcsReader } from './dcs-reader.js';
import { isMapping, listOf, type Mapping, Numeral } from './document.js';

const LOGICAL_TYPES = new Map(
  Object.entries({
    string: ['text', 'varchar', 'bytes'],
    integer: ['int', 'long', 'bigint'],
    number: ['decimal', 'numeric', 'float', 'double'],
    timestamp: ['timestamp_tz', 'timestamp_ntz'],
    object: ['record', 'struct', 'map', 'json', 'variant'],
  }).flatMap(([logical, types]) => types.map((type): [string, string] => [type, logical])),
);

const OPTIONS = [
  'minimum',
  'maximum',
  'exclusiveMinimum',
  'exclusiveMaximum',
  'minLength',
  'maxLength',
  'pattern',
  'format',
];

const OPERATORS = new Map([
  ['mustBeGreaterThanOrEqualTo', 'mustBeGreaterOrEqualTo'],
  ['mustBeLessThanOrEqualTo', 'mustBeLessOrEqualTo'],
]);

export function modelOf(name: string, model: DcsMapping, reader: DcsReader): Mapping {
  const properties = model.parts('fields').map(([field, part]) => fieldOf(field, part, reader));
  for (const [index, key] of listOf(model.take('primaryKey')).entries()) {
    const property = properties.find((candidate) => candidate.name === key);
    if (property) Object.assign(property, { primaryKey: true, primaryKeyPosition: new Numeral(String(index + 1)) });
    else reader.report('error', [...model.path, 'primaryKey'], `${name} has no field ${key}. Declare it.`);
  }
  return reader.converted(model, {
    name,
    physicalName: model.part('config').take('postgresTable'),
    physicalType: model.take('type'),
    businessName: model.take('title'),
    description: model.take('description'),
    customProperties: model.take('additionalFields') === false ? [{ property: 'strict', value: true }] : undefined,
    properties,
    quality: rulesOf(model, reader),
  });
}

function fieldOf(name: string | undefined, written: DcsMapping, reader: DcsReader): Mapping {
  const field = written.resolved();
  const type = field.take('type')?.toString().toLowerCase();
  const logicalType = LOGICAL_TYPES.get(type ?? '') ?? type;
  const options = Object.fromEntries(OPTIONS.map((key) => [key, field.take(key)]));
  const [allowed, references, example, pii] = ['enum', 'references', 'example', 'pii'].map((key) => field.take(key));
  const isKey = [field.take('primaryKey'), field.take('primary')].includes(true);
  const enumRule = { metric: 'invalidValues', arguments: { validValues: allowed }, mustBe: new Numeral('0') };
  return reader.converted(field, {
    name,
    businessName: field.take('title'),
    description: field.take('description'),
    logicalType,
    physicalType: field.part('config').take('postgresType'),
    logicalTypeOptions: reader.converted(field, {
      ...options,
      timezone: logicalType === 'timestamp' ? type !== 'timestamp_ntz' : undefined,
    }),
    primaryKey: isKey || undefined,
    required: field.take('required'),
    unique: field.take('unique'),
    classification: field.take('classification'),
    tags: field.take('tags'),
    examples: field.take('examples') ?? (example === undefined ? undefined : [example]),
    authoritativeDefinitions: reader.links(field),
    customProperties: pii === undefined ? undefined : [{ property: 'pii', value: pii }],
    relationships:
      references === undefined
        ? undefined
        : [reader.converted({ path: [...field.path, 'references'] }, { to: references })],
    items: field.peek('items') === undefined ? undefined : fieldOf(undefined, field.part('items'), reader),
    properties: field.parts('fields').map(([inner, part]) => fieldOf(inner, part, reader)),
    quality: [
      ...(allowed === undefined ? [] : [reader.converted({ path: [...field.path, 'enum'] }, enumRule)]),
      ...rulesOf(field, reader),
    ],
  });
}

function rulesOf(owner: DcsMapping, reader: DcsReader): unknown[] {
  const rules = owner.take('quality') ?? [];
  if (!Array.isArray(rules)) reader.report('error', [...owner.path, 'quality'], 'quality must be a list of rules.');
  return listOf(rules).map((rule, index) => {
    if (!isMapping(rule)) return rule;
    const path = [...owner.path, 'quality', index];
    const { dialect, ...rest } = rule;
    if (dialect !== undefined)
      reader.report('notice', [...path, 'dialect'], 'dialect is dropped: queries run on PostgreSQL.');
    return reader.converted(
      { path },
      Object.fromEntries(Object.entries(rest).map(([key, value]) => [OPERATORS.get(key) ?? key, value])),
    );
  });
}
