import pg from 'pg';
import { ServiceError } from './errors.js';
import type { Request } from './requests.js';

const MOST_ROW_BYTES = 64_000;
const MOST_RESULT_BYTES = 1024 * 1024;
const TEXT = 25;
const TEXT_ARRAY = 1009;
const AS_STRINGS = /^(date|time|timestamp|numeric|text|varchar|bpchar|name|enum|uuid|json|inet|cidr)$/;

type Encoder = (printed: string) => object;

/** A statement's result as the service sends it, with the service's losses. */
export async function encodeResult(client: pg.ClientBase, result: pg.QueryArrayResult, request: Request) {
  if (result.fields.length === 0) return { numberOfRecordsUpdated: result.rowCount ?? 0, generatedFields: [] };
  const encoders: Encoder[] = [];
  for (const { dataTypeID } of result.fields) {
    encoders.push(encoderOf(await typeName(client, dataTypeID), request.resultSetOptions?.longReturnType === 'STRING'));
  }
  const records = result.rows.map((row: (string | null)[]) => {
    if (Buffer.byteLength(row.join('')) > MOST_ROW_BYTES) throw unsupported('Packet for query is too large');
    return row.map((cell, index) => (cell === null ? { isNull: true } : encoders[index]?.(cell)));
  });
  if (Buffer.byteLength(JSON.stringify(records)) > MOST_RESULT_BYTES) {
    throw unsupported('The result exceeds the size limit 1 MB.');
  }
  return { records, numberOfRecordsUpdated: 0 };
}

async function typeName(client: pg.ClientBase, id: number): Promise<string> {
  if (id === TEXT) return 'text';
  const query = `select case when typtype = 'e' then 'enum' else typname end as name from pg_type where oid = $1`;
  return (await client.query(query, [id])).rows[0].name;
}

function encoderOf(type: string, longsAsStrings: boolean): Encoder {
  if (AS_STRINGS.test(type)) return (printed) => ({ stringValue: printed });
  if (/^int[248]$/.test(type)) {
    return (printed) => (longsAsStrings ? { stringValue: printed } : { longValue: Number(printed) });
  }
  if (/^float[48]$/.test(type)) return encodeFloat;
  if (type === 'bool') return (printed) => ({ booleanValue: printed === 't' });
  if (type === 'bytea') return (printed) => ({ blobValue: Buffer.from(printed.slice(2), 'hex').toString('base64') });
  if (type === 'jsonb') return (printed) => ({ stringValue: JSON.stringify(JSON.parse(printed)) });
  if (type === 'timestamptz') return (printed) => ({ stringValue: inUtc(printed) });
  if (type.startsWith('_')) return arrayEncoder(encoderOf(type.slice(1), longsAsStrings));
  throw unsupported(`The result contains the unsupported data type ${type.toUpperCase()}.`);
}

function encodeFloat(printed: string) {
  if (!Number.isFinite(Number(printed))) throw unsupported(`The result contains the unsupported value ${printed}.`);
  return { doubleValue: Number(printed) };
}

function arrayEncoder(encode: Encoder): Encoder {
  return (printed) => {
    if (printed.startsWith('{{')) throw unsupported('The result contains a multidimensional array.');
    const elements: (string | null)[] = pg.types.getTypeParser(TEXT_ARRAY)(printed);
    const fields = elements.map((element) => (element === null ? undefined : Object.entries(encode(element))[0]));
    return { arrayValue: { [`${fields.find(Boolean)?.[0] ?? 'stringValue'}s`]: fields.map((f) => f?.[1] ?? null) } };
  };
}

function inUtc(printed: string) {
  const fraction = /\.\d+/.exec(printed)?.[0] ?? '';
  const time = new Date(printed.replace(fraction, ''));
  return Number.isNaN(time.getTime()) ? printed : time.toISOString().slice(0, 19).replace('T', ' ') + fraction;
}

function unsupported(message: string) {
  return new ServiceError('UnsupportedResultException', message);
}
