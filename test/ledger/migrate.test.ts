import { readdirSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { sql } from '../../lib/database/sql.js';
import { migrate } from '../../lib/ledger/migrate.js';
import { DRIVERS, openTestDatabase } from '../support/databases.js';

const FILES = readdirSync('lib/ledger/migrations').sort();

it('numbers the migrations without a gap', () => {
  expect(FILES.map((file) => Number.parseInt(file, 10))).toEqual(FILES.map((_, index) => index + 1));
});

describe.each(DRIVERS)('the ledger on %s', (driver) => {
  it('is made once, by several processes at once, and left alone afterwards', async () => {
    const { database } = await openTestDatabase(driver);
    await Promise.all([migrate(database), migrate(database), migrate(database)]);
    await migrate(database);
    expect((await database.query(sql`select name from annals.migrations order by version`)).flat()).toEqual(FILES);
  });

  it("works with a later release's additions, and refuses its breaking changes", async () => {
    const { database } = await openTestDatabase(driver);
    await migrate(database);
    await database.query(sql`insert into annals.migrations (version, name, breaking) values (900, 'later', false)`);
    await migrate(database);
    await database.query(sql`insert into annals.migrations (version, name, breaking) values (901, 'later', true)`);
    await expect(migrate(database)).rejects.toMatchObject({ code: 'ledger_too_new' });
  });
});
