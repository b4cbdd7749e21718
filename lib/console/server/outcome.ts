/** What a form did travels in a cookie to the page that follows, so that no link can make a page claim it. */
import type { Context } from 'hono';
import { z } from 'zod';
import type { DecisionResult } from '../../reports/approvals/decide.js';
import { describeDecision } from '../../reports/approvals/wording.js';
import { type Content, html } from '../frame/html.js';
import { notice } from '../frame/parts.js';
import type { SignedCookie } from './cookies.js';
import type { SignIn } from './sign-in.js';

const LIFE_SECONDS = 60;
/** Encoded, it must fit a cookie's 4 kB. */
const MOST_BYTES = 2000;

const outcomeSchema = z.object({ sentences: z.array(z.string()), warnings: z.array(z.string()) });
type Outcome = z.infer<typeof outcomeSchema>;

function cookieOf(context: Context, signIn: SignIn): SignedCookie<Outcome> {
  return signIn.cookie(context, { name: 'annals_outcome', schema: outcomeSchema, lifeSeconds: LIFE_SECONDS });
}

export function keepOutcome(context: Context, signIn: SignIn, result: DecisionResult): Promise<void> {
  const { approvals, states, timezone, warnings } = result;
  const sentences = approvals.flatMap((approval, index) => {
    const state = states[index];
    return state ? describeDecision(approval, state, timezone) : [];
  });
  const whole = { sentences, warnings: [...warnings] };
  const short = { sentences: [], warnings: warnings.slice(0, 1).map((warning) => warning.slice(0, MOST_BYTES / 4)) };
  return cookieOf(context, signIn).write(
    context,
    Buffer.byteLength(JSON.stringify(whole)) > MOST_BYTES ? short : whole,
  );
}

/** Gives it once. */
export async function takeOutcome(context: Context, signIn: SignIn): Promise<Content> {
  const cookie = cookieOf(context, signIn);
  const outcome = await cookie.read(context);
  if (!outcome) return undefined;
  cookie.remove(context);
  return html`<div role="status">
    ${notice('good', html`<b>Recorded.</b> ${outcome.sentences.join(' ')}`)}
    ${outcome.warnings.map((warning) => notice('warn', warning))}
  </div>`;
}
