zuul.semaphore.max-semaphores: 400
hystrix.command.default.execution.isolation.thread.timeoutInMilliseconds: 8000
