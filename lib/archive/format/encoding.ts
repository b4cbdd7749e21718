import { z } from 'zod';
import { AnnalsError } from '../../errors.js';
import { sha256 } from '../../files/text/hash.js';
import { ArchiveDamageError } from '../errors.js';

export const FORMAT = 1;

const OPENING_BYTES = '{"sha256":"'.length + 64 + '","entry":'.length;
const CLOSING = '}\n';

export interface Hashed<Entry> {
  readonly hash: string;
  readonly entry: Entry;
  /** Of an entry that an erasure wrote again, the hash of what it holds now. The journal must name it. */
  readonly rewrittenHash?: string;
}

export interface Rewritable {
  readonly rewrites?: string | undefined;
}

/** An entry as stored: one line of JSON that carries its own hash, so that damage shows in the entry that has it. */
export function encodeEntry(entry: object): { hash: string; content: Uint8Array } {
  return withHash(Buffer.from(JSON.stringify({ format: FORMAT, ...entry })));
}

export function decodeEntry<Entry extends Rewritable>(
  key: string,
  content: Uint8Array,
  schema: z.ZodType<Entry>,
): Hashed<Entry> {
  const body = Buffer.from(content.subarray(OPENING_BYTES, -CLOSING.length));
  const expected = withHash(body);
  if (Buffer.compare(expected.content, content) !== 0) {
    throw new ArchiveDamageError(`${key} was changed: it does not match its own hash.`);
  }
  const entry = parseStored(key, body, schema);
  return entry.rewrites
    ? { hash: entry.rewrites, entry, rewrittenHash: expected.hash }
    : { hash: expected.hash, entry };
}

/** Parses a JSON object that has a `format`. */
export function parseStored<Value>(key: string, content: Uint8Array, schema: z.ZodType<Value>): Value {
  let value: unknown;
  try {
    value = JSON.parse(Buffer.from(content).toString());
  } catch {
    throw new ArchiveDamageError(`${key} was changed: it is not JSON.`);
  }
  const format = z.object({ format: z.number() }).safeParse(value).data?.format;
  if (format !== undefined && format > FORMAT) {
    throw new AnnalsError(
      'archive_too_new',
      `${key} has format ${format}, which a later release wrote. Upgrade annals.`,
    );
  }
  const parsed = schema.safeParse(value);
  if (format !== FORMAT || !parsed.success) {
    throw new ArchiveDamageError(`${key} was changed: it does not have the fields of format ${FORMAT}.`);
  }
  return parsed.data;
}

function withHash(body: Uint8Array): { hash: string; content: Uint8Array } {
  const hash = sha256(body);
  return { hash, content: Buffer.concat([Buffer.from(`{"sha256":"${hash}","entry":`), body, Buffer.from(CLOSING)]) };
}
