# Settings for the checkout service.
spring:
  application.name: checkout
info:
  version: @project.version@
app:
  password: ${NOT_SET_ANYWHERE}
  hosts: [a, b]

hystrix:
  command:
    default:
      execution.isolation.thread.timeoutInMilliseconds: 800
      circuitBreaker:
        requestVolumeThreshold: "10"
    "[OrderClient#get(String)]":
      execution:
        isolation.thread:
          timeoutInMilliseconds: ${ORDER_TIMEOUT_MS:2500}
      threadPoolKeyOverride: orders
    com.shop.Users:
      execution.isolation.strategy: SEMAPHORE
      circuitBreaker.sleepWindowInMilliseconds: 0
  threadpool.orders:
    coreSize: 20
    maxQueueSize: 100
hystrix.collapser.Prices.maxRequestsInBatch: 50
---
spring:
  profiles: dev
hystrix.command.default.execution.timeout.enabled: false
---
spring.config.activate.on-profile: prod
hystrix.threadpool.orders.coreSize: 60
