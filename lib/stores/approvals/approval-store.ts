/** One report's log, in one scope. */
export interface ApprovalLog {
  /** The scope's id. */
  readonly scope: string;
  readonly report: string;
}

/** An event as it is stored. `body` is its JSON, and `hash` the SHA-256 of exactly that text. */
export interface ApprovalRecord extends ApprovalLog {
  /** From 1, without gaps. */
  readonly sequence: number;
  readonly body: string;
  readonly hash: string;
}

/** What one transaction of DynamoDB holds. */
export const MOST_RECORDS_AT_ONCE = 100;

/** The port to the record of approvals. Nothing in it is ever changed or removed. */
export interface ApprovalStore {
  /** Names the store, so that a scope can tell its own from any other. */
  readonly location: string;

  /** The records from sequence number `from` on, in order, with every append that has returned. */
  list(log: ApprovalLog, from: number): Promise<ApprovalRecord[]>;

  /** False when another record has that sequence number. Appending the same record again is true. */
  append(record: ApprovalRecord): Promise<boolean>;

  /** The same for up to {@link MOST_RECORDS_AT_ONCE} records of any logs: all are appended, or none is. */
  appendAll(records: readonly ApprovalRecord[]): Promise<boolean>;
}
