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
  example: 'annals contract diff --against origin/main --markdown',
  flags: [
    new Option('--strict', 'lint: fail on warnings; test: fail on undeclared columns'),
    new Option('--schema <name>', 'test, generate: the schema of the tables'),
    new Option('--soda <name>', 'test: also run this Soda file of contracts/'),
    new Option('--timeout <seconds>', 'test: the limit for each query (default: 300)'),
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
