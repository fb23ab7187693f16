// Package consumer checks the manual's JetStream consumer against a real NATS server.
package consumer
