// The peak memory of the built CLI on a snapshot of 200 values of 5 MB.
import { FILES, peakOf } from './peak-memory.js';
import { withWorkbench } from './workbench.js';

await withWorkbench(async (bench) => {
  bench.write(FILES);
  // 100 KB of noise, repeated: neither PostgreSQL's nor Parquet's compression looks that far back.
  await bench.sql(`
    create schema app;
    create table app.items as
    select id, repeat((select string_agg(md5(id || ' ' || n), '') from generate_series(1, 3125) as n), 50) as body
    from generate_series(1, 200) as id`);
  peakOf(bench, 'snapshot');
  peakOf(bench, 'verify');
  peakOf(bench, 'as-of', 'kept', 'now', '--csv');
  await bench.sql('drop schema annals, analytics cascade');
  peakOf(bench, 'restore');
});
