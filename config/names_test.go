package config_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
)

func TestATrailingStarMatchesByPrefixBelowExactNames(t *testing.T) {
	file := parse(t, "a.yml", `commands:
  db/users: {timeout: 3ms}
  "db/u*": {timeout: 2ms, sleep: 2ms}
  "db/*": {timeout: 1ms, sleep: 1ms, min_calls: 1}
  "*": {probes: 9}
`)
	assert.Empty(t, file.Warnings)
	for name, want := range map[string][]any{
		"db/users": {3 * ms, 2 * ms, 1, 9}, "db/uploads": {2 * ms, 2 * ms, 1, 9}, "db/": {ms, ms, 1, 9}, "db": {time.Second, 5 * time.Second, 7, 9},
	} {
		s := define(t, file, nil, name, seawall.Config{MinCalls: 7}).Settings()
		assert.Equal(t, want, []any{s.Timeout, s.Sleep, s.MinCalls, s.Probes}, name)
	}
	assert.Contains(t, fmt.Sprint(file.Explain("db/users")), "{sleep 2ms a.yml:3}")
	assert.Contains(t, fmt.Sprint(file.Explain()[0]), "{probes 1 built-in default}")
	assert.Equal(t, []string{"db/users"}, file.Commands())
}

func TestANameThatLooksLikeItCoversMoreGetsAWarning(t *testing.T) {
	for name, warnings := range map[string]int{"default": 1, "Defaults": 1, "*/users": 1, "db/*/read": 1, "db/**": 1, "GET /files/*path": 0} {
		assert.Len(t, parse(t, "a.yml", fmt.Sprintf("commands: {%q: {timeout: 2s}}", name)).Warnings, warnings, name)
	}
}

func TestOnlyANearMissOfARealCommandIsQuestioned(t *testing.T) {
	commands := []string{"users", "order-service", "db/eu", "shard1", "GET /a", "a"}
	for entry, meant := range map[string]string{
		"user": "users", "Users": "users", "usres": "users", "userz": "users", "OrderService": "order-service",
		"DB/*": "db/eu", "oder-*": "order-service",
		"users": "", "db/*": "", "shard2": "", "PUT /a": "", "b": "", "payments": "", "dc/*": "",
	} {
		found := parse(t, "a.yml", fmt.Sprintf("commands:\n  %q: {timeout: 2s}", entry)).Misspelled(commands...)
		if meant == "" {
			assert.Empty(t, found, entry)
		} else if assert.Len(t, found, 1, entry) {
			assert.EqualError(t, found[0], fmt.Sprintf("a.yml: line 2: %q matches no command: did you mean %q?", entry, meant))
		}
	}
	routed := parse(t, "a.yml", "commands: {user: {timeout: 2s}}\nroutes: [{name: users, upstream: 'http://h'}]")
	assert.Len(t, routed.Warnings, 1)
}

func TestANearMissIsLoggedOnceItsCommandExists(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, "a.yml", "commands: {usres: {timeout: 2s}, orders: {timeout: 2s}}\n", nil)
		logged := func() int {
			time.Sleep(time.Second)
			synctest.Wait()
			return strings.Count(w.log.String(), "did you mean")
		}
		w.MustDefine("order", seawall.Config{})
		w.MustDefine("orders", seawall.Config{})
		require.Zero(t, logged())
		w.MustDefine("users", seawall.Config{})
		require.Equal(t, 1, logged())
		w.MustDefine("Users", seawall.Config{})
		require.Equal(t, 1, logged())
		require.NoError(t, w.save("commands: {usres: {timeout: 3s}, orders: {timeout: 2s}}\n"))
		assert.Equal(t, 2, logged(), "each version is checked")

		w = watch(t, "a.properties", "hystrix.threadpool.order.coreSize=50\n", nil)
		w.MustDefine("get", seawall.Config{Group: "orders"})
		assert.Equal(t, 1, logged())
	})
}
