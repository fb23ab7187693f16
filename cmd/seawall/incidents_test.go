package main

import (
	"encoding/json"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/feed"
)

func TestIncidentsAreListedNewestFirstWithWhatTheyCost(t *testing.T) {
	eng, address := startAdmin(t)
	out, err := runCLI(t, "incidents", address, "--json")
	require.NoError(t, err)
	assert.Equal(t, "[]\n", out)

	for i, name := range []string{"first", "second\u202e"} {
		callWith(t, eng.MustDefine(name, seawall.Config{}), 30, io.EOF)
		require.Eventually(t, func() bool { return len(eng.Incidents()) > i && eng.Incidents()[0].Lost == 30 }, time.Minute, 20*time.Millisecond)
	}
	out, err = runCLI(t, "incidents", address)
	require.NoError(t, err)
	assert.Regexp(t, `^START +LASTED +COMMAND +LOST +OF +TRIPS +CAUSE
[\d-]+ [\d:]+ +\S+ so far +second +30 +30 +1 +connection closed early
[\d-]+ [\d:]+ +\S+ so far +first +30 +30 +1 +connection closed early
$`, out)

	out, err = runCLI(t, "incidents", address, "-v", "--command", "first")
	require.NoError(t, err)
	assert.Regexp(t, `first .*\n +[\d:]+ +connection closed early, 20 in all\n +[\d:]+ +circuit open: 20 of 20 calls failed \(connection closed early\)\n$`, out)
	assert.NotContains(t, out, "second")

	out, err = runCLI(t, "incidents", address, "--json")
	require.NoError(t, err)
	var incidents []feed.Incident
	require.NoError(t, json.Unmarshal([]byte(out), &incidents))
	assert.Equal(t, "first", incidents[1].Command)
}
