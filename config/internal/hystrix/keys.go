package hystrix

// A knownProperty is the part of a key that follows the name of a command, pool or collapser.
type knownProperty struct {
	name string
	// key is the setting in our YAML that it has a say in, and field is where its value goes.
	key   string
	field func(*terms) any
	// ignored says why it does not apply, if it does not.
	ignored string
}

const (
	strategyProperty  = "execution.isolation.strategy"
	semaphoreProperty = "execution.isolation.semaphore.maxConcurrentRequests"
	poolKeyProperty   = "threadPoolKeyOverride"
)

const (
	alwaysCanceled = "a call's context is always canceled"
	noSamples      = "percentiles are taken from every call"
	commandWindows = "the command's own windows are used"
)

var commandProperties = []knownProperty{
	{name: strategyProperty, key: "isolation", field: func(t *terms) any { return &t.Isolation }},
	{name: "execution.isolation.thread.timeoutInMilliseconds", key: "timeout", field: func(t *terms) any { return &t.Timeout }},
	{name: "execution.timeout.enabled", key: "timeout", field: func(t *terms) any { return &t.timed }},
	{name: semaphoreProperty, key: "max_concurrent", field: func(t *terms) any { return &t.MaxConcurrent }},
	{name: poolKeyProperty, key: "bulkhead", field: func(t *terms) any { return &t.Bulkhead }},
	{name: "fallback.enabled", key: "fallbacks", field: func(t *terms) any { return &t.Fallbacks }},
	{name: "fallback.isolation.semaphore.maxConcurrentRequests", key: "max_fallbacks", field: func(t *terms) any { return &t.MaxFallbacks }},
	{name: "circuitBreaker.requestVolumeThreshold", key: "min_calls", field: func(t *terms) any { return &t.MinCalls }},
	{name: "circuitBreaker.errorThresholdPercentage", key: "error_percent", field: func(t *terms) any { return &t.ErrorPercent }},
	{name: "circuitBreaker.sleepWindowInMilliseconds", key: "sleep", field: func(t *terms) any { return &t.Sleep }},
	{name: "circuitBreaker.enabled", key: "mode", field: func(t *terms) any { return &t.breaker }},
	{name: "circuitBreaker.forceOpen", key: "mode", field: func(t *terms) any { return &t.forceOpen }},
	{name: "circuitBreaker.forceClosed", key: "mode", field: func(t *terms) any { return &t.forceClosed }},
	{name: "metrics.rollingStats.timeInMilliseconds", key: "window", field: func(t *terms) any { return &t.Window }},
	{name: "metrics.rollingStats.numBuckets", key: "buckets", field: func(t *terms) any { return &t.Buckets }},
	{name: "metrics.rollingPercentile.timeInMilliseconds", key: "latency_window", field: func(t *terms) any { return &t.LatencyWindow }},
	{name: "metrics.rollingPercentile.enabled", key: "latency_window", field: func(t *terms) any { return &t.percentiles }},
	{name: "metrics.rollingPercentile.numBuckets", key: "latency_buckets", field: func(t *terms) any { return &t.LatencyBuckets }},
	{name: "metrics.healthSnapshot.intervalInMilliseconds", key: "snapshot_interval", field: func(t *terms) any { return &t.SnapshotInterval }},
	{name: "requestCache.enabled", key: "cache", field: func(t *terms) any { return &t.Cache }},

	{name: "execution.isolation.thread.interruptOnTimeout", ignored: alwaysCanceled},
	{name: "execution.isolation.thread.interruptOnFutureCancel", ignored: alwaysCanceled},
	{name: "execution.isolation.thread.interruptOnCancel", ignored: alwaysCanceled},
	{name: "metrics.rollingPercentile.bucketSize", ignored: noSamples},
	{name: "requestLog.enabled", ignored: "there is no request log"},
}

var poolProperties = []knownProperty{
	{name: "coreSize", key: "max_concurrent", field: func(t *terms) any { return &t.coreSize }},
	{name: "maximumSize", key: "max_concurrent", field: func(t *terms) any { return &t.maximumSize }},
	{name: "allowMaximumSizeToDivergeFromCoreSize", key: "max_concurrent", field: func(t *terms) any { return &t.diverge }},
	{name: "maxQueueSize", key: "queue", field: func(t *terms) any { return &t.queueSize }},
	{name: "queueSizeRejectionThreshold", key: "queue", field: func(t *terms) any { return &t.queueThreshold }},

	{name: "keepAliveTimeMinutes", ignored: "goroutines are not kept in a pool"},
	{name: "metrics.rollingStats.timeInMilliseconds", ignored: commandWindows},
	{name: "metrics.rollingStats.numBuckets", ignored: commandWindows},
}

var collapserProperties = []knownProperty{
	{name: "maxRequestsInBatch", key: "batch_size", field: func(t *terms) any { return &t.BatchSize }},
	{name: "timerDelayInMilliseconds", key: "batch_delay", field: func(t *terms) any { return &t.BatchDelay }},

	{name: "requestCache.enabled", ignored: "a collapser follows its command's requestCache.enabled"},
	{name: "metrics.rollingStats.timeInMilliseconds", ignored: commandWindows},
	{name: "metrics.rollingStats.numBuckets", ignored: commandWindows},
	{name: "metrics.rollingPercentile.enabled", ignored: commandWindows},
	{name: "metrics.rollingPercentile.timeInMilliseconds", ignored: commandWindows},
	{name: "metrics.rollingPercentile.numBuckets", ignored: commandWindows},
	{name: "metrics.rollingPercentile.bucketSize", ignored: noSamples},
}
