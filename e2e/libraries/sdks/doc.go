// Package sdks checks the manual's recipes for SDKs, and their errors, against servers on loopback.
package sdks
