import { z } from 'zod';
import type { Problem } from '../../files/validate.js';
import type { YamlPath } from '../../files/yaml/yaml.js';
import { isMapping, listOf, type Mapping, mapNumerals, mappingOf } from './document.js';
import * as meta from './metadata-schemas.js';
import { isDistinct, mapping, number, problemsOf, text, texts, wholeNumber } from './schema-parts.js';
import { ruleProblems } from './validate-rule.js';

const flag = z.boolean().optional();
const count = wholeNumber.min(0, 'cannot be negative').optional();
/** Its items are examined one by one, each against the form that it claims. */
const list = z.array(z.unknown()).optional();

const contractSchema = z.strictObject({
  apiVersion: z.enum(['v3.1.0', 'v3.0.2', 'v3.0.1', 'v3.0.0', 'v2.2.2', 'v2.2.1', 'v2.2.0']),
  kind: z.literal('DataContract'),
  id: z.string(),
  version: z.string(),
  status: z.string(),
  name: text,
  tenant: text,
  domain: text,
  dataProduct: text,
  tags: texts,
  description: z
    .looseObject({
      usage: text,
      purpose: text,
      limitations: text,
      authoritativeDefinitions: meta.authoritativeDefinitions,
      customProperties: meta.customProperties,
    })
    .optional(),
  servers: list,
  schema: list,
  support: meta.support.optional(),
  price: meta.price.optional(),
  team: meta.team.optional(),
  roles: meta.roles,
  slaDefaultElement: text,
  slaProperties: z.array(meta.serviceLevel).optional(),
  authoritativeDefinitions: meta.authoritativeDefinitions,
  customProperties: meta.customProperties,
  contractCreatedTs: meta.moment.optional(),
});

const reference = z
  .string()
  .regex(
    /^([A-Za-z_]\w*\.[A-Za-z_]\w*|((https?:\/\/)?[\w./-]+\.yaml#)?\/?[A-Za-z_]\w*\/[\w-]+(\/[A-Za-z_]\w*\/[\w-]+)*)$/,
    'must be object.property, or schema/ID/properties/ID',
  );
const end = z.union([reference, z.array(reference).min(1, 'cannot be empty')]);
const link = z.strictObject({
  type: z.literal('foreignKey').optional(),
  to: end,
  customProperties: meta.customProperties,
});

const element = {
  ...meta.annotations,
  name: z.string(),
  physicalName: text,
  physicalType: text,
  businessName: text,
  quality: list,
};

const objectSchema = z.strictObject({
  ...element,
  logicalType: z.literal('object').optional(),
  dataGranularityDescription: text,
  properties: list,
  relationships: z
    .array(
      link
        .extend({ from: end })
        .refine(
          ({ from, to }) => Array.isArray(from) === Array.isArray(to),
          'needs lists in both from and to, or in neither',
        ),
    )
    .optional(),
});

const bounds = <T>(bound: T): Record<string, T> => ({
  minimum: bound,
  maximum: bound,
  exclusiveMinimum: bound,
  exclusiveMaximum: bound,
});
const numeric = { ...bounds(number), multipleOf: z.number().positive('must be above 0').optional() };
const temporal = { ...bounds(text), format: text, timezone: flag, defaultTimezone: text };
const integerFormats = ['8', '16', '32', '64', '128'].flatMap((bits) => [`i${bits}`, `u${bits}`]);

const OPTIONS = new Map<unknown, z.ZodType>([
  ['string', z.strictObject({ minLength: count, maxLength: count, pattern: text, format: text })],
  ['date', z.strictObject({ ...bounds(text), format: text })],
  ['timestamp', z.strictObject(temporal)],
  ['time', z.strictObject(temporal)],
  ['number', z.strictObject({ ...numeric, format: z.enum(['f32', 'f64']).optional() })],
  ['integer', z.strictObject({ ...numeric, format: z.enum(integerFormats).optional() })],
  [
    'object',
    z.strictObject({
      minProperties: count,
      maxProperties: count,
      required: z.array(z.string()).min(1, 'cannot be empty').refine(isDistinct, 'repeats a name').optional(),
    }),
  ],
  ['array', z.strictObject({ minItems: count, maxItems: count, uniqueItems: flag })],
  ['boolean', mapping],
]);
const UNTYPED_OPTIONS = mapping.refine((options) => Object.keys(options).length === 0, 'needs a logicalType beside it');

const propertyKeys = {
  ...element,
  logicalType: z.enum([...OPTIONS.keys()].map(String)).optional(),
  primaryKey: flag,
  primaryKeyPosition: wholeNumber.optional(),
  required: flag,
  unique: flag,
  partitioned: flag,
  partitionKeyPosition: wholeNumber.optional(),
  classification: text,
  encryptedName: text,
  transformSourceObjects: texts,
  transformLogic: text,
  transformDescription: text,
  examples: list,
  criticalDataElement: flag,
  relationships: z.array(link).optional(),
};

const propertySchemas = new Map(
  [...OPTIONS, [undefined, UNTYPED_OPTIONS] as const, ['unknown', mapping] as const].map(([type, options]) => {
    const isOpen = type === undefined || type === 'unknown';
    const schema = z.strictObject({
      ...propertyKeys,
      logicalTypeOptions: options.optional(),
      ...(isOpen || type === 'object' ? { properties: list } : {}),
      ...(isOpen || type === 'array' ? { items: mapping.optional() } : {}),
    });
    return [type, { property: schema, items: schema.extend({ name: text }) }];
  }),
);

/** What ODCS 3.1 refuses in a document, each mistake once and as precisely as it can be placed. */
export function validateOdcs(document: unknown): Problem[] {
  const plain = mapNumerals(document, (numeral) => Number(numeral.text));
  const contract = mappingOf(plain);
  return [
    ...problemsOf(contractSchema, plain, []),
    ...each(contract, 'servers', [], (server, path) =>
      problemsOf(meta.serverSchema(mappingOf(server).type), server, path),
    ),
    ...each(contract, 'schema', [], (object, path) => [
      ...problemsOf(objectSchema, object, path),
      ...partsOf(object, path),
    ]),
  ];
}

function partsOf(owner: unknown, path: YamlPath): Problem[] {
  const parts = mappingOf(owner);
  return [
    ...each(parts, 'properties', path, (property, at) => elementProblems(property, at, 'property')),
    ...(isMapping(parts.items) ? elementProblems(parts.items, [...path, 'items'], 'items') : []),
    ...each(parts, 'quality', path, ruleProblems),
  ];
}

/** The same for one property that needs no name. */
export function propertyProblems(property: unknown, path: YamlPath): Problem[] {
  return elementProblems(
    mapNumerals(property, (numeral) => Number(numeral.text)),
    path,
    'items',
  );
}

function elementProblems(property: unknown, path: YamlPath, role: 'property' | 'items'): Problem[] {
  const schemas = propertySchemas.get(mappingOf(property).logicalType) ?? propertySchemas.get('unknown');
  return [...problemsOf(schemas?.[role] ?? mapping, property, path), ...partsOf(property, path)];
}

function each(
  owner: Mapping,
  key: string,
  path: YamlPath,
  check: (item: unknown, path: YamlPath) => Problem[],
): Problem[] {
  return listOf(owner[key]).flatMap((item, index) => check(item, [...path, key, index]));
}
