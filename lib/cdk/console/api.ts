import {
  aws_apigateway as apigateway,
  aws_apigatewayv2 as http,
  aws_apigatewayv2_integrations as integrations,
  type aws_lambda as lambda,
} from 'aws-cdk-lib';
import { Construct } from 'constructs';
import { acknowledge } from '../acknowledge.js';
import { createVendedLogGroup } from '../functions.js';
import { shortId } from '../names.js';

/** Requests a second, of all callers together. Anyone can send one, and each takes a share of the account's Lambda. */
const THROTTLE = { rateLimit: 20, burstLimit: 40 };

/** Without the path and the query, which name periods and keys, and without the caller's address. */
const LOGGED = ['requestId', 'requestTime', 'httpMethod', 'status', 'responseLatency', 'error.responseType'];

/** The console's HTTP API. Its address does not depend on its function, so functions and the issuer can be told it. */
export class ConsoleApi extends Construct {
  /** Without a slash at the end. */
  readonly url: string;
  readonly #api: http.HttpApi;

  constructor(scope: Construct, domainName: http.IDomainName | undefined) {
    super(scope, 'Api');
    this.#api = new http.HttpApi(this, 'Http', {
      apiName: `annals-${shortId(scope)}`,
      createDefaultStage: false,
      disableExecuteApiEndpoint: domainName !== undefined,
    });
    const format = Object.fromEntries(LOGGED.map((name) => [name, `$context.${name}`]));
    const logGroup = createVendedLogGroup(this, `annals/${shortId(scope)}/console`);
    new http.HttpStage(this, 'Stage', {
      httpApi: this.#api,
      autoDeploy: true,
      throttle: THROTTLE,
      accessLogSettings: {
        destination: new http.LogGroupLogDestination(logGroup),
        format: apigateway.AccessLogFormat.custom(JSON.stringify(format)),
      },
      ...(domainName && { domainMapping: { domainName } }),
    });
    this.url = domainName ? `https://${domainName.name}` : this.#api.apiEndpoint;
  }

  routeTo(handler: lambda.IFunction): void {
    const route = new http.HttpRoute(this, 'Route', {
      httpApi: this.#api,
      routeKey: http.HttpRouteKey.DEFAULT,
      integration: new integrations.HttpLambdaIntegration('Function', handler),
    });
    acknowledge(route, { APIG4: 'The function signs people in with OIDC, and shows nothing to anyone else.' });
  }
}
