spring.profiles: prod
hystrix.command.default.circuitBreaker.requestVolumeThreshold: 90
hystrix.command.default.metrics.rollingStats.numBuckets: several
---
app: {readTimeout: 9000, sleepWindow: 9s}
hystrix.command.default:
  circuitBreaker.requestVolumeThreshold: 50
  circuitBreaker.sleepWindowInMilliseconds: ${app.sleep-window:5000}
  execution.isolation.thread.timeoutInMilliseconds: ${app.read-timeout:500}
  execution.isolation.strategy: semaphore
  metrics.rollingStats.numBuckets: 10
  threadPoolKeyOverride: all
  fallback.isolation.semaphore.maxConcurrentRequests: 010
