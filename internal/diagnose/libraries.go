package diagnose

import (
	"reflect"
	"strings"
)

// This file is the table of the errors that Seawall knows. e2e/libraries checks it against the real libraries.

// readTyped knows an error by a method, or else by the name of its type. The cause is empty if that name will do.
//
//nolint:errorlint // walk unwraps
func readTyped(err error, typeName string) (_ meaning, cause string) {
	if m, cause := readNetwork(err); m != unknown || cause != "" {
		return m, cause
	}
	switch e := err.(type) {
	case interface{ SQLState() string }: // pgx and lib/pq
		return readPostgres(e.SQLState(), field(err, "Severity").String())
	case interface{ RedisError() }, interface{ IsClusterDown() bool }: // go-redis and rueidis
		return readRedis(err.Error())
	case sqlServerError:
		return readSQLServer(e)
	case mongoError:
		return readMongo(e)
	case interface{ ErrorCode() string }: // AWS
		return readAWS(err, e.ErrorCode())
	}
	switch typeName {
	case "mysql.MySQLError":
		return readMySQL(number(field(err, "Number")))
	case "sqlite3.Error":
		return readSQLite(number(field(err, "Code")))
	case "sqlite.Error":
		return readSQLite(number(field(err, "code")))
	case "redis.Error": // redigo
		return readRedis(err.Error())
	case "status.Error":
		return readGRPC(err.Error())
	case "connect.Error":
		return readRPCCode(number(field(err, "code")), err.Error())
	case "googleapi.Error":
		return readHTTP(err, number(field(err, "Code")))
	case "errors.StatusError": // Kubernetes
		return readHTTP(err, number(field(err, "ErrStatus", "Code")))
	case "apierror.Error":
		return readModel(err)
	case "ssestream.StreamError": // OpenAI
		return outage, causeErrorEvent
	case "smithy.InvalidParamsError", "smithy.SerializationError": // AWS could not make a request from its input
		return badRequest, ""
	case "pgx.ScanArgError":
		return badRequest, causeConversion
	case "pgconn.ConnectError", "topology.ServerSelectionError", "topology.ConnectionError", "memcache.ConnectTimeoutError",
		"mssql.ServerError", "mssql.StreamError":
		return unreachable, ""
	}
	switch pkg, name, _ := strings.Cut(typeName, "."); {
	case pkg == "tls", pkg == "x509":
		return outage, ""
	case name == "NotFoundError" && isEnt(err, pkg):
		return miss, causeMiss
	case (name == "ConstraintError" || name == "ValidationError" || name == "NotSingularError") && isEnt(err, pkg):
		return badRequest, ""
	case reflect.TypeOf(err).Kind() == reflect.String:
		return readText(err.Error())
	}
	return readHTTP(err, httpStatus(err))
}

// isEnt reports whether ent generated err's type. Its package can have any name, which starts its messages.
// So do other packages' names, and only the fields tell them apart.
func isEnt(err error, pkg string) bool {
	has := func(name string) bool { return field(err, name).IsValid() }
	return pkg == "ent" || strings.HasPrefix(err.Error(), pkg+": ") && (has("label") || has("msg") && has("wrap") || has("Name") && has("err"))
}

// readText knows the errors that are nothing but a text.
func readText(text string) (_ meaning, cause string) {
	switch text {
	case "sql: no rows in result set", "no rows in result set", "record not found", "redis: nil", "redis nil message",
		"redigo: nil returned", "mongo: no documents in result", "memcache: cache miss":
		return miss, causeMiss
	case "memcache: item not stored", "memcache: compare-and-swap conflict", "redis: transaction failed",
		"malformed: key is too long or contains invalid characters", "commit unexpectedly resulted in rollback",
		"too many rows in result set", "duplicated key not allowed", "violates foreign key constraint",
		"violates check constraint", "WHERE conditions required", "empty slice found":
		return badRequest, text
	case "redis: connection pool timeout", "redis: connection pool exhausted", "redigo: connection pool exhausted":
		return local, text
	case "EOF", "unexpected EOF":
		return outage, "connection closed early"
	case "driver: bad connection", "bad connection", "invalid connection", "conn closed", "http: server closed idle connection",
		"redis: all ring shards are down", "redis: cluster has no nodes", "memcache: server error",
		"memcache: no servers configured or available", "nats: timeout", "nats: no responders available for request":
		return outage, text
	case "context canceled", "sql: database is closed", "redis: client is closed":
		return unknown, text
	}
	if strings.HasPrefix(text, "redis: all sentinels ") {
		return outage, "no Redis sentinel answers"
	}
	return readDialText(text)
}

// readWrapperText knows the errors that fmt.Errorf wraps, where the wrapper's text says more than they do.
func readWrapperText(text string) (_ meaning, cause string) {
	for _, prefix := range [...]string{"sql: Scan error on column ", "sql: converting argument ", "failed to encode args["} {
		if strings.HasPrefix(text, prefix) {
			return badRequest, causeConversion
		}
	}
	return unknown, ""
}

// field follows a path of fields from the struct that err is or points to. The result is not valid if there is none.
func field(err error, path ...string) reflect.Value {
	v := reflect.Indirect(reflect.ValueOf(err))
	for _, name := range path {
		if v.Kind() != reflect.Struct {
			return reflect.Value{}
		}
		f, ok := v.Type().FieldByName(name)
		if !ok {
			return reflect.Value{}
		}
		v, _ = v.FieldByIndexErr(f.Index) // not valid if an embedded pointer is nil
	}
	return v
}

// number returns v if it is an integer of any type, and otherwise 0.
func number(v reflect.Value) int {
	switch {
	case v.CanInt():
		return int(v.Int())
	case v.CanUint():
		return int(v.Uint())
	default:
		return 0
	}
}
