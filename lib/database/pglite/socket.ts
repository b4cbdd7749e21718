import { Duplex } from 'node:stream';
import type { PGlite } from '@electric-sql/pglite';
import { Reply } from './reply.js';

/** AuthenticationOk and ReadyForQuery. PGlite's one session is open already. */
const STARTUP_REPLY = Buffer.from('R\0\0\0\x08\0\0\0\0Z\0\0\0\x05I', 'latin1');
const TERMINATE = 'X';
const ERROR = 'E';

/** The replies that show that a request was completed: for Parse, Bind, Describe, Execute, Sync and Query. */
const EXPECTED_REPLIES: Readonly<Record<string, RegExp>> = { P: /1/, B: /2/, D: /[Tn]/, E: /[CIs]/, S: /Z/, Q: /Z/ };

/** Lets pg talk to PGlite, whose own client would drop a U+FEFF at the start of a value. */
export function socketTo(pglite: PGlite): Duplex {
  let hasStarted = false;
  let wanted = Promise.resolve();
  let onRead = (): void => {};
  async function exchange(requests: Buffer): Promise<void> {
    if (!hasStarted) socket.push(STARTUP_REPLY);
    else if (typeOf(requests) === TERMINATE) socket.destroy();
    else await relay(requests);
    hasStarted = true;
  }
  async function relay(requests: Buffer): Promise<void> {
    const reply = new Reply();
    try {
      await answer(pglite, requests, reply);
      for (const piece of reply.pieces()) {
        await wanted;
        wanted = new Promise((resolve) => {
          onRead = resolve;
        });
        if (socket.push(piece)) onRead();
      }
    } finally {
      reply.close();
    }
  }
  const socket: Duplex = new Duplex({
    read: () => onRead(),
    writev(writes, done) {
      exchange(Buffer.concat(writes.map(({ chunk }) => chunk))).then(() => done(), done);
    },
  });
  return Object.assign(socket, { setNoDelay() {}, connect: () => process.nextTick(() => socket.emit('connect')) });
}

/** PGlite hides a crash and takes the next message, which could commit half a statement. So each is sent and checked by itself. */
async function answer(pglite: PGlite, requests: Buffer, reply: Reply): Promise<void> {
  let hasFailed = false;
  for (const request of messagesOf(requests)) {
    await pglite.execProtocolRawStream(request, { onRawData: (bytes) => reply.add(bytes) });
    const types = reply.takeTypes();
    hasFailed ||= types.includes(ERROR);
    if (!hasFailed && EXPECTED_REPLIES[typeOf(request)]?.test(types) === false) {
      throw new Error('it crashed, perhaps on SQL that is nested too deeply');
    }
  }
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
