import { digitLimits } from './dcs-digits.js';
import { rulesOf } from './dcs-quality.js';
import type { DcsMapping, DcsReader } from './dcs-reader.js';
import { type Mapping, Numeral } from './document.js';
import { MAP_PROPERTIES } from './nested-parts.js';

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
  // Not of this specification, but of ODCS and JSON Schema, with one meaning.
  'multipleOf',
  'minItems',
  'maxItems',
  'uniqueItems',
  'minProperties',
  'maxProperties',
];

export function modelOf(name: string, model: DcsMapping, reader: DcsReader): Mapping {
  const properties = model.parts('fields').map(([field, part]) => fieldOf(field, part, reader));
  for (const [index, key] of [model.take('primaryKey') ?? []].flat().entries()) {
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
    customProperties: model.takeFlag('additionalFields') === false ? [{ property: 'strict', value: true }] : undefined,
    properties,
    quality: rulesOf(model, reader),
  });
}

function fieldOf(name: string | undefined, field: DcsMapping, reader: DcsReader): Mapping {
  const type = field.take('type')?.toString().toLowerCase();
  const logicalType = LOGICAL_TYPES.get(type ?? '') ?? type;
  const options = Object.fromEntries(OPTIONS.map((key) => [key, field.take(key)]));
  const [allowed, references, example, pii] = ['enum', 'references', 'example', 'pii'].map((key) => field.take(key));
  const isKey = [field.takeFlag('primaryKey'), field.takeFlag('primary')].includes(true);
  const isNumber = logicalType === 'number' || logicalType === 'integer';
  const digits = isNumber ? digitLimits(field, reader) : undefined;
  // They apply to numbers alone, so on another type they are dropped.
  if (logicalType !== undefined) for (const key of ['precision', 'scale']) field.soughtKeys.add(key);
  const inner = (key: string): Mapping | undefined =>
    field.take(key) === undefined ? undefined : fieldOf(undefined, field.part(key), reader);
  const custom = { pii, [MAP_PROPERTIES.keys]: inner('keys'), [MAP_PROPERTIES.values]: inner('values') };
  const enumRule = { metric: 'invalidValues', arguments: { validValues: allowed }, mustBe: new Numeral('0') };
  return reader.converted(field, {
    name,
    businessName: field.take('title'),
    description: field.take('description'),
    logicalType,
    physicalType: field.part('config').take('postgresType'),
    logicalTypeOptions: reader.converted(field, {
      ...options,
      ...digits?.options,
      timezone: logicalType === 'timestamp' ? type !== 'timestamp_ntz' : undefined,
    }),
    primaryKey: isKey || undefined,
    required: field.take('required'),
    unique: field.take('unique'),
    classification: field.take('classification'),
    tags: field.take('tags'),
    examples: field.take('examples') ?? (example === undefined ? undefined : [example]),
    authoritativeDefinitions: reader.links(field),
    customProperties: Object.entries(custom).flatMap(([property, value]) =>
      value === undefined ? [] : { property, value },
    ),
    relationships:
      references === undefined
        ? undefined
        : [reader.converted({ path: [...field.path, 'references'] }, { to: references })],
    items: inner('items'),
    properties: field.parts('fields').map(([member, part]) => fieldOf(member, part, reader)),
    quality: [
      ...(allowed === undefined ? [] : [reader.converted({ path: [...field.path, 'enum'] }, enumRule)]),
      ...(digits?.rules ?? []),
      ...rulesOf(field, reader),
    ],
  });
}
