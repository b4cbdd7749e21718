import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { type AddressInfo, connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { TLSSocket } from 'node:tls';
import { onTestFinished } from 'vitest';
import './rds-on-loopback.mjs';

/** There is no such region, and `rds-on-loopback.mjs` keeps the name from being looked up. */
export const RDS_HOST = 'crm.test.xx-nowhere-0.rds.amazonaws.com';

const SSL_REQUEST_BYTES = 8;

/** The database at `url` as RDS serves it: with a certificate for `RDS_HOST`, of an authority that Node does not know. */
export async function behindRdsCertificate(url: string) {
  const folder = mkdtempSync(join(tmpdir(), 'annals-'));
  const create = (name: string, more: string) =>
    execFileSync(
      'openssl',
      `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=${name} -keyout ${name}.key -out ${name}.pem ${more}`.split(
        ' ',
      ),
      { cwd: folder, stdio: 'ignore' },
    );
  create('authority', '-batch');
  create('server', `-CA authority.pem -CAkey authority.key -addext subjectAltName=DNS:${RDS_HOST}`);
  const [key, cert] = ['server.key', 'server.pem'].map((name) => readFileSync(join(folder, name)));

  const { hostname, port } = new URL(url);
  const server = createServer((socket) => {
    socket.on('error', () => {});
    socket.once('data', (first) => {
      if (first.length !== SSL_REQUEST_BYTES) return void socket.destroy();
      socket.write('S');
      const secure = new TLSSocket(socket, { isServer: true, key, cert });
      pipeline(secure, connect(Number(port), hostname), secure, () => {});
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    rmSync(folder, { recursive: true });
  });
  const host = `${RDS_HOST}:${(server.address() as AddressInfo).port}`;
  return { url: Object.assign(new URL(url), { host }).href, authority: join(folder, 'authority.pem') };
}
