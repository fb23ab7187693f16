# Settings for the checkout service.
version: 1

defaults:
  timeout: 800ms
  min_calls: 10

commands:
  users: &reads
    timeout: 200ms
    attempts: 3
  orders:
    <<: *reads
    policy: adaptive
    bulkhead: database
  reports:
    timeout: off
    mode: forced_open
    sleep: 0s

bulkheads:
  database:
    max_concurrent: 20
    queue: 5

routes:
  - name: users
    prefix: /users
    strip_prefix: true
    upstream: http://127.0.0.1:9001
    fallback:
      status: 200
      headers:
        content-type: application/json
      body: '{"name": "guest"}'
  - name: site
    host: Shop.example.com
    upstream: http://127.0.0.1:9002
