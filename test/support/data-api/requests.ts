import { z } from 'zod';
import { invalid } from './errors.js';

const HINTS = {
  DATE: { type: 'date', pattern: /^\d{4}-\d\d-\d\d$/ },
  DECIMAL: { type: 'numeric', pattern: /^-?\d+(\.\d+)?$/ },
  JSON: { type: 'jsonb', pattern: /./s },
  TIME: { type: 'time', pattern: /^\d\d:\d\d:\d\d(\.\d+)?$/ },
  TIMESTAMP: { type: 'timestamp', pattern: /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?$/ },
  UUID: { type: 'uuid', pattern: /^[\da-f-]{36}$/i },
};

const parameterSchema = z.strictObject({
  name: z.string().regex(/^\w+$/),
  typeHint: z.enum(['DATE', 'DECIMAL', 'JSON', 'TIME', 'TIMESTAMP', 'UUID']).optional(),
  value: z.union(
    [
      z.strictObject({ isNull: z.literal(true) }),
      z.strictObject({ stringValue: z.string() }),
      z.strictObject({ longValue: z.number() }),
      z.strictObject({ doubleValue: z.number() }),
      z.strictObject({ booleanValue: z.boolean() }),
      z.strictObject({ blobValue: z.base64() }),
    ],
    'Array parameters are not supported',
  ),
});
type Parameter = z.infer<typeof parameterSchema>;

/** Strict: the service refuses `schema`, and an option that is not imitated must not seem to work. */
export const requestSchema = z.strictObject({
  resourceArn: z.string(),
  secretArn: z.string(),
  database: z.string().optional(),
  transactionId: z.string().optional(),
  sql: z.string().max(65_536).optional(),
  parameters: z.array(parameterSchema).optional(),
  continueAfterTimeout: z.boolean().optional(),
  resultSetOptions: z.strictObject({ longReturnType: z.enum(['STRING', 'LONG']) }).optional(),
});
export type Request = z.infer<typeof requestSchema>;

/**
 * The service's grammar is undocumented, so this assumes the worst: it knows plain quotes, but no dollar quotes,
 * slices or `?` operator, and it finds parameters in comments.
 */
const TOKEN = /'[^']*'|"[^"]*"|--[^\n]*|\/\*.*?\*\/|::|:\w+|;(?=\s*\S)|\?/gs;

export function bindParameters({ sql, parameters = [] }: Request) {
  if (!sql) throw invalid('sql is required');
  const byName = new Map(parameters.map((parameter) => [parameter.name, parameter]));
  if (byName.size < parameters.length) throw invalid('Duplicate parameter name');
  const find = (placeholder: string) => {
    const parameter = byName.get(placeholder.slice(1));
    if (!parameter) throw invalid(`Cannot find parameter: ${placeholder.slice(1)}`);
    return parameter;
  };
  const values: unknown[] = [];
  const text = sql.replace(TOKEN, (token) => {
    if (token === ';') throw invalid("Multistatements aren't supported.");
    if (token === '?') throw invalid('A question mark may be taken for a parameter');
    if (/^(--|\/\*)/.test(token)) token.match(/(?<!:):\w+/g)?.forEach(find);
    if (!/^:\w/.test(token)) return token;
    const [value, type] = typed(find(token));
    return `($${values.push(value)}${type ? `::${type}` : ''})`;
  });
  return { text, values };
}

function typed({ name, value, typeHint }: Parameter): [value: unknown, type?: string] {
  if ('isNull' in value) return [null];
  if ('longValue' in value) return [value.longValue, 'bigint'];
  if ('doubleValue' in value) return [value.doubleValue, 'float8'];
  if ('booleanValue' in value) return [value.booleanValue, 'boolean'];
  if ('blobValue' in value) return [Buffer.from(value.blobValue, 'base64'), 'bytea'];
  if (!typeHint) return [value.stringValue, 'text'];
  if (!HINTS[typeHint].pattern.test(value.stringValue)) {
    throw Object.assign(invalid(`Cannot parse ${name} as ${typeHint}`), { name: 'DatabaseErrorException' });
  }
  return [value.stringValue, HINTS[typeHint].type];
}
