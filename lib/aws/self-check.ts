/** `annals doctor --stack` asks a function to try, with its own role and network, what only an account can show. */
import { z } from 'zod';
import { AnnalsError } from '../errors.js';

export const SELF_CHECK = { selfCheck: true } as const;

export const selfCheckAnswer = z.object({ problems: z.array(z.string()) });

export function isSelfCheck(event: unknown): boolean {
  return z.strictObject({ selfCheck: z.literal(true) }).safeParse(event).success;
}

/** The messages are returned and not thrown, since they are for the caller alone. */
export async function answerSelfCheck(...attempts: Promise<unknown>[]): Promise<z.infer<typeof selfCheckAnswer>> {
  const problems = (await Promise.allSettled(attempts)).flatMap((outcome) => {
    if (outcome.status === 'fulfilled') return [];
    if (outcome.reason instanceof AnnalsError) return outcome.reason.message;
    throw outcome.reason;
  });
  return { problems };
}
