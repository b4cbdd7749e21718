import { chromium } from 'playwright-core';
import { suiteNeeding } from './needs.js';
import { findProgram } from './servers.js';

const FLAGS = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
];

const CHROMIUM = findProgram('chromium');

export const describeWithChromium = suiteNeeding(CHROMIUM, 'chromium on the PATH');

export function launchChromium() {
  return chromium.launch({ executablePath: CHROMIUM, args: FLAGS });
}
