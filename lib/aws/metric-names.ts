export const NAMESPACE = 'Annals';

/** Each has the dimension `Deployment`. `JobSucceeded` also has `Job`, and `JobOverdue` has `Job` and `Schedule`. */
export type MetricName =
  | 'RunsSucceeded'
  | 'RunsFailed'
  | 'RunSeconds'
  | 'RowsWritten'
  | 'ArchiveLagSeconds'
  | 'JobSucceeded'
  | 'JobOverdue'
  | 'WebhooksFailed';
