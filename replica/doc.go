// Package replica spreads a service's calls over its replicas, and routes them around the bad ones.
//
// The service has one command, which holds the timeout, retries, hedging and rate limit. Each replica
// has a command and a circuit of its own, named "service@address".
//
//	orders := eng.MustDefine("orders", seawall.Config{})
//	set, err := replica.New(orders, "10.0.0.1:8080", "10.0.0.2:8080", "10.0.0.3:8080")
//	// handle err
//	order, err := replica.Do(ctx, set, func(ctx context.Context, address string) (Order, error) {
//		return fetchOrder(ctx, address, id)
//	})
//
// [Set.Update] changes the list, and [Resolve] follows a DNS name. For HTTP, give the set to the
// transport in package seawallhttp.
//
// A call goes to the least busy of a few replicas drawn at random. A replica that fails, is slow or answers with
// errors more often than the others gets fewer calls. One that keeps failing calls that another answers is
// ejected: its circuit opens. Trouble that all replicas share is left to the service's circuit.
// There is nothing to tune.
package replica
