import type { Project } from '../../project/manifest.js';
import type { DecisionRequest, DecisionResult } from '../../reports/approvals/decide.js';
import type { ReportSession } from '../../reports/report-table.js';
import type { SignIn } from './sign-in.js';

/** What differs between `annals serve` and the deployed function. */
export interface ConsoleOptions {
  readonly signIn: SignIn;
  /** Says who the approvers are. It must not touch the database. */
  project(): Promise<Project>;
  /** Opens a session for one page. Its login may be one that cannot write. */
  read<T>(work: (session: ReportSession) => Promise<T>): Promise<T>;
  decide(request: DecisionRequest): Promise<DecisionResult>;
  /** Gets each fault that a page does not explain. Its message may hold row values. */
  onError(error: unknown): void;
}
