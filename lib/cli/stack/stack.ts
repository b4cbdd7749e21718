import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { LambdaClient } from '@aws-sdk/client-lambda';
import type { Outputs } from '../../aws/outputs.js';
import type { Database } from '../../database/database.js';
import { sql } from '../../database/sql.js';
import { UsageError } from '../../errors.js';
import { migrationFiles } from '../../ledger/migrate.js';
import type { Project } from '../../project/manifest.js';
import type { ApprovalStore } from '../../stores/approvals/approval-store.js';
import type { Archive } from '../../stores/objects/archive.js';
import type { DatabaseUse } from '../local-stores.js';
import { isLoginDenied } from './aws-errors.js';
import { type DeployedCode, downloadCode } from './deployed-code.js';
import { findOutputs } from './find-outputs.js';

/** After this, a page says that the cluster is waking. */
const PAGE_WAKING_MS = 2000;

/** A deployment, reached with the caller's own credentials. Each SDK client is loaded when first needed. */
export class Stack {
  readonly outputs: Outputs;
  /** It waits out a run function's 15 minutes. */
  readonly lambda = new LambdaClient({
    requestHandler: { connectionTimeout: 5_000, requestTimeout: 960_000, throwOnRequestTimeout: true },
  });
  readonly #note: (text: string) => void;
  #code: Promise<DeployedCode> | undefined;
  #folder: string | undefined;

  static async open(name: string, note: (text: string) => void): Promise<Stack> {
    return new Stack(await findOutputs(name), note);
  }

  private constructor(outputs: Outputs, note: (text: string) => void) {
    this.#note = note;
    this.outputs = outputs;
  }

  async project(): Promise<Project> {
    const code = await this.#deployedCode();
    if (!this.#folder) {
      this.#folder = mkdtempSync(join(tmpdir(), 'annals-stack-'));
      code.writeDataFiles(this.#folder);
    }
    return { root: this.#folder, manifest: code.manifest };
  }

  /** As the run role. A caller who may not use its secret gets the reader, so that reading takes no right to write. */
  async database(use: DatabaseUse = {}): Promise<Database> {
    const { SecretArn, ReaderSecretArn } = this.outputs;
    const ofRuns = await this.databaseAs(SecretArn, use);
    if (!ReaderSecretArn) return ofRuns;
    // Any other failure is left to the command's own first call, which knows how to report it.
    const isDenied = await ofRuns.query(sql`select current_user::text`).then(() => false, isLoginDenied);
    if (!isDenied) return ofRuns;
    await ofRuns.close();
    this.#note('You may not use the login of runs, so this command uses that of readers, which can change nothing.');
    return this.databaseAs(ReaderSecretArn, use);
  }

  /** A newer release is refused: its first command would migrate the ledger under the functions. */
  async databaseAs(secretArn: string, { isForPages }: DatabaseUse = {}): Promise<Database> {
    const { migrations } = await this.#deployedCode();
    if (migrationFiles().some((file) => !migrations.includes(file))) {
      throw new UsageError(
        'stack_too_old',
        `${this.outputs.Deployment} runs an earlier release of annals, with an older ledger. Deploy it with this release, or use the CLI of that one.`,
      );
    }
    const { ClusterArn: resourceArn, Database: database } = this.outputs;
    const { openDataApi } = await import('../../database/data-api/database.js');
    return openDataApi({ resourceArn, secretArn, database, wakingMs: isForPages ? PAGE_WAKING_MS : undefined });
  }

  async archive(): Promise<Archive> {
    const { BucketName: bucket, ArchivePrefix: prefix } = this.outputs;
    return (await import('../../stores/objects/s3-archive.js')).s3Archive({ bucket, prefix });
  }

  async approvals(): Promise<ApprovalStore> {
    const { dynamoApprovals } = await import('../../stores/approvals/dynamo-approvals.js');
    return dynamoApprovals({ tableName: this.outputs.ApprovalsTableName });
  }

  /** Appends through the approvals function, as runs do. */
  async relayedApprovals(): Promise<ApprovalStore> {
    const { relayedApprovals } = await import('../../aws/relayed-approvals.js');
    return relayedApprovals(await this.approvals(), this.outputs.ApprovalsFunctionName);
  }

  close(): void {
    this.lambda.destroy();
    if (this.#folder) rmSync(this.#folder, { recursive: true, force: true });
  }

  #deployedCode(): Promise<DeployedCode> {
    this.#code ??= downloadCode(this.lambda, this.outputs.RunFunctionName);
    return this.#code;
  }
}
