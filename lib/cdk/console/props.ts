import type { aws_apigatewayv2 as http } from 'aws-cdk-lib';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';

export interface OidcProps {
  /** As in `https://login.example.com`. Register the output `ConsoleCallbackUrl` there. */
  readonly issuer: string;
  readonly clientId: string;
  /**
   * Holds the client's secret as plain text.
   * @default - a public client
   */
  readonly clientSecret?: ISecret;
  /** @default - openid and email */
  readonly scopes?: readonly string[];
  /**
   * The claim that approvals name a person by.
   * @default email
   */
  readonly nameClaim?: string;
  /** @default groups */
  readonly groupsClaim?: string;
}

export interface ConsoleProps {
  /**
   * Where people sign in.
   * @default - a new Cognito user pool
   */
  readonly oidc?: OidcProps;
  /**
   * Who may read, besides all approvers: `ana@example.com`, `*@example.com`, `group:finance` or `*`.
   * @default - everyone in the new user pool, and with `oidc` nobody
   */
  readonly viewers?: readonly string[];
  /**
   * Who may sign the reports that list no `approvers` of their own, written as `viewers` is.
   * @default - the new user pool's group `approvers`, and with `oidc` nobody
   */
  readonly approvers?: readonly string[];
  /**
   * The login of a role that can only read. It goes with an existing `cluster`. Import it by its complete ARN.
   * `annals doctor --stack` names each table that it cannot read or could change. Where runs log in as `annals`:
   *
   * ```sql
   * create role annals_console login password '…';
   * -- This ends a transaction that a slow request left open.
   * alter role annals_console set idle_in_transaction_session_timeout = '15s';
   * grant connect, temporary on database warehouse to annals_console;
   * -- For annals, the schemas of snapshots and reports, and those that end in _history and _tracked:
   * grant usage on schema annals to annals_console;
   * grant select on all tables in schema annals to annals_console;
   * alter default privileges for role annals in schema annals grant select on tables to annals_console;
   * ```
   */
  readonly secret?: ISecret;
  /**
   * A custom domain of API Gateway. Point its DNS record at it yourself.
   * @default - the address that API Gateway gives
   */
  readonly domainName?: http.IDomainName;
}

/** The props of a console that is asked for. */
export function consolePropsOf(given: boolean | ConsoleProps | undefined): ConsoleProps | undefined {
  return given === true ? {} : given || undefined;
}
