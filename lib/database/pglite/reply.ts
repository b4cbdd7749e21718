import { randomUUID } from 'node:crypto';
import { closeSync, openSync, readSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const BYTES_IN_MEMORY = 2 * 2 ** 20;
const PIECE_BYTES = 2 ** 18;
/** A message's type, and its length. */
const HEADER_BYTES = 5;

/** What PGlite answers. It cannot be made to wait, so a large answer goes to a file that has no name. */
export class Reply {
  #chunks: Buffer[] = [];
  #bytes = 0;
  #file: number | undefined;
  #types = new Set<string>();
  #header: number[] = [];
  #bodyLeft = 0;

  add(bytes: Uint8Array): void {
    this.#noteTypes(bytes);
    this.#bytes += bytes.length;
    if (this.#bytes <= BYTES_IN_MEMORY) {
      this.#chunks.push(Buffer.from(bytes));
      return;
    }
    this.#file ??= openNamelessFile();
    writeFileSync(this.#file, bytes);
  }

  /** The types of the messages since the last call, each once. */
  takeTypes(): string {
    const types = [...this.#types].join('');
    this.#types.clear();
    return types;
  }

  *pieces(): Generator<Buffer> {
    if (this.#chunks.length > 0) yield Buffer.concat(this.#chunks.splice(0));
    for (let position = 0; this.#file !== undefined; ) {
      const piece = Buffer.allocUnsafe(PIECE_BYTES);
      const read = readSync(this.#file, piece, { position });
      if (read === 0) return;
      position += read;
      yield piece.subarray(0, read);
    }
  }

  close(): void {
    if (this.#file !== undefined) closeSync(this.#file);
  }

  #noteTypes(bytes: Uint8Array): void {
    for (let at = 0; at < bytes.length; ) {
      const skipped = Math.min(this.#bodyLeft, bytes.length - at);
      this.#bodyLeft -= skipped;
      at += skipped;
      while (at < bytes.length && this.#header.length < HEADER_BYTES) this.#header.push(bytes[at++] ?? 0);
      if (this.#header.length < HEADER_BYTES) return;
      const [type = 0, ...length] = this.#header.splice(0);
      this.#types.add(String.fromCharCode(type));
      this.#bodyLeft = length.reduce((sum, byte) => sum * 256 + byte) - length.length;
    }
  }
}

function openNamelessFile(): number {
  const path = join(tmpdir(), `annals-reply-${randomUUID()}`);
  const file = openSync(path, 'wx+', 0o600);
  rmSync(path);
  return file;
}
