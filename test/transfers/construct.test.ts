import { aws_dynamodb as dynamodb, aws_ec2 as ec2, Stack, aws_secretsmanager as secrets } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { AwsSolutionsChecks } from 'cdk-nag';
import { describe, expect, it, onTestFinished } from 'vitest';
import { Annals, type AnnalsProps, TransferConnection } from '../../lib/cdk/index.js';
import { type Json, testApp } from '../support/cloud-assembly.js';
import { scratchFolder } from '../support/scratch-folder.js';
import { contractFile, ID, transfersFile } from '../support/transfers.js';

const TRANSFERS = {
  out: { from: 'app.people', to: { connection: 'other', table: 'hot' } },
  cached: { contract: 'out', from: 'app.people', to: { connection: 'dynamo', table: 'people' } },
  land: { from: 's3://drop/in/who?.csv', to: 'raw.people' },
};

function build(props: (stack: Stack) => Partial<AnnalsProps>, transfers: object = TRANSFERS) {
  const { app, remove } = testApp();
  onTestFinished(remove);
  const stack = new Stack(app, 'Data');
  const files = { 'dbt_project.yml': 'name: shop', ...contractFile('out', [ID]), ...transfersFile(transfers) };
  const annals = new Annals(stack, 'History', { project: scratchFolder(files), ...props(stack) });
  return { app, stack, annals };
}

describe('the construct with transfers', () => {
  it('gives the network and the rights to the transfer function alone', () => {
    const { app, stack, annals } = build((scope) => {
      const partitionKey = { name: 'id', type: dynamodb.AttributeType.NUMBER };
      return {
        transferVpc: new ec2.Vpc(scope, 'Theirs'),
        transferConnections: {
          dynamo: TransferConnection.dynamoDb({ people: new dynamodb.TableV2(scope, 'Cache', { partitionKey }) }),
        },
        lineage: {
          url: 'https://catalogue.example.com',
          apiKey: secrets.Secret.fromSecretNameV2(scope, 'Key', 'lineage-key'),
        },
      };
    });
    expect(annals.transferFunction?.connections.securityGroups).toHaveLength(1);
    const template = Template.fromStack(stack);
    const idsWith = (type: string, words: string) =>
      Object.entries<Json>(template.findResources(type)).flatMap(([id, resource]) =>
        JSON.stringify(resource).includes(words) ? id : [],
      );
    const ofTransfer = [expect.stringContaining('TransfersTransfer')];
    expect(idsWith('AWS::Lambda::Function', 'VpcConfig')).toEqual(ofTransfer);
    // biome-ignore lint/suspicious/noTemplateCurlyInString: this is how a policy spells a literal question mark
    for (const words of ['dynamodb:BatchWriteItem', 'Connectionother', 'drop/in/who${?}.csv']) {
      expect(idsWith('AWS::IAM::Policy', words), words).toEqual(ofTransfer);
    }
    expect(idsWith('AWS::IAM::Policy', 'lineage-key')).toEqual([expect.stringContaining('RunRole')]);
    const findings = new AwsSolutionsChecks(app).validateScope(annals).violations;
    expect(findings.map(({ ruleName }) => ruleName)).toEqual([]);
  });

  it.each<[string, (stack: Stack) => Partial<AnnalsProps>, object?]>([
    ['Did you mean other?', () => ({ transferConnections: { othr: TransferConnection.dynamoDb({}) } })],
    ['has the type postgres', () => ({ transferConnections: { other: TransferConnection.dynamoDb({}) } })],
    ['lacks the table people', () => ({ transferConnections: { dynamo: TransferConnection.dynamoDb({}) } })],
    ['No contract has the id gone', () => ({}), { gone: TRANSFERS.out }],
  ])('says at synth: %s', (words, props, transfers) => {
    expect(() => build(props, transfers)).toThrow(words);
  });
});
