snapshots:
  - name: customers_snapshot
    relation: source('app', 'customers')
    config: { unique_key: id, strategy: check, check_cols: all, hard_deletes: invalidate }
  - name: orders_snapshot
    relation: source('app', 'orders')
    config: { unique_key: id, strategy: check, check_cols: all, hard_deletes: invalidate }
