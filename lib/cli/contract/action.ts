import { z } from 'zod';
import type { CommandSpec } from '../command.js';
import { positiveInteger } from '../flags.js';

export const contractOptions = z.object({
  strict: z.boolean().optional(),
  schema: z.string().optional(),
  soda: z.string().optional(),
  timeout: positiveInteger.pipe(z.number().max(86_400, 'may be at most 86400')).optional(),
  junit: z.string().optional(),
  against: z.string().optional(),
  markdown: z.boolean().optional(),
  out: z.string().optional(),
});

type ContractOptions = z.infer<typeof contractOptions>;

/** One of the subcommands of `annals contract`. */
export type ContractAction = CommandSpec<ContractOptions>['run'];
