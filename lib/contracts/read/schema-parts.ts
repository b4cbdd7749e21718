import { z } from 'zod';
import { findProblems, type Problem } from '../../files/validate.js';
import type { YamlPath } from '../../files/yaml/yaml.js';

// What the schemas of a contract, its rules and its metadata are made of.

export const text = z.string().optional();
export const texts = z.array(z.string()).optional();
export const wholeNumber = z.number().refine(Number.isInteger, 'must be a whole number');
export const number = z.number().optional();
export const mapping = z.record(z.string(), z.unknown());

export function isDistinct(items: readonly unknown[]): boolean {
  return new Set(items).size === items.length;
}

export function problemsOf(schema: z.ZodType, value: unknown, path: YamlPath): Problem[] {
  return [...findProblems(schema, value, { path }).problems];
}
