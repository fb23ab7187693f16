hystrix:
  command:
    default:
      execution.isolation.thread.timeoutInMilliseconds: ${TIMEOUT_MS:800}
    "[OrderClient#get(String)]":
      circuitBreaker:
        requestVolumeThreshold: "10"
---
spring.config.activate.on-profile: prod
hystrix.threadpool.orders.coreSize: 60
