package dashboard

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/seawall-go/seawall/feed"
)

// A hystrixWriter writes Hystrix's records field by field, since their order is part of the format.
type hystrixWriter struct {
	out  []byte
	time int64
}

func (w *hystrixWriter) begin(kind, name string) {
	w.out = append(append(append(w.out, `data: {"type":"`...), kind...), '"')
	w.text("name", name)
}

func (w *hystrixWriter) end() { w.out = append(w.out, "}\n\n"...) }

func (w *hystrixWriter) key(key string) []byte {
	return append(append(append(w.out, `,"`...), key...), `":`...)
}

func (w *hystrixWriter) int(key string, v int64) { w.out = strconv.AppendInt(w.key(key), v, 10) }
func (w *hystrixWriter) bool(key string, v bool) { w.out = strconv.AppendBool(w.key(key), v) }
func (w *hystrixWriter) null(key string)         { w.out = append(w.key(key), "null"...) }

// text takes inert text, which needs no further escaping.
func (w *hystrixWriter) text(key, v string) {
	w.out = append(append(append(w.key(key), '"'), v...), '"')
}

// tally says that hosts disagree, with JSON in a string as Turbine 1.x does. Every dashboard shows that form.
func (w *hystrixWriter) tally(key string, yes, no int) {
	w.out = fmt.Appendf(w.key(key), `"{\"false\":%d,\"true\":%d}"`, no, yes)
}

// distribution writes the mean, and the percentiles from lowest up, all multiplied by scale.
func (w *hystrixWriter) distribution(key string, d *feed.Distribution, scale, lowest float64) {
	w.int(key+"_mean", round(d.Mean*scale))
	out := append(w.key(key), '{')
	for _, p := range d.Percentiles() {
		if p.Percent < lowest {
			continue
		}
		out = strconv.AppendInt(append(out, '"'), int64(p.Percent), 10)
		if p.Percent == 99.5 {
			out = append(out, ".5"...)
		}
		out = append(strconv.AppendInt(append(out, `":`...), round(*p.Value*scale), 10), ',')
	}
	out[len(out)-1] = '}'
	w.out = out
}

var markup = regexp.MustCompile("[\\\\\"&<>'`]|%[0-9A-Fa-f]{2}")

// inert percent-encodes what the Hystrix dashboard would take for markup. It also encodes a "%" that
// would read as an encoding, so that no two names become one. Names hold no control characters.
func inert(name string) string {
	if !strings.ContainsAny(name, "\\\"&<>'`%") {
		return name
	}
	return markup.ReplaceAllStringFunc(name, func(match string) string { return fmt.Sprintf("%%%02X%s", match[0], match[1:]) })
}
