version: 1

defaults:
  timeout: 800ms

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

bulkheads:
  database:
    max_concurrent: 20
    queue: 5
