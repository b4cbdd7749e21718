import { Option } from 'commander';
import { UsageError } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import { type CommandSpec, command } from '../command.js';
import { type ContractAction, contractOptions } from '../contract/action.js';

/** Each is loaded when it is used, so that other commands start without the schemas of contracts. */
const ACTIONS = new Map<string, { takes: readonly string[]; load: () => Promise<ContractAction> }>([
  ['lint', { takes: ['strict'], load: async () => (await import('../contract/lint.js')).lint }],
  [
    'test',
    {
      takes: ['strict', 'schema', 'soda', 'timeout', 'junit'],
      load: async () => (await import('../contract/test.js')).test,
    },
  ],
  ['diff', { takes: ['against', 'markdown'], load: async () => (await import('../contract/diff.js')).diff }],
  ['import', { takes: ['out'], load: async () => (await import('../contract/draft.js')).importContract }],
  ['generate', { takes: ['out', 'schema'], load: async () => (await import('../contract/draft.js')).generate }],
]);

export const contractCommand: CommandSpec = command({
  usage: 'contract <lint|test|diff|import|generate> [files...]',
  summary: 'Check, compare, convert and draft data contracts',
  details: `
    lint [FILE...] finds mistakes in contracts, and exits with 1 on an error.

    test [FILE...] checks the tables against their contracts, and writes nothing to the database. It exits with 1 if a
    rule fails or cannot run. For both, a folder or a contract's id can stand for files, and the default is all of
    contracts/.

    diff OLD NEW says which changes break consumers, and so does diff --against GIT-REF. It exits with 1 on such a
    change without a new major version.

    import FILE converts an older format to ODCS 3.1, and lists what it drops.

    generate TABLE... drafts a contract from the types, keys and comments of tables.`,
  example: 'annals contract diff --against origin/main --markdown',
  flags: [
    new Option('--strict', 'lint: fail on warnings; test: fail on undeclared columns'),
    new Option(
      '--schema <name>',
      "test, generate: the schema of the tables (default: the node's, else the search path)",
    ),
    new Option('--soda <name>', 'test: also run this Soda file of contracts/'),
    new Option(
      '--timeout <seconds>',
      'test: the limit for each query, at most 86400; the embedded database has none (default: 300)',
    ),
    new Option('--junit <file>', 'test: also write the results as JUnit XML'),
    new Option('--against <git-ref>', 'diff: compare with the contracts of this commit'),
    new Option('--markdown', 'diff: print a comment for a pull request'),
    new Option('--out <file>', 'import, generate: write a new file instead of printing'),
  ],
  options: contractOptions,
  async run(invocation, [name = '', ...args], options) {
    const action = ACTIONS.get(name);
    if (!action) {
      const actions = [...ACTIONS.keys()];
      throw new UsageError('bad_usage', `annals contract can ${actions.join(', ')}.${didYouMean(name, actions)}`);
    }
    const unknown = Object.keys(options).find((option) => !action.takes.includes(option));
    if (unknown) throw new UsageError('bad_usage', `contract ${name} takes no --${unknown}. Remove it.`);
    return (await action.load())(invocation, args, options);
  },
});
