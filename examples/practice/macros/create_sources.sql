{# Makes the two tables that an application would own. #}
{% macro create_sources() %}
  {% call statement('create_sources') %}
    create schema if not exists app;

    create table app.customers (id integer primary key, name text, email text, region text);
    insert into app.customers values
      (1, 'First Customer', 'first@example.com', 'EU'),
      (2, 'Second Customer', 'second@example.com', 'EU'),
      (3, 'Third Customer', 'third@example.com', 'US');

    create table app.orders (id integer primary key, customer_id integer references app.customers, month text, amount integer);
    insert into app.orders values
      (101, 1, '2026-01', 1000),
      (102, 2, '2026-01', 400),
      (103, 3, '2026-01', 2000),
      (104, 1, '2026-02', 700);
  {% endcall %}
  {% do adapter.commit() %}
{% endmacro %}
