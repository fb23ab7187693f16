package diagnose

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

// A server that sends an error has answered. So each function here lists the errors with which a server says
// that it cannot serve, and takes the rest to be about one request.

func readPostgres(state, severity string) (_ meaning, cause string) {
	if len(state) != 5 {
		return unknown, ""
	}
	cause = "SQLSTATE " + Shorten(state)
	switch state[:2] {
	case "08", "28", "3D", // connection, authorization, no such database
		"53", "57", "58", "F0", "XX": // resources, shutdown or statement timeout, I/O, configuration, internal
		return outage, cause
	}
	const readOnly = "25006" // as after a failover
	return outageIf(state == readOnly || severity == "FATAL" || severity == "PANIC"), cause
}

func readMySQL(code int) (_ meaning, cause string) {
	cause = "MySQL " + strconv.Itoa(code)
	switch code {
	case 1040, 1129, 1135, 1203, 1226, 1461, // too many connections, threads or statements
		1043, 1044, 1045, 1049, 1130, 1698, 1820, 1862, 3118, 4151, // cannot log in, or no such database
		1021, 1030, 1037, 1041, 1114, 1194, 1195, // disk, memory, or a table that is full or has crashed
		1047, 1053, 1152, 1158, 1159, 1160, 1161, 1184, 1927, 3032, // not ready, shutting down, or the connection broke
		1290, 1836, // read-only
		1969, 3024, // statement timeout
		2002, 2003, 2006, 2013, 9001, 9002, 9005: // from a proxy that has no server
		return outage, cause
	case 1105: // "unknown error", which proxies use for anything
		return unknown, cause
	default:
		return badRequest, cause
	}
}

func readSQLite(extendedCode int) (_ meaning, cause string) {
	const noMemory, readOnly, ioError, corrupt, full, cannotOpen, notADatabase = 7, 8, 10, 11, 13, 14, 26
	code := extendedCode & 0xff
	cannotServe := slices.Contains([]int{noMemory, readOnly, ioError, corrupt, full, cannotOpen, notADatabase}, code)
	return outageIf(cannotServe), "SQLite " + strconv.Itoa(code)
}

type sqlServerError interface {
	SQLErrorNumber() int32
	SQLErrorClass() uint8
}

func readSQLServer(e sqlServerError) (_ meaning, cause string) {
	const worstUserClass = 16 // higher ones are faults of the server
	cause = "SQL Server " + strconv.Itoa(int(e.SQLErrorNumber()))
	switch e.SQLErrorNumber() {
	case 4060, 18456, 3906, 6005, // cannot log in, read-only, shutting down
		10928, 10929, 40197, 40501, 40613, 49918, 49919, 49920: // Azure's limits and failovers
		return outage, cause
	default:
		return outageIf(e.SQLErrorClass() > worstUserClass), cause
	}
}

type mongoError interface {
	error
	HasErrorCode(int) bool
	HasErrorLabel(string) bool
}

func readMongo(e mongoError) (_ meaning, cause string) {
	for _, code := range [...]int{
		6, 7, 89, 9001, // the network
		50, 64, 262, // timeouts
		91, 189, 10107, 11600, 11602, 13435, 13436, // shutting down, or no primary
		1, 18, 146, 14031, // internal, cannot log in, memory, disk
	} {
		if e.HasErrorCode(code) {
			return outage, "MongoDB " + strconv.Itoa(code)
		}
	}
	if e.HasErrorLabel("NetworkError") {
		return unreachable, ""
	}
	if errors.Unwrap(e) != nil && e.HasErrorCode(0) {
		return unknown, "" // it is not the server's, and what it wraps says more
	}
	return badRequest, ""
}

// readRedis reads a reply such as "WRONGTYPE Operation against…". A script can start one with any word, so only
// known codes are shown.
func readRedis(text string) (_ meaning, cause string) {
	if m, cause := readText(text); m == miss || m == badRequest {
		return m, cause
	}
	switch code, _, _ := strings.Cut(text, " "); code {
	case "LOADING", "BUSY", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN", "READONLY", "OOM", "MISCONF", "NOREPLICAS",
		"NOAUTH", "WRONGPASS", "DENIED":
		return outage, "Redis " + code
	case "WRONGTYPE", "NOSCRIPT", "BUSYGROUP", "NOGROUP", "NOPERM", "EXECABORT", "CROSSSLOT":
		return badRequest, "Redis " + code
	}
	if strings.HasPrefix(strings.TrimPrefix(text, "ERR "), "max number of clients") {
		return outage, "Redis has too many clients"
	}
	return badRequest, "Redis error"
}
