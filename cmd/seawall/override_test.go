package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/seawall-go/seawall"
)

func TestOverridesAreSetListedAndLiftedFromTheCLI(t *testing.T) {
	eng, address := startAdmin(t)
	const name = "GET //a/../{id}?x=%2F"
	c := eng.MustDefine(name, seawall.Config{})
	t.Setenv("SEAWALL_ADMIN", address)
	t.Setenv("SEAWALL_ADMIN_TOKEN_FILE", writeToken(t, testToken))
	override := func(args ...string) string {
		out, err := runCLI(t, append([]string{"override"}, args...)...)
		if err != nil {
			return "error: " + strings.TrimPrefix(err.Error(), address+": ")
		}
		return strings.ReplaceAll(out, name, "NAME")
	}

	const restart = "; a restart also ends it\n"
	assert.Equal(t, "NAME now has the override mode=forced_open for 1m"+restart, override("force", name, "--for", "1 min"))
	assert.Equal(t, "NAME now has the override attempts=2 timeout=2s until lifted (slow disk)"+restart, override("set", name, "timeout=2s", "attempts=2", "--note", "slow disk"))
	assert.Regexp(t, `mode=forced_open +process +\d+s +in \S+\nNAME +attempts=2 timeout=2s .* when lifted +slow disk`, override("list"))
	assert.Equal(t, "NAME no longer has the override attempts=2\n", override("lift", name, "attempts"))
	assert.Equal(t, "NAME had no override of attempts, so nothing has changed\n", override("lift", name, "attempts"))
	assert.Contains(t, override("lift", name, "mdoe"), `there is no setting "mdoe"`)
	assert.Equal(t, seawall.ForcedOpen, c.Settings().Mode)
	assert.Equal(t, 2*time.Second, c.Settings().Timeout)

	assert.Equal(t, "NAME now has the override mode=forced_closed for 10m"+restart, override("force", name, "--mode", "forced_closed", "--for", "10m", "--replace"))
	assert.Equal(t, time.Second, c.Settings().Timeout)
	assert.WithinDuration(t, time.Now().Add(10*time.Minute), eng.Overrides()[0].Expires, time.Minute)
	assert.Regexp(t, `\nNAME +mode=forced_closed +process +\d+s +in (10m|9m\d+s)\n$`, override("list"))
	assert.Contains(t, override("list", "--json"), `"settings":{"mode":"forced_closed"}`)

	assert.Contains(t, override("set", name, "timeuot=2s"), `did you mean "timeout"?`)
	assert.Contains(t, override("set", name, "timeout", "2s"), "want KEY=VALUE")
	assert.Contains(t, override("force", name, "--for", "0s"), "over 0s")
	assert.Equal(t, "NAME no longer has the override mode=forced_closed\n", override("lift", name))
	assert.Equal(t, "NAME had no override, so nothing has changed\n", override("lift", name))
	assert.Equal(t, "There are no overrides.\n", override("list"))

	eng.MustDefine("payments", seawall.Config{})
	assert.Regexp(t, `^error: .*Did you mean "payments"\? .* --anyway`, override("force", "paymnets"))
	assert.Regexp(t, `^error: .*Did you mean "payments"\?`, override("lift", "paymnets"))
	assert.NotContains(t, override("force", "paymnets", "--anyway"), "error")
	assert.Contains(t, override("list"), "paymnets (no such command)")

	assert.Equal(t, "error: the token is missing or wrong: give its file with --admin-token-file", override("list", "--admin-token-file", writeToken(t, "guess")))
	assert.Contains(t, override("froce", "payments"), "unknown command")

	t.Setenv("SEAWALL_NATS", "127.0.0.1:0")
	assert.Contains(t, override("list"), "give one")
	assert.Contains(t, override("list", "--admin", address), "paymnets")
	assert.Contains(t, override("list", "--nats", "127.0.0.1:0"), "error: --nats")
}
