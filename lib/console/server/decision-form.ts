import { z } from 'zod';
import { jsonOrUndefined } from '../../files/text/json.js';
import { pinnedSubjectSchema } from '../../reports/approvals/pinned-subject.js';
import { field } from '../frame/forms.js';
import { type Content, html } from '../frame/html.js';
import { DECISIONS_PATH, returnPath } from './paths.js';

const formSchema = z.object({
  action: z.enum(['approve', 'reject', 'revoke']),
  subjects: z.array(z.string().transform(jsonOrUndefined).pipe(pinnedSubjectSchema)),
  /** Made when the page was rendered. */
  key: z.string().min(1),
});

export type Decision = z.infer<typeof formSchema>;

/** What a page's form has sent. */
export interface DecisionForm {
  /** Nothing if the fields are not those of a page. */
  readonly decision: Decision | undefined;
  readonly comment: string;
  readonly back: string;
}

export function readDecisionForm(body: string): DecisionForm {
  const fields = new URLSearchParams(body);
  const given = { action: fields.get('action'), subjects: fields.getAll('subject'), key: fields.get('key') };
  return {
    decision: formSchema.safeParse(given).data,
    // A browser sends each line break as CR LF.
    comment: (fields.get('comment') ?? '').replaceAll('\r\n', '\n').trim(),
    back: returnPath(fields.get('back') ?? undefined),
  };
}

/** After a refusal, so that nobody has to write it again. */
export function keptComment({ comment }: DecisionForm): Content {
  return comment !== '' && field('Your comment', html`<textarea rows="5" readonly>${comment}</textarea>`);
}

/** The same request once more, which adds nothing if the first one was recorded after all. */
export function sendAgainForm(form: DecisionForm, { action, subjects, key }: Decision): Content {
  const fields = [
    ...Object.entries({ action, key, comment: form.comment, back: form.back }),
    ...subjects.map((subject) => ['subject', JSON.stringify(subject)]),
  ];
  return html`
    <form method="post" action="${DECISIONS_PATH}">
      ${fields.map(([name, value]) => html`<input type="hidden" name="${name}" value="${value}">`)}
      ${keptComment(form)}
      <p><button class="primary">Send again</button></p>
    </form>`;
}
