package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallprom"
	"github.com/seawall-go/seawall/bench/internal/measure"
	"github.com/seawall-go/seawall/config"
)

func reads() {
	var defaults seawall.Config
	measure.Header("for each command", "10 commands", "1,000", "10,000", "allocations")
	row("Snapshot", defaults, once, func(w *world) func(int) {
		return func(i int) { w.command(i).Snapshot() }
	})
	row("Statuses", defaults, perCommand, func(w *world) func(int) {
		return func(int) { w.eng.Statuses() }
	})
	row("a scrape, as text", defaults, perCommand, func(w *world) func(int) {
		handler := seawallprom.Handler(w.eng)
		return func(int) {
			handler.ServeHTTP(&httptest.ResponseRecorder{}, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		}
	})
	row("a config reload", defaults, perCommand, func(w *world) func(int) {
		var file strings.Builder
		file.WriteString("commands:\n")
		for i, key := range w.keys {
			fmt.Fprintf(&file, "  %s:\n    timeout: %dms\n    min_calls: 30\n", key, 100+i%900)
		}
		data := []byte(file.String())
		return func(int) {
			measure.Must(0, w.eng.Reload(func() (seawall.Source, error) { return config.Parse("seawall.yml", data, nil) }))
		}
	})
	row("Define and Remove", defaults, once, func(w *world) func(int) {
		return func(int) { w.eng.Remove(w.eng.MustDefine("passing", defaults).Name()) }
	})
}
