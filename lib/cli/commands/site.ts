import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Option } from 'commander';
import { z } from 'zod';
import { counted } from '../../files/text/counted.js';
import { command } from '../command.js';
import { ANNALS_FOLDER } from '../local-stores.js';

export const siteCommand = command({
  usage: 'site',
  summary: 'Write the history as web pages that open from disk',
  details: `
    The pages are those of the console, without forms, downloads and scripts. They hold row values and have no login,
    and an erasure does not reach them. Writing to an earlier site replaces its pages, and keeps the files that you
    added.

    It exits with 1 if a report or a snapshot could not be read, and writes the other pages all the same.`,
  example: 'annals site --out ../january-close',
  flags: [
    new Option('--out <dir>', 'a new or empty folder, or an earlier site (default: .annals/site in the project)'),
  ],
  options: z.object({ out: z.string().min(1, 'must name a folder').optional() }),
  async run(invocation, _args, { out }) {
    const { writeSite } = await import('../../console/site/write-site.js');
    const folder =
      out === undefined ? join(invocation.root, ANNALS_FOLDER, 'site') : resolve(invocation.terminal.cwd, out);
    const session = await invocation.existingSession();
    invocation.status.show(() => 'Reading the history…');
    const site = await writeSite(session, folder);
    for (const warning of site.warnings) invocation.warn(warning);
    const pages = counted(site.pages.length, 'page');
    const lines = [
      `Wrote ${pages} (${Math.ceil(site.bytes / 1000)} kB). The site holds row values: share it as you would the data.`,
      ...(site.leftOut > 0
        ? [`Left out ${counted(site.leftOut, 'page')} of a large history. annals serve shows every page.`]
        : []),
      `Open ${pathToFileURL(site.index).href}`,
    ];
    return { json: { folder, ...site }, text: lines.join('\n'), failed: site.warnings.length > 0 };
  },
});
