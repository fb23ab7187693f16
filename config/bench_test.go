package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config"
)

// BenchmarkReload reads a file with three settings for each command, and applies it to an engine that
// has them all.
func BenchmarkReload(b *testing.B) {
	for _, format := range []struct{ name, head, entry string }{
		{"seawall.yml", "commands:\n", "  c%d:\n    timeout: 250ms\n    min_calls: 5\n    sleep: 2s\n"},
		{"application.yml", "hystrix.command:\n", "  c%d:\n    " + timeoutKey + ": 250\n" +
			"    circuitBreaker:\n      requestVolumeThreshold: 5\n      sleepWindowInMilliseconds: 2000\n"},
		{"hystrix.properties", "", "hystrix.command.c%d." + timeoutKey + "=250\n" +
			"hystrix.command.c%[1]d.circuitBreaker.requestVolumeThreshold=5\nhystrix.command.c%[1]d.circuitBreaker.sleepWindowInMilliseconds=2000\n"},
	} {
		for _, commands := range []int{10, 1000, 10_000} {
			b.Run(fmt.Sprintf("%s/commands=%d", format.name, commands), func(b *testing.B) {
				eng := seawall.New(nil)
				defer eng.Close()
				var entries strings.Builder
				for i := range commands {
					eng.MustDefine(fmt.Sprint("c", i), seawall.Config{})
					fmt.Fprintf(&entries, format.entry, i)
				}
				data := []byte(format.head + entries.String())
				for b.Loop() {
					require.NoError(b, eng.Reload(func() (seawall.Source, error) { return config.Parse(format.name, data, nil) }))
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*commands), "ns/command")
			})
		}
	}
}
