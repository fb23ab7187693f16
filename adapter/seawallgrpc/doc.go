// Package seawallgrpc guards gRPC clients and servers, with a command for each method.
//
// Unknown, DeadlineExceeded, Internal, Unavailable and DataLoss are failures, and on a client so is
// ResourceExhausted. The other codes say that the request was at fault, and leave health alone.
//
// The status of a call that ran comes back unchanged. Seawall's own errors are statuses too: Unavailable
// for [seawall.ErrOpen], ResourceExhausted for [seawall.ErrRejected] and [seawall.ErrLimited], and
// DeadlineExceeded for [seawall.ErrTimeout]. In the process that made them they also match those with
// [errors.Is].
//
// Unless a setting says otherwise, a client waits until the caller's deadline or else for a minute, and a server
// has no timeout and no circuit.
//
// The timeout covers the opening of a stream, and never cuts one that is open. A stream holds no bulkhead slot,
// and is judged by its status, however late that comes.
//
// Every type here is safe for concurrent use.
package seawallgrpc
