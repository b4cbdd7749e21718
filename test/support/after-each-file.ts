import { afterAll } from 'vitest';
import { stopIdleEmbedded } from './embedded-pool.js';

afterAll(stopIdleEmbedded);
