// Package dashboard shows an engine or a fleet live: as a page, as a feed of the records of package
// feed, and as the feed that Hystrix's dashboard and Turbine read.
//
//	mux.Handle("/debug/seawall/", dashboard.Handler(eng))
//	mux.Handle("GET /hystrix.stream", dashboard.HystrixStream(eng))
//
// Each handler encodes a tick once however many clients it has, and not at all while it has none. A
// slow client misses ticks and harms no other; a stalled one is dropped. Feeds end when their source
// closes or their server shuts down.
//
// [feed.Sample] gives what the native feed would, as a value.
package dashboard
