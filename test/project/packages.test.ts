import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { Header } from 'tar';
import { describe, expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { type InstallRequest, installPackages } from '../../lib/project/packages/install.js';
import { suiteNeeding } from '../support/needs.js';
import { scratchFolder } from '../support/scratch-folder.js';
import { findProgram } from '../support/servers.js';

function archive(files: Record<string, string | { link: string }>) {
  const blocks = Object.entries(files).flatMap(([path, content]) => {
    const body = Buffer.from(typeof content === 'string' ? content : '');
    const kind =
      typeof content === 'string'
        ? { type: 'File' as const }
        : { type: 'SymbolicLink' as const, linkpath: content.link };
    const header = Buffer.alloc(512);
    new Header({ path, size: body.length, mode: 0o644, ...kind }).encode(header);
    return [header, body, Buffer.alloc(-body.length & 511)];
  });
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)]));
}

/** A project beside a loopback hub. */
async function setUp(files: Record<string, string> = {}) {
  const served = new Map<string, string | Buffer>();
  const server = createServer((request, response) => {
    const body = served.get(request.url ?? '');
    response.writeHead(body === undefined ? 404 : 200).end(body);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const root = join(scratchFolder({ 'shop/dbt_project.yml': 'name: shop', ...files }), 'shop');
  const lines: string[] = [];

  const publish = (name: string, releases: Record<string, object[]>, extra = {}) => {
    const versions = Object.entries(releases).map(([version, packages]) => {
      const path = `/${name}-${version}.tgz`;
      served.set(path, archive({ 'top/dbt_project.yml': `name: ${name}_project`, 'top/version': version }));
      return [version, { packages, downloads: { tarball: url + path } }];
    });
    served.set(`/api/v1/acme/${name}.json`, JSON.stringify({ versions: Object.fromEntries(versions), ...extra }));
  };
  const install = (packages?: object[], request: Partial<InstallRequest> = {}) => {
    if (packages) writeFileSync(join(root, 'packages.yml'), JSON.stringify({ packages }));
    const env = { PATH: process.env.PATH, DBT_PACKAGE_HUB_URL: url, ...request.env };
    return installPackages({ root, installPath: 'dbt_packages', log: (line) => lines.push(line), ...request, env });
  };
  const text = (path: string) => readFileSync(join(root, path), 'utf8');
  const installed = () =>
    Object.fromEntries(
      readdirSync(join(root, 'dbt_packages')).map((name) => [name, text(`dbt_packages/${name}/version`)]),
    );
  return { root, url, served, lines, publish, install, installed, text };
}

const hub = (name: string, ...version: string[]) => ({ package: `acme/${name}`, version });

describe('hub packages', () => {
  const releases = { '1.2.0': [], '1.10.0': [], '1.11.0-b1': [], '2.0.0': [] };

  it.each([
    [hub('utils', '>=1.0.0', '<2.0.0'), '1.10.0'],
    [{ package: 'acme/utils', version: '1.2.0' }, '1.2.0'],
    [hub('utils', '1.11.0-b1'), '1.11.0-b1'],
    [{ ...hub('utils', '<2.0.0'), install_prerelease: true }, '1.11.0-b1'],
  ])('%j gets %s', async (declaration, version) => {
    const { publish, install, installed } = await setUp();
    publish('utils', releases);
    await install([declaration]);
    expect(installed()).toEqual({ utils_project: version });
  });

  it('meet the ranges of their dependents too, under a former name as well', async () => {
    const { publish, install, installed, lines } = await setUp();
    publish('utils', releases);
    publish('old', {}, { redirectname: 'utils' });
    publish('dates', { '1.0.0': [hub('old', '<1.5.0'), hub('dates', '1.0.0')] });
    await install([hub('utils', '>=1.0.0'), hub('dates', '1.0.0')]);
    expect(installed()).toEqual({ utils_project: '1.2.0', dates_project: '1.0.0' });
    expect(lines.join()).toContain('acme/old is now called acme/utils');
    await expect(install([hub('utils', '2.0.0'), hub('dates', '1.0.0')])).rejects.toThrow(
      /2.0.0 \(packages.yml:1\) and <1.5.0 \(dates_project/,
    );
  });

  it("stay as locked, in dbt's format, until an upgrade or a change", async () => {
    const { publish, install, installed, text } = await setUp();
    publish('utils', { '1.2.0': [] });
    await install([hub('utils', '>=1.0.0', '<2.0.0')]);
    expect(parse(text('package-lock.yml'))).toEqual({
      packages: [{ name: 'utils_project', package: 'acme/utils', version: '1.2.0' }],
      // As dbt-core 1.11.7 hashes this declaration.
      sha1_hash: '44b7dd5d820bc72781385dcfcbd99939cdc72279',
    });
    publish('utils', releases);
    await install();
    expect(installed()).toEqual({ utils_project: '1.2.0' });
    await install(undefined, { upgrade: true });
    expect(installed()).toEqual({ utils_project: '1.10.0' });
    publish('dates', { '1.0.0': [] });
    await install([hub('dates', '1.0.0')]);
    expect(installed()).toEqual({ dates_project: '1.0.0' });
  });
});

describe('a failure', () => {
  it.each([
    [hub('absent', '1.0.0'), /hub has no acme\/absent/],
    [hub('utils', '9.0.0'), /newest are: 1.0.0/],
    [hub('utils', '1.0'), /three numbers/],
    [hub('utils'), /needs a version/],
    [hub('../x', '1.0.0'), /owner\/name/],
    [{ git: 'x', revison: 'a' }, /Did you mean revision/],
    [{ git: '--upload-pack=x' }, /cannot start/],
    [{ git: 'x', revision: '--all' }, /not a tag/],
    [{ git: 'x', subdirectory: '../..' }, /inside the repository/],
    [{ local: '../absent' }, /has no dbt_project.yml/],
    [{ local: 'dbt_packages/utils_project' }, /both the project utils_project/],
    [{ tarball: '/text' }, /cannot be unpacked/],
    [{ tarball: '/cut' }, /cannot be unpacked/],
    [{ tarball: '/climbing' }, /cannot be unpacked/],
    [{ tarball: '/misnamed' }, /name must be letters/],
  ])('at %j leaves the earlier install whole', async (declaration, message) => {
    const { root, url, served, publish, install, installed, text } = await setUp();
    publish('utils', { '1.0.0': [] });
    served.set('/text', 'Please log in');
    served.set('/cut', archive({ 'dbt_project.yml': 'name: a' }).subarray(0, 50));
    served.set('/climbing', archive({ 'dbt_project.yml': 'name: a', '../../../outside': 'x' }));
    served.set('/misnamed', archive({ 'dbt_project.yml': 'name: ../outside' }));
    await install([hub('utils', '1.0.0')]);
    const lock = text('package-lock.yml');
    const bad = 'tarball' in declaration ? { tarball: url + declaration.tarball } : declaration;
    await expect(install([hub('utils', '1.0.0'), bad])).rejects.toThrow(message);
    expect([installed(), text('package-lock.yml')]).toEqual([{ utils_project: '1.0.0' }, lock]);
    expect(existsSync(join(root, 'outside'))).toBe(false);
  });
});

describe('other sources', () => {
  const local = {
    'a/dbt_project.yml': 'name: first',
    'a/version': 'a',
    'a/packages.yml': 'packages: [{local: inner}]',
    'a/inner/dbt_project.yml': 'name: second',
    'a/inner/version': 'b',
  };

  it('link local packages and theirs, from dependencies.yml too', async () => {
    const { root, install, installed } = await setUp({
      ...local,
      'shop/dependencies.yml': 'packages:\n  - local: ../a',
    });
    await install();
    await install();
    writeFileSync(join(root, '../a/version'), 'edited');
    expect(installed()).toEqual({ first: 'edited', second: 'b' });
  });

  it.each(['.', '..', 'models'])('never empty the folder %s', async (installPath) => {
    const { install, text } = await setUp({ ...local, 'shop/models/m.sql': 'select 1' });
    await expect(install([{ local: '../a' }], { installPath })).rejects.toThrow('not an installed package');
    expect(text('models/m.sql')).toBe('select 1');
  });

  it('unpack a tarball without its links, and keep its secret out of sight', async () => {
    const { root, url, served, lines, install, text } = await setUp();
    served.set('/a?key=hunter2', archive({ 'dbt_project.yml': 'name: packed', up: { link: '../..' } }));
    await install([{ tarball: `${url}/a?key={{ env_var('DBT_ENV_SECRET_K') }}`, name: 'a' }], {
      env: { DBT_ENV_SECRET_K: 'hunter2' },
    });
    expect(readdirSync(join(root, 'dbt_packages/packed'))).toEqual(['dbt_project.yml']);
    expect(lines.join() + text('package-lock.yml')).not.toContain('hunter2');
  });
});

suiteNeeding(findProgram('git'), 'git')('git packages', () => {
  it('come from a tag, a short commit or the head, and are locked to the commit', async () => {
    const { root, install, installed, text, lines } = await setUp();
    const git = scratchFolder({ 'dbt/dbt_project.yml': 'name: tracked' });
    const run = (command: string) =>
      execFileSync('git', `-c user.name=t -c user.email=t@example.com ${command}`.split(' '), {
        cwd: git,
        env: { PATH: process.env.PATH },
        encoding: 'utf8',
      }).trim();
    const commit = (version: string) => {
      writeFileSync(join(git, 'dbt/version'), version);
      run('add .');
      run(`commit -qm ${version}`);
      return run('rev-parse HEAD');
    };
    run('init -q -b main');
    symlinkSync('../..', join(git, 'dbt/up'));
    const first = commit('one');
    run('tag -a v1 -m v1');
    commit('two');

    for (const revision of ['v1', first.slice(0, 10)]) {
      await install([{ git, revision, subdirectory: 'dbt' }]);
      expect(installed()).toEqual({ tracked: 'one' });
      expect(parse(text('package-lock.yml')).packages).toEqual([
        { name: 'tracked', git, revision: first, subdirectory: 'dbt' },
      ]);
    }
    expect(readdirSync(join(root, 'dbt_packages/tracked')).sort()).toEqual(['dbt_project.yml', 'version']);
    await install([{ git, subdirectory: 'dbt' }]);
    expect(lines.join()).toContain('not pinned');
    commit('three');
    await install();
    expect(installed()).toEqual({ tracked: 'two' });
    await expect(install([{ git, revision: 'v9' }])).rejects.toThrow('no tag, branch or commit "v9"');
    await expect(install([{ git: join(git, 'absent') }])).rejects.toThrow('cannot be installed');
  });
});
