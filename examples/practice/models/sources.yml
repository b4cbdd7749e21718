sources:
  - name: app
    tables:
      - name: customers
      - name: orders
