version: 1
defaults:
  group: shop
  policy: Adaptive
  mode: forced_closed
  timeout: 1.5 s
  isolation: goroutine
  max_concurrent: 1_000
  queue: 0
  bulkhead: all
  window: 1m
  buckets: 60
  latency_window: off
  latency_buckets: 3
  snapshot_interval: 10ms
  min_calls: 0
  error_percent: 29%
  slow_call: 2s
  slow_percent: off
  streak: 5
  sleep: 0
  max_sleep: 1h
  probes: 2
  probe_successes: 3
  ramp: 10s
  attempts: 4
  backoff: 0s
  max_backoff: off
  retry_percent: 200
  fallbacks: no
  max_fallbacks: 0
  cache: false
  batch_size: 100
  batch_delay: 0
  collapser: Prices
bulkheads:
  all: {max_concurrent: off, queue: 7}
