{% snapshot costs_snapshot %}

{{ config(unique_key='cost_id', strategy='timestamp', updated_at='updated_at',
          target_schema='snapshots') }}

select * from {{ source('app', 'costs') }}

{% endsnapshot %}
