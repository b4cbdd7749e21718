import { Duplex } from 'node:stream';
import type { PGlite } from '@electric-sql/pglite';

/** AuthenticationOk and ReadyForQuery. PGlite's one session is open already. */
const STARTUP_REPLY = Buffer.from('R\0\0\0\x08\0\0\0\0Z\0\0\0\x05I', 'latin1');
const TERMINATE = 'X';
const ERROR = 'E';

/** The replies that show that a request was completed: for Parse, Bind, Describe, Execute, Sync and Query. */
const EXPECTED_REPLIES: Readonly<Record<string, RegExp>> = { P: /1/, B: /2/, D: /[Tn]/, E: /[CIs]/, S: /Z/, Q: /Z/ };

/** Lets pg talk to PGlite, whose own client would drop a U+FEFF at the start of a value. */
export function socketTo(pglite: PGlite): Duplex {
  let hasStarted = false;
  async function exchange(requests: Buffer): Promise<void> {
    if (!hasStarted) socket.push(STARTUP_REPLY);
    else if (typeOf(requests) === TERMINATE) socket.destroy();
    else socket.push(await answer(pglite, requests));
    hasStarted = true;
  }
  const socket: Duplex = new Duplex({
    read() {},
    writev(writes, done) {
      exchange(Buffer.concat(writes.map(({ chunk }) => chunk))).then(() => done(), done);
    },
  });
  return Object.assign(socket, { setNoDelay() {}, connect: () => process.nextTick(() => socket.emit('connect')) });
}

/** PGlite hides a crash and takes the next message, which could commit half a statement. So each is sent and checked by itself. */
async function answer(pglite: PGlite, requests: Buffer): Promise<Buffer> {
  const replies: Buffer[] = [];
  let hasFailed = false;
  for (const request of messagesOf(requests)) {
    const chunks: Buffer[] = [];
    await pglite.execProtocolRawStream(request, { onRawData: (bytes) => chunks.push(Buffer.from(bytes)) });
    const reply = Buffer.concat(chunks);
    const types = Array.from(messagesOf(reply), typeOf).join('');
    hasFailed ||= types.includes(ERROR);
    if (!hasFailed && EXPECTED_REPLIES[typeOf(request)]?.test(types) === false) {
      throw new Error('it crashed, perhaps on SQL that is nested too deeply');
    }
    replies.push(reply);
  }
  return Buffer.concat(replies);
}

function* messagesOf(bytes: Buffer): Generator<Buffer> {
  for (let start = 0; start < bytes.length; ) {
    const end = start + 1 + bytes.readUInt32BE(start + 1);
    yield bytes.subarray(start, end);
    start = end;
  }
}

function typeOf(message: Buffer): string {
  return String.fromCharCode(message.readUInt8());
}
