import { z } from 'zod';

const outputsSchema = z.object({
  Deployment: z.string(),
  Project: z.string(),
  TargetSchema: z.string(),
  RunFunctionName: z.string(),
  ApprovalsFunctionName: z.string(),
  ApprovalsUrl: z.string(),
  StateMachineArn: z.string(),
  ClusterArn: z.string(),
  SecretArn: z.string(),
  Database: z.string(),
  BucketName: z.string(),
  ArchivePrefix: z.string(),
  ApprovalsTableName: z.string(),
  TopicArn: z.string(),
  DeadLetterQueueUrl: z.string(),
  GlueDatabaseName: z.string().optional(),
  TransferFunctionName: z.string().optional(),
  // Only on a cluster that the deployment made.
  LoaderSecretArn: z.string().optional(),
  ReaderSecretArn: z.string().optional(),
  // Only with the console.
  ConsoleUrl: z.string().optional(),
  ConsoleCallbackUrl: z.string().optional(),
  ConsoleFunctionName: z.string().optional(),
  ConsoleSecretArn: z.string().optional(),
  UserPoolId: z.string().optional(),
});

/** A deployment's stack outputs. The construct puts its path before each name, as in `HistoryRunFunctionName`. */
export type Outputs = z.infer<typeof outputsSchema>;

const MARK = 'RunFunctionName';

/** The deployments among a stack's outputs, by the prefix of their names. */
export function deploymentsIn(stackOutputs: Readonly<Record<string, string>>): Map<string, Outputs> {
  const prefixes = Object.keys(stackOutputs).flatMap((key) => (key.endsWith(MARK) ? key.slice(0, -MARK.length) : []));
  return new Map(
    prefixes.flatMap((prefix) => {
      const own = Object.keys(outputsSchema.shape).map((key) => [key, stackOutputs[prefix + key]]);
      const { data } = outputsSchema.safeParse(Object.fromEntries(own));
      return data ? [[prefix, data] as const] : [];
    }),
  );
}
