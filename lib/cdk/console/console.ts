import { Duration, type aws_lambda as lambda } from 'aws-cdk-lib';
import { type ISecret, Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { Construct } from 'constructs';
import type { ConsoleEnvironment } from '../../aws/environment.js';
import { CALLBACK_PATH } from '../../console/server/paths.js';
import { acknowledge } from '../acknowledge.js';
import { badProps } from '../bad-props.js';
import { createLogin } from '../cluster.js';
import { codeOf, createFunction } from '../functions.js';
import { allow, allowDatabase, allowSecret } from '../grants.js';
import { shortId } from '../names.js';
import type { ParsedProject } from '../read-project.js';
import type { Storage } from '../storage.js';
import { ConsoleApi } from './api.js';
import type { ConsoleProps } from './props.js';
import { signInVariables } from './sign-in.js';

/** The console. Its function can read the database, and ask one other function to record a decision. */
export class WebConsole extends Construct {
  readonly url: string;
  readonly callbackUrl: string;
  /** The database login that pages are read with. */
  readonly login: ISecret;
  readonly #api: ConsoleApi;
  readonly #storage: Storage;
  readonly #props: ConsoleProps;

  constructor(scope: Construct, storage: Storage, props: ConsoleProps) {
    super(scope, 'Console');
    const fault = propsFault(storage, props);
    if (fault) throw badProps(this, fault);
    this.#storage = storage;
    this.#props = props;
    this.#api = new ConsoleApi(this, props.domainName);
    this.url = this.#api.url;
    this.callbackUrl = this.url + CALLBACK_PATH;
    this.login = props.secret ?? createLogin(this, 'Console', storage.key);
  }

  /** A step of its own, because `decisions` must first be told the console's address. */
  serve(project: ParsedProject, decisions: lambda.Function): lambda.Function {
    const { cluster, database } = this.#storage.access;
    const clientSecret = this.#props.oidc?.clientSecret;
    const key = this.#createKey();
    const environment: ConsoleEnvironment = {
      ANNALS_CLUSTER_ARN: cluster.clusterArn,
      ANNALS_SECRET_ARN: this.login.secretArn,
      ANNALS_DATABASE: database,
      ANNALS_DECISIONS_FUNCTION: decisions.functionName,
      ANNALS_CONSOLE_URL: this.url,
      ANNALS_CONSOLE_KEY_ARN: key.secretArn,
      ...(clientSecret && { ANNALS_CONSOLE_CLIENT_SECRET_ARN: clientSecret.secretArn }),
    };
    const handler = createFunction(this, 'Function', {
      description: 'annals: serves the console',
      code: codeOf(this, 'console', { ...project, files: [] }),
      memorySize: 1024,
      // An HTTP API waits for 30 seconds.
      timeout: Duration.seconds(29),
      environment: { ...environment, ...signInVariables(this, this.#storage, this.#props, this.callbackUrl) },
    });
    allowDatabase(handler, this.#storage, this.login);
    allowSecret(handler, key);
    if (clientSecret) allowSecret(handler, clientSecret);
    allow(handler, ['lambda:InvokeFunction'], decisions.functionArn);
    decisions.addEnvironment('ANNALS_CONSOLE_KEY_ARN', key.secretArn);
    allowSecret(decisions, key);
    this.#api.routeTo(handler);
    return handler;
  }

  #createKey(): ISecret {
    const key = new Secret(this, 'Key', {
      secretName: `annals/${shortId(this)}/console-key`,
      description: "annals: signs the console's cookies and decisions",
      encryptionKey: this.#storage.key,
      generateSecretString: { passwordLength: 64, excludePunctuation: true },
    });
    acknowledge(key, { SMG4: 'A new value signs everyone out. It can be put in at any time, without a deployment.' });
    return key;
  }
}

function propsFault({ access }: Storage, { secret, oidc }: ConsoleProps): string | undefined {
  const clientSecret = oidc?.clientSecret;
  if (clientSecret !== undefined && typeof clientSecret?.secretArn !== 'string') {
    return 'console.oidc.clientSecret must be a secret of Secrets Manager, and not its value or its ARN.';
  }
  if (clientSecret && !clientSecret.secretFullArn) {
    return 'Import console.oidc.clientSecret by its whole ARN, with Secret.fromSecretCompleteArn.';
  }
  if (access.logins) return secret && 'console.secret goes with an existing cluster. A new one gets its own login.';
  if (!secret) return 'On an existing cluster, console needs secret: the login of a role that can only read.';
  if (!secret.secretFullArn)
    return 'The Data API needs the whole ARN of console.secret. Use Secret.fromSecretCompleteArn.';
  return secret.secretArn === access.secret.secretArn
    ? 'console.secret is the login of runs, which can write. Give the console a role that can only read.'
    : undefined;
}
