import type { aws_dynamodb as dynamodb, aws_rds as rds, aws_secretsmanager as secretsmanager } from 'aws-cdk-lib';

export interface DataApiConnectionProps {
  /** Aurora PostgreSQL 15 or later, with the Data API on, in this account and region. */
  readonly cluster: rds.IDatabaseCluster;
  /** The login. Import it by its complete ARN. */
  readonly secret: secretsmanager.ISecret;
  readonly database: string;
}

type Destination =
  | { readonly type: 'url'; readonly secret: secretsmanager.ISecret }
  | ({ readonly type: 'data-api' } & DataApiConnectionProps)
  | { readonly type: 'dynamodb'; readonly tables: Readonly<Record<string, dynamodb.ITable>> };

/** Where a connection of annals.yml leads once it is deployed. */
export class TransferConnection {
  /** @internal */
  readonly destination: Destination;

  private constructor(destination: Destination) {
    this.destination = destination;
  }

  /** The secret holds a postgres:// URL, or a login as RDS writes it. It is read at each transfer. */
  static url(secret: secretsmanager.ISecret): TransferConnection {
    return new TransferConnection({ type: 'url', secret });
  }

  /** Needs no VPC. */
  static dataApi(props: DataApiConnectionProps): TransferConnection {
    return new TransferConnection({ type: 'data-api', ...props });
  }

  /** The tables, by the names that annals.yml has for them. */
  static dynamoDb(tables: Readonly<Record<string, dynamodb.ITable>>): TransferConnection {
    return new TransferConnection({ type: 'dynamodb', tables });
  }
}
