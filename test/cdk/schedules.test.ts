import { describe, expect, it } from 'vitest';
import { lastDue } from '../../lib/aws/schedule.js';
import { scheduleFault } from '../../lib/cdk/checks/schedule.js';

const faultOf = (schedule: string) => scheduleFault(schedule, 'UTC');

describe('a schedule', () => {
  const GOOD = [
    'cron(0 2 * * ? *)',
    'cron(0/15 8-17 ? * MON-FRI *)',
    'cron(*/5 * * * ? *)',
    'cron(0 20-2 * * ? *)',
    'cron(30 6 L * ? *)',
    'cron(0 6 1W JAN,APR,JUL,OCT ? 2027-2030)',
    'cron(0 6 ? * 6L *)',
    'cron(0 6 ? * 2#1 *)',
    'cron(0 6 ? * sat-sun *)',
    'cron(0 0 29 2 ? *)',
    'rate(1 day)',
    'rate(90 minutes)',
    'at(2028-02-29T02:00:00)',
  ];

  it.each(GOOD)('%s is accepted', (schedule) => {
    expect(faultOf(schedule)).toBeUndefined();
  });

  it.each(GOOD.filter((schedule) => !schedule.startsWith('at')))('%s has a time when it was last due', (schedule) => {
    const moment = new Date('2029-01-01T00:10:00Z');
    expect(lastDue({ name: 'job', schedule, timezone: 'Europe/Paris' }, moment)?.getTime()).toBeLessThan(
      moment.getTime(),
    );
  });

  it.each([
    ['0 2 * * *', 'cron(0 2 * * ? *)'],
    ['cron(0 2 * * *)', 'cron(0 2 * * ? *)'],
    ['30 6 1 * *', 'cron(30 6 1 * ? *)'],
    ['0 2 * * 1-5', 'cron(0 2 ? * MON-FRI *)'],
    ['0 2 * * 0', 'cron(0 2 ? * SUN *)'],
    ['0 2 * * 5-7', 'cron(0 2 ? * FRI,SAT,SUN *)'],
    ['0 2 * * */2', 'cron(0 2 ? * SUN,TUE,THU,SAT *)'],
    ['@daily', 'cron(0 0 * * ? *)'],
    ['cron(0 2 ? * 2)', 'cron(0 2 ? * 2 *)'],
    ['0 2 * * ? *', 'cron(0 2 * * ? *)'],
    ['CRON(0 2 * * ? *)', 'cron(0 2 * * ? *)'],
    ['cron(0 2 * * * *)', 'cron(0 2 * * ? *)'],
    ['cron(0 2 ? * ? *)', 'cron(0 2 * * ? *)'],
    ['cron(0 2 * * MON *)', 'cron(0 2 ? * MON *)'],
  ])('%s is refused with the spelling %s', (schedule, right) => {
    expect(faultOf(schedule)).toContain(`Write ${right}.`);
    expect(faultOf(right)).toBeUndefined();
  });

  it.each([
    ['cron(60 2 * * ? *)', '"60" as its minute'],
    ['cron(0 24 * * ? *)', '"24" as its hour'],
    ['cron(0 2 ? * 0 *)', 'takes 1 to 7'],
    ['cron(0 2 ? * 2#1,6#3 *)', 'day of the week'],
    ['cron(0 2 * JANUARY ? *)', 'JAN to DEC'],
    ['cron(*/0 2 * * ? *)', 'minute'],
    ['cron(0 2 1 * MON *)', 'One must be "?"'],
    ['0 2 1 * 1', 'make two jobs'],
    ['cron(0 2 30 2 ? *)', 'never fire'],
    ['rate(0 hours)', 'whole number'],
    ['rate(1 week)', 'minutes, hours or days'],
    ['at(2027-02-29T02:00:00)', 'not on the calendar'],
    ['every night', 'Write cron(0 2 * * ? *)'],
  ])('%s is refused: %s', (schedule, words) => {
    expect(faultOf(schedule)).toContain(words);
  });
});
