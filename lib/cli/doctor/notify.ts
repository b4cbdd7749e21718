import { messageOf } from '../../errors.js';
import type { Project } from '../../project/manifest.js';
import type { Webhook } from '../../project/webhook.js';
import { addressOf } from '../../run/notify/post.js';
import { type Finding, okFinding } from './finding.js';

const SERVICE_HOSTS = [
  { type: 'slack', hosts: /^hooks\.slack(-gov)?\.com$/ },
  { type: 'teams', hosts: /\.(logic\.azure\.com|powerplatform\.com|webhook\.office\.com)$/ },
] as const;
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** It sends nothing, and shows no part of an address. */
export function checkNotify(project: Project, isDeployed: boolean): Finding[] {
  const { webhooks = [], consoleUrl, target } = project.manifest;
  if (webhooks.length === 0) return [];
  if (target.isDisposable) return [okFinding('notify', 'This target is disposable, so it sends no messages.')];
  if (isDeployed) {
    return webhooks.map(({ urlEnv }) =>
      okFinding(`webhook ${urlEnv}`, 'Its address is in Secrets Manager, and was not read.'),
    );
  }
  const findings = webhooks.map((webhook) => checkWebhook(project, webhook));
  if (consoleUrl) return findings;
  const fix = "Set console_url in annals.yml to the console's address.";
  return [...findings, { status: 'warn', subject: 'notify', message: 'Messages from here link to no page.', fix }];
}

function checkWebhook(project: Project, webhook: Webhook): Finding {
  const subject = `webhook ${webhook.urlEnv}`;
  const warning = (message: string, fix: string): Finding => ({ status: 'warn', subject, message, fix });
  let address: URL;
  try {
    address = addressOf(project, webhook);
  } catch (error) {
    return warning(messageOf(error), "Set it to the webhook's address, or limit the webhook with targets.");
  }
  const service = SERVICE_HOSTS.find(({ hosts }) => hosts.test(address.hostname))?.type ?? webhook.type;
  if (service !== webhook.type) {
    return warning(`Its address is one of ${service}, and its type is ${webhook.type}.`, `Set type: ${service}.`);
  }
  if (address.protocol === 'http:' && !LOOPBACK.test(address.hostname)) {
    return warning('Its address and its messages travel unencrypted.', 'Use an address that starts with https://.');
  }
  return okFinding(subject, 'Its variable holds an address. No message was sent.');
}
