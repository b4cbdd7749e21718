import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { Annotations, Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import type { ErrorCode } from '../error-codes.js';
import { UsageError } from '../errors.js';
import type { Project } from '../project/manifest.js';
import { faultyNodes } from '../project/node-fault.js';
import { badProps } from './bad-props.js';
import { parseScriptArguments } from './bundles.js';
import type { ProjectProps } from './props.js';

export interface ParseRequest {
  readonly root: string;
  readonly vars: Readonly<Record<string, unknown>>;
  readonly target: { readonly name: string; readonly schema?: string };
  readonly answerFile: string;
}

export type ParseAnswer =
  Omit<ParsedProject, 'root'> | { readonly error: { readonly code: ErrorCode; readonly message: string } };

export interface ParsedProject extends Project {
  /** The files that a run reads, relative to `root`. Nothing else of the folder is deployed. */
  readonly files: readonly string[];
  /** Email addresses. */
  readonly notify: readonly string[];
}

/** Parses and checks the project, so that a fault in it fails the synth and not the night's run. */
export function readProject(
  scope: Construct,
  { project, vars = {}, targetName = 'default', targetSchema }: ProjectProps,
): ParsedProject {
  const root = resolve(project);
  if (Token.isUnresolved(JSON.stringify([vars, targetName, targetSchema]))) {
    throw badProps(scope, 'vars, targetName and targetSchema are needed at synth, so they cannot hold tokens.');
  }
  const answer = parseInChildProcess({ root, vars, target: { name: targetName, schema: targetSchema } });
  if ('error' in answer) {
    throw new UsageError(answer.error.code, `The project in ${root} cannot be deployed.\n${answer.error.message}`);
  }
  for (const notice of answer.manifest.notices) Annotations.of(scope).addInfo(notice);
  for (const { kind, name, fault } of faultyNodes(answer.manifest)) {
    Annotations.of(scope).addWarningV2(
      'annals:faultyNode',
      `The ${kind} ${name} fails in each run that selects it. ${fault.message}`,
    );
  }
  return { root, ...answer };
}

function parseInChildProcess(request: Omit<ParseRequest, 'answerFile'>): ParseAnswer {
  const folder = mkdtempSync(join(tmpdir(), 'annals-parse-'));
  const answerFile = join(folder, 'answer.json');
  try {
    execFileSync(process.execPath, parseScriptArguments(), { input: JSON.stringify({ ...request, answerFile }) });
    return JSON.parse(readFileSync(answerFile, 'utf8'));
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
