// Package seawall protects a service from its dependencies, and shows how each one is doing.
//
// # Guard a call
//
// Make one [Engine], define a [Command] for each thing that can fail on its own, and call through it
// with [Do] or [Command.Run]. A call gets a timeout, a limit on concurrency and a circuit breaker. It
// passes through these, from the outside in:
//
//	request cache → fallback → retry → hedge → breaker → rate → bulkhead → timeout → your function
//
// [Go] makes the call in the background, and [Cached] shares it within a request. [Engine.DefineKeyed]
// makes commands on demand, one for each host or shard. The packages under adapter guard HTTP, gRPC and
// databases in one line each, and [Call] is how to write another.
//
// # Say what matters
//
// With [WithOperation] and [WithTenant], an open circuit refuses only the calls that are failing. With
// [WithPriority] and the tenant, a limit refuses the least important call of the heaviest tenant.
//
// # Handle errors
//
// Your function's error comes back unchanged. Seawall's own match [ErrOpen], [ErrTimeout],
// [ErrRejected] or [ErrLimited]. [Fallback] and [FallbackValue] answer in place of any of them. Return [BadRequest] for
// an error that is the caller's fault, and [Permanent] for one that no retry would mend.
//
// Only evidence about the dependency opens a circuit. Impatient callers, our own limits and answers such as
// [database/sql.ErrNoRows] do not, and [Answers] names more of those.
//
// # Change settings
//
// In a [Config], zero inherits and [Off] disables. Later layers win, field by field: [Defaults],
// [Options].Defaults, a file's defaults, the command's own Config, the file's entry for the command,
// and [Engine.Override]. Package config reads the files, and any layer can change while calls run.
//
// # Watch
//
// [Command.Status] and [Engine.Statuses] describe the present. [Feeds] has streams of events, buckets,
// snapshots and transitions, and LogTransitions writes the last to a log. Packages dashboard
// and adapter/seawallprom serve all this over HTTP.
//
// Every type here is safe for concurrent use.
package seawall
