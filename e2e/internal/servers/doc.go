// Package servers runs real databases on loopback for tests, and breaks them.
package servers
