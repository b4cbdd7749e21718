import { cpSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { synthesize } from '../support/cloud-assembly.js';
import { APPROVER, deploy, describeDeployed } from '../support/deployment.js';
import { contains } from '../support/scenario.js';
import { scratchFolder } from '../support/scratch-folder.js';
import { cliAgainst, serveStack } from '../support/stack-services.js';

const STORY = 'test/scenarios/stories/income';
const [createSources, , correctSources] = JSON.parse(readFileSync(join(STORY, 'story.json'), 'utf8')).steps;
const replaySteps = JSON.parse(readFileSync(join(STORY, 'replay.json'), 'utf8')).steps.filter(({ json }) => json);
const CSV = 'seeds/income_report_versions.csv';

function assemblyOf(project: string) {
  const assembly = synthesize(project);
  onTestFinished(assembly.remove);
  return assembly;
}

const filesIn = (folder: string) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(folder, join(entry.parentPath, entry.name)));

describeDeployed('the income story, through what cdk deploy ships', () => {
  it('records three versions and their approvals in the database, S3 and DynamoDB', { timeout: 300_000 }, async () => {
    const project = scratchFolder({
      'profiles.yml': 'default: {outputs: {dev: {password: hunter2}}}',
      '.env': 'KEY=hunter2',
    });
    cpSync(join(STORY, 'project'), project, { recursive: true });
    const aws = await deploy(assemblyOf(project));
    const clothing = () =>
      aws.sql(
        "select version, income, correct_version from history.income where product_category = 'clothing' order by version",
        'reader',
      );
    await aws.sql(`create schema app; ${createSources.sql}`);

    // The first night finds the cluster asleep, and its event comes twice.
    aws.dataApi.pause();
    const first = await aws.fire('nightly', '2022-01-30T02:00:00Z');
    expect(first).toMatchObject({ status: 'success', warnings: [] });
    expect(first.nodes).toContainEqual(
      expect.objectContaining({ name: 'costs_snapshot', kind: 'snapshot', opened: 7, error: null }),
    );
    await aws.sql(correctSources.sql);
    expect(await aws.fire('nightly', '2022-01-30T02:00:00Z')).toMatchObject({ run: first.run, status: 'success' });
    expect(await clothing()).toEqual([['1', '100', 'false']]);

    await aws.fire('nightly', '2022-02-03T02:00:00Z');
    cpSync(join(STORY, 'fixed-formula'), project, { recursive: true });
    await aws.update(assemblyOf(project));
    expect(await aws.invoke({})).toMatchObject({ status: 'success' });
    expect(
      await aws.sql('select product_category, income from history.income order by version, income', 'reader'),
    ).toEqual(
      [100, 200, 300, 50, 150, 200, 52, 152, 202].map((income, row) => [
        ['clothing', 'electronics', 'books'][row % 3],
        `${income}`,
      ]),
    );

    // The approval arrives as a seed file, which names the version by its time.
    const [[time] = []] = await aws.sql(
      "select to_char(max(recorded_at), 'MM/DD/YY HH24:MI:SS') from history.income",
      'reader',
    );
    cpSync(join(STORY, 'approved'), project, { recursive: true });
    writeFileSync(
      join(project, CSV),
      readFileSync(join(project, CSV), 'utf8').replace('02/10/22 08:00:00', time ?? ''),
    );
    await aws.update(assemblyOf(project));
    expect(await aws.invoke({ job: 'nightly' })).toMatchObject({ status: 'success' });
    expect(await clothing()).toEqual([
      ['1', '100', 'false'],
      ['2', '50', 'false'],
      ['3', '52', 'true'],
    ]);

    const approval = { action: 'approve', report: 'income', period: 'January 2022' };
    expect(await aws.post({ ...approval, version: 2, comment: 'As closed' })).toMatchObject({ status: 200 });
    expect(await clothing()).toEqual([
      ['1', '100', 'false'],
      ['2', '50', 'true'],
      ['3', '52', 'false'],
    ]);
    const unarchived = () => aws.sql('select source from annals.archive_queue', 'run');
    expect(await unarchived()).toEqual([['approvals']]);
    expect(await aws.playExecution()).toMatchObject({ ending: 'Succeed' });
    expect(await unarchived()).toEqual([]);
    expect(await aws.post({ ...approval, version: 9 })).toMatchObject({
      status: 400,
      body: { error: { message: expect.stringContaining('January 2022') } },
    });
    await aws.fire('nightly', '2022-02-12T02:00:00Z');
    expect(await aws.sql('select income from history.income_approved order by 1', 'reader')).toEqual([
      ['50'],
      ['150'],
      ['200'],
    ]);
    expect(await aws.invoke({ command: 'verify' })).toMatchObject({
      status: 'success',
      nodes: [{ name: 'verify', status: 'pass' }],
    });

    expect(await aws.approvalItems()).toMatchObject([
      { period: ['January 2022'], version: 3, by: CSV, verified: false, comment: 'Approved by sales' },
      { period: ['January 2022'], version: 2, by: APPROVER, verified: true, comment: 'As closed' },
    ]);
    const writers = aws.gateway.calls.filter(({ headers }) => `${headers['x-amz-target']}`.endsWith('PutItem'));
    expect(writers.map(({ caller }) => caller?.functionName)).toEqual([
      aws.outputs.ApprovalsFunctionName,
      expect.stringContaining('SignedApprovals'),
    ]);

    const keys = await aws.archiveKeys();
    const batches = await aws.sql(
      'select name, id, number from annals.tables join annals.batches on table_id = id order by 1, 3',
      'reader',
    );
    expect(batches.map(([name, , number]) => `${name} ${number}`)).toEqual([
      'costs_snapshot 1',
      'costs_snapshot 2',
      'income 1',
      'income 2',
      'income 3',
      'revenues_snapshot 1',
    ]);
    for (const [, id, number] of batches) {
      const [table, batch] = [`annals/income/analytics/tables/${id}`, number?.padStart(10, '0')];
      expect(keys).toContain(`${table}/entries/${batch}.json`);
      expect(keys).toContainEqual(expect.stringMatching(`^${table}/opened/${batch}-[0-9a-f]{64}\\.parquet$`));
    }

    const glueTables = await aws.glueTables();
    expect(glueTables.flatMap(({ Name, TableType }) => (TableType === 'VIRTUAL_VIEW' ? Name : [])).sort()).toEqual(
      ['costs_snapshot', 'income', 'income_approved', 'income_current', 'revenues_snapshot']
        .flatMap((name) => [name, `${name}_exact`])
        .sort(),
    );
    expect(aws.gateway.calls.filter(({ body }) => body.includes('TableInput'))).toHaveLength(glueTables.length);

    expect(aws.events.map(({ type, detail }) => [type, detail.period, detail.version])).toEqual(
      [1, 2, 3].map((version) => ['awaiting_approval', 'January 2022', version]),
    );
    expect(aws.messages).toHaveLength(3);
    expect(aws.messages[0]).toMatchObject({
      subject: 'Annals: awaiting approval',
      text: expect.stringContaining('Version 1 of income for January 2022 awaits approval.'),
    });

    // The end of replay.json, which begins as this story does.
    serveStack(aws);
    const { cli } = cliAgainst(aws.gateway.url);
    expect(replaySteps.map(({ command }) => command)).toEqual(['replay', 'replay', 'explain']);
    for (const step of replaySteps) {
      if (step.sql) await aws.sql(step.sql);
      const { status, stdout, output } = await cli(step.command, ...step.args, '--json', '--stack', 'Annals');
      expect(status, output).toBe(0);
      expect(contains(JSON.parse(stdout), step.json), output).toBe(true);
      for (const words of step.says ?? []) expect(output).toContain(words);
    }

    const ledgerSql = filesIn('lib/ledger').filter((file) => file.endsWith('.sql'));
    for (const resource of aws.cloud().ofType('Lambda::Function')) {
      const asset = aws.cloud().assetOf(resource);
      const data = /Run|Approvals/.test(resource.id) ? ['manifest.json', ...ledgerSql, `project/${CSV}`] : [];
      expect(filesIn(asset).sort()).toEqual(['index.mjs', ...data].sort());
      expect(filesIn(asset).filter((file) => readFileSync(join(asset, file), 'utf8').includes('hunter2'))).toEqual([]);
      expect(statSync(join(asset, 'index.mjs')).size).toBeLessThan(2_000_000);
    }
  });
});
