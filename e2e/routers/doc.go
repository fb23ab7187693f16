// Package routers tests the HTTP middleware under real chi, gin and echo routers.
package routers
