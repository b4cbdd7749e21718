seeds:
  - name: products
    description: Stands in for a table that is overwritten. Change a price and build again to see history grow.
    config:
      column_types: { price: "numeric(10,2)" }
    columns:
      - name: product_id
        data_tests: [unique, not_null]
  - name: orders
    columns:
      - name: order_id
        data_tests: [unique, not_null]
