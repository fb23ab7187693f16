package main

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall/config"
)

func TestAnEntryThatNoRouteUsesIsAWarning(t *testing.T) {
	file, err := config.Parse("a.yml", []byte("commands: {pay: {timeout: 1s}, serach: {timeout: 1s}}"), nil)
	require.NoError(t, err)
	logged := func(routes ...config.Route) string {
		var text strings.Builder
		warnOfIdleEntries(slog.New(slog.NewTextHandler(&text, nil)), file, routes)
		return text.String()
	}
	assert.Contains(t, logged(config.Route{Name: "pay"}, config.Route{Name: "search"}), "command=serach count=1")
	assert.Empty(t, logged(config.Route{Name: "pay"}, config.Route{Name: "serach"}))
}
