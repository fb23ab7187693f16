// Package guards tests the guards of databases and caches against real PostgreSQL, MariaDB and Redis.
package guards
