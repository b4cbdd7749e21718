import { Option } from 'commander';
import { z } from 'zod';
import { type CommandSpec, command } from '../command.js';
import { printable } from '../terminal.js';

export const depsCommand: CommandSpec = command({
  usage: 'deps',
  summary: 'Install the packages of packages.yml',
  details: `
    Packages may come from dbt's hub, from git or from a folder. They go to dbt_packages, or to the project's
    packages-install-path. As in dbt, package-lock.yml keeps the versions that were chosen.`,
  example: 'annals deps',
  flags: [new Option('--upgrade', 'choose the versions again, whatever package-lock.yml says')],
  options: z.object({ upgrade: z.boolean().default(false) }),
  async run(invocation, _args, { upgrade }) {
    const { root, terminal } = invocation;
    const { installPackages } = await import('../../project/packages/install.js');
    const { packagesInstallPath: installPath } = await invocation.projectFile();
    const packages = await installPackages({
      root,
      installPath,
      upgrade,
      vars: invocation.vars(),
      env: terminal.env,
      log: (line) => invocation.say(printable(line)),
    });
    return { json: { status: 'success', packages }, text: '' };
  },
});
