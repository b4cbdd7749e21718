snapshots:
  - name: products_snapshot
    relation: ref('products')
    config:
      unique_key: product_id
      strategy: check
      check_cols: all
      hard_deletes: invalidate
  - name: orders_snapshot
    relation: ref('orders')
    config:
      unique_key: order_id
      strategy: check
      check_cols: all
      hard_deletes: invalidate
