import {
  ArnFormat,
  Duration,
  type aws_lambda as lambda,
  Stack,
  aws_stepfunctions as sfn,
  type aws_sqs as sqs,
  aws_stepfunctions_tasks as tasks,
} from 'aws-cdk-lib';
import { Construct } from 'constructs';
import { acknowledge } from './acknowledge.js';
import { createVendedLogGroup } from './functions.js';
import { shortId } from './names.js';

/** Spelt out, because the function and the state machine each need the other's ARN. */
export function stateMachineArnOf(scope: Construct): string {
  return Stack.of(scope).formatArn({
    service: 'states',
    resource: 'stateMachine',
    resourceName: stateMachineNameOf(scope),
    arnFormat: ArnFormat.COLON_RESOURCE_NAME,
  });
}

function stateMachineNameOf(scope: Construct): string {
  return `annals-${shortId(scope)}`;
}

/**
 * Invokes the run function until a run has ended. Its state is the request and a status, whatever the project's size,
 * and an invocation of about 13 minutes makes 9 history events: two weeks stay well under the limit of 25,000.
 */
export class LongRuns extends Construct {
  readonly stateMachine: sfn.StateMachine;

  constructor(scope: Construct, run: lambda.IFunction, deadLetters: sqs.IQueue) {
    super(scope, 'LongRuns');
    const continueRun = new tasks.LambdaInvoke(this, 'Go on', {
      stateName: 'Go on',
      lambdaFunction: run,
      payload: sfn.TaskInput.fromObject({ continue: sfn.JsonPath.objectAt('$.continue') }),
      payloadResponseOnly: true,
      retryOnServiceExceptions: false,
      resultPath: '$.last',
    });
    const giveUp = new tasks.SqsSendMessage(this, 'Give up', {
      stateName: 'Give up',
      queue: deadLetters,
      messageBody: sfn.TaskInput.fromJsonPathAt('$'),
    }).next(new sfn.Fail(this, 'Unfinished'));
    continueRun.addRetry({ errors: [sfn.Errors.ALL], interval: Duration.seconds(30), backoffRate: 2, maxAttempts: 5 });
    continueRun.addCatch(giveUp, { resultPath: '$.error' });

    const statusIs = (status: string): sfn.Condition => sfn.Condition.stringEquals('$.last.status', status);
    const pause = new sfn.Wait(this, 'Pause', { time: sfn.WaitTime.duration(Duration.seconds(1)) }).next(continueRun);
    const ended = new sfn.Choice(this, 'Ended?')
      .when(statusIs('running'), pause)
      .when(statusIs('success'), new sfn.Succeed(this, 'Succeeded'))
      .otherwise(new sfn.Fail(this, 'Failed', { error: 'run_failed' }));

    this.stateMachine = new sfn.StateMachine(this, 'StateMachine', {
      stateMachineName: stateMachineNameOf(scope),
      definitionBody: sfn.DefinitionBody.fromChainable(continueRun.next(ended)),
      timeout: Duration.days(14),
      logs: { destination: createVendedLogGroup(this, `states/${stateMachineNameOf(scope)}`), level: sfn.LogLevel.ALL },
    });
    acknowledge(this.stateMachine, {
      SF2: 'It only calls one function again and again; the ledger has the timing of each node.',
      IAM5: "Log delivery has no resource-level permissions, and CDK's invoke grant covers the function's versions.",
    });
  }
}
